"""Ratios of columns, which stay the same when dilution scales a whole row."""

from dataclasses import dataclass

import numpy as np

from covaria.core.arrays.inputs import Names
from covaria.core.errors import InputError, listing
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.types import Floats, Integers
from covaria.core.wording import Option, in_words
from covaria.steps.log import Log
from covaria.steps.step import Step, Transform


@record("ratio step", "ratios")
@dataclass(frozen=True)
class Ratio(Step):
    """The ratios take the place of the columns that they name, and the other columns stay."""

    ratios: tuple[str, ...]  # such as "Rb:Sr"; or "Zr", for every other column over that one

    def fit(self, summary: Summary) -> "Ratios":
        names = summary.sample.features or ()
        pairs = [*dict.fromkeys(pair for ratio in self.ratios for pair in _pairs(ratio, names))]
        over, under = np.array(pairs, np.intp).T
        kept = np.setdiff1d(np.arange(len(names)), pairs)
        made = tuple(f"{names[top]}/{names[bottom]}" for top, bottom in pairs)
        return Ratios(over, under, kept, Log().fit(summary).substitutes[under], made)


def _pairs(ratio: str, names: tuple[str, ...]) -> list[tuple[int, int]]:
    places = {name.casefold(): at for at, name in enumerate(names)}
    places |= {name: at for at, name in enumerate(names)}

    def place(name: str) -> int | None:
        return places.get(name.strip(), places.get(name.strip().casefold()))

    if (only := place(ratio)) is not None and len(names) > 1:
        return [(other, only) for other in range(len(names)) if other != only]
    for cut in (at for at, letter in enumerate(ratio) if letter in ":/"):
        top, bottom = place(ratio[:cut]), place(ratio[cut + 1 :])
        if top is not None and bottom is not None and top != bottom:
            return [(top, bottom)]
    raise InputError(
        f"{Option('ratio')} takes two different columns, as in Rb:Sr, or one to divide the others "
        f"by, not {ratio!r}. The columns in use are {listing(names, 20)}."
    )


@record("ratios", "over under kept substitutes made")
@dataclass(frozen=True, eq=False)
class Ratios(Transform):
    over: Integers
    under: Integers
    kept: Integers
    substitutes: Floats  # replace a divisor of zero, which is taken as below the detection limit
    made: tuple[str, ...]

    def apply(self, values: Floats) -> Floats:
        divisors = values[:, self.under]
        ratios = values[:, self.over] / np.where(divisors == 0, self.substitutes, divisors)
        return np.hstack([ratios, values[:, self.kept]])

    def names(self, names: Names) -> Names:
        return names and (*self.made, *(names[column] for column in self.kept))

    def describe(self) -> str:
        return (
            f"The {'ratios' if len(self.made) > 1 else 'ratio'} {in_words(self.made)} replaced the "
            "columns divided, with any divisor of zero taken as half of the column's smallest "
            "value."
        )
