"""The summary of a grouping: the groups, the evidence for their count, and the rows in doubt."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from covaria.core.types import Floats, Integers
from covaria.core.wording import Option, count_of, in_words, natural_order
from covaria.fitting.grouping import Grouping
from covaria.fitting.membership import SURE
from covaria.models.mixture.stability import RESAMPLES
from covaria.report.document import Section, Shown, Table, chance

LISTED_ROWS, NEARBY_COUNTS = 20, 3
# Beside the best, a column is named from this many deviations on, up to so many in all.
LEAST_CONTRAST, NAMED_COLUMNS = 1.0, 3
STABLE = 0.75
CHANGES = ("move", "remove", "admit")


@dataclass
class Census:
    """What the result's rows add up to, and the first of those that deserve a look."""

    names: list[str]
    alpha: float
    rows: int = 0
    unassigned: int = 0
    doubtful: int = 0
    sizes: dict[str, int] = field(default_factory=dict)
    proposals: dict[str, int] = field(default_factory=dict)
    listed: pl.DataFrame | None = None

    def add(self, frame: pl.DataFrame) -> None:
        self.rows += frame.height
        self.unassigned += frame["group"].null_count()
        self.doubtful += int((frame["group"].is_not_null() & (frame["probability"] < SURE)).sum())
        for counts, column in ((self.sizes, "group"), (self.proposals, "proposal")):
            for name, count in (
                frame.get_column(column, default=pl.Series([])).value_counts().rows()
            ):
                counts[name] = counts.get(name, 0) + count
        is_refined = "proposal" in frame.columns
        notable = pl.col("proposal").is_in(CHANGES) if is_refined else pl.col("group").is_null()
        both = [*([] if self.listed is None else [self.listed]), frame.filter(notable)]
        order = [pl.col("proposal").cast(pl.Enum(CHANGES))] * is_refined
        self.listed = (
            pl.concat(both).sort([*order, "typicality"], maintain_order=True).head(LISTED_ROWS)
        )


class Count(NamedTuple):
    groups: int
    gain: float  # in held-out log-likelihood for each row, over that of one group
    valley: float  # the depth of the shallowest
    needed: float


@dataclass(frozen=True, eq=False)
class Groups:
    grouping: Grouping
    census: Census
    stabilities: Floats
    is_held_out: bool
    is_chosen: bool  # whether the count was

    @cached_property
    def counts(self) -> list[Count]:
        if (search := self.grouping.search) is None:
            return []
        trials, size = search.by_count(), len(self.grouping.sample.points)
        return [
            Count(
                count,
                (trial.division.evidence - trials[1].division.evidence) / size,
                *((np.nan, np.nan) if trial.valley is None else trial.valley[:2]),
            )
            for count, trial in trials.items()
            if count == 1 or abs(count - search.chosen.division.count) <= NEARBY_COUNTS
        ]

    @cached_property
    def contrasts(self) -> Floats:
        """Groups by columns: how far a group's mean lies from the other rows', in deviations."""
        moments = self.grouping.fitted.model.moments
        counts, gaps = moments.counts[:, None], moments.means - moments.mean
        others = np.maximum(moments.total_count - counts, 1e-9)
        gaps = gaps * moments.total_count / others
        outside = (
            moments.total_squares
            - moments.squares
            - gaps**2 * counts * others / moments.total_count
        )
        variances = (moments.squares / counts + outside.clip(0) / others) / 2
        floor = 1e-6 * moments.spreads**2
        return np.asarray(gaps / np.sqrt(np.where(floor > 0, variances + floor, np.inf)))

    def telling_columns(self, code: int) -> Integers:
        sizes = np.abs(self.contrasts[code])
        best = np.argsort(-sizes, kind="stable")[:NAMED_COLUMNS]
        return np.asarray(best[sizes[best] >= min(LEAST_CONTRAST, sizes.max() or 1)])

    def set_apart_by(self, code: int) -> list[str]:
        names = self.grouping.fitted.model.moments.names
        return [
            f"{'high' if self.contrasts[code, column] > 0 else 'low'} {names[column]}"
            for column in self.telling_columns(code)
        ]


def sections(found: Groups) -> list[Section]:
    census = found.census
    answer = _proposals(found) if found.grouping.search is None else _found(found)
    parts = [Section("Answer", [answer, *_group_parts(found)], leads=True)]
    if found.counts:
        parts.append(Section("How many groups", _count_parts(found)))
    if census.listed is not None and census.listed.height:
        is_refined = found.grouping.search is None
        total = (
            sum(census.proposals.get(name, 0) for name in CHANGES)
            if is_refined
            else census.unassigned
        )
        columns = ["id", *(["proposal", "given", "group"] if is_refined else []), "nearest"]
        rows = [
            [*row[:-2], *(None if value is None else chance(value) for value in row[-2:])]
            for row in census.listed.select(*columns, "probability", "typicality").rows()
        ]
        table = Table([*columns, "probability", "typicality"], rows, total - len(rows))
        parts.append(Section("Proposals" if is_refined else "Rows in no group", [table]))
    return parts


def _found(found: Groups) -> str:
    census, count = found.census, len(found.census.names)
    if not found.is_chosen:
        text = f"The {census.rows:,} rows were divided into {count_of(count, 'group')}, as asked."
    elif count == 1:
        text = f"The {census.rows:,} rows form one group: no division of them is clear enough."
    else:
        text = f"The {census.rows:,} rows form {count:,} groups."
    if census.unassigned:
        text += (
            f" {count_of(census.unassigned, 'row belongs', 'rows belong')} to none, with a "
            f"typicality below {census.alpha:g}."
        )
    if census.doubtful:
        text += (
            f" {count_of(census.doubtful, 'row lies', 'rows lie')} between groups, with a "
            f"probability below {SURE:g}."
        )
    return text


def _proposals(found: Groups) -> str:
    census = found.census
    moved, removed, admitted = (census.proposals.get(name, 0) for name in CHANGES)
    text = (
        f"To refine the {count_of(len(census.names), 'given group')}, move "
        f"{count_of(moved, 'row')}, remove {removed:,} and admit {admitted:,}."
    )
    if left := census.unassigned - removed:
        text += f" {count_of(left, 'row')} without a label would stay in no group."
    return text


def _group_parts(found: Groups) -> list[str | Table]:
    names, stabilities = found.census.names, found.stabilities
    if len(names) == 1:
        return []
    rows = [
        [
            names[code],
            found.census.sizes.get(names[code], 0),
            _shown(stabilities[code], ".2f"),
            ", ".join(found.set_apart_by(code)),
        ]
        for code in natural_order(names)
    ]
    text = "Stability is how fully a group is found again in two thirds of the rows, from 0 to 1."
    if shaky := [names[code] for code in natural_order(names) if stabilities[code] < STABLE]:
        text += f" It is below {STABLE:g} for {in_words(shaky)}: treat with care."
    return [Table(["group", "rows", "stability", "set apart by"], rows), text]


def _shown(value: float, form: str) -> Shown:
    return Shown(float(value), "" if np.isnan(value) else format(value, form))


def _count_parts(found: Groups) -> list[str | Table]:
    chosen = min(found.counts, key=lambda count: abs(count.groups - len(found.census.names)))
    rows = [
        [
            count.groups,
            _shown(count.gain, "z.2f"),
            _shown(count.valley, ".1f"),
            _shown(count.needed, ".1f"),
            ("chosen" if found.is_chosen else "asked for") if count is chosen else "",
        ]
        for count in found.counts
    ]
    text = (
        "Gain is the log-likelihood of a held-out row, over that with one group. It grows also "
        "when one skewed group is cut in pieces, so a count needs a valley between each two of its "
        "groups. The shallowest is given, in standard errors."
    )
    if chosen.valley < chosen.needed and found.is_chosen:
        text += (
            " Here some groups overlap without one. They are kept since no single cloud, however "
            "skewed, fits their rows nearly as well."
        )
    text += f" Ask for another count with {Option('groups')}."
    return [Table(["groups", "gain", "valley", "needed", ""], rows), text]


def methods(found: Groups) -> str:
    grouping, census = found.grouping, found.census
    size = len(grouping.sample.points)
    if grouping.search is None:
        how = (
            "The given groups were refined by a regularised Gaussian mixture. A row was moved or "
            f"admitted to a group if its probability was at least {SURE:g} and it was typical of "
            f"it."
        )
    else:
        how = (
            f"Groups were sought among {size:,} samples by a regularised mixture of Student's "
            "distributions, started from Ward's hierarchies. "
            + (
                "The count was that with the best held-out likelihood among those whose groups "
                "were parted by a significant valley, or fitted better than any one skewed cloud. "
                * found.is_chosen
            )
            + "A regularised Gaussian was then fitted to each group."
        )
    sentences = [*grouping.fitted.describe_steps(), how, *grouping.fitted.model.describe()]
    if found.is_held_out:
        sentences.append("Each row's probability and typicality come from a fit without it.")
    sentences.append(f"A row with a typicality below {census.alpha:g} was left in no group.")
    if np.isfinite(found.stabilities).any():
        sentences.append(
            f"Stability is a group's mean Jaccard index over {RESAMPLES} new searches of "
            f"subsamples."
        )
    return " ".join(sentences)


def summary(found: Groups) -> dict[str, Any]:
    census, names = found.census, found.census.names
    order = natural_order(names)
    refined = {name: census.proposals.get(name, 0) for name in CHANGES}
    return {
        "groups": len(names),
        "sizes": {names[code]: census.sizes.get(names[code], 0) for code in order},
        "stability": {names[code]: found.stabilities[code] for code in order},
        "set_apart_by": {names[code]: found.set_apart_by(code) for code in order},
        "unassigned": census.unassigned,
        "doubtful": census.doubtful,
        "alpha": census.alpha,
        "evidence": [count._asdict() for count in found.counts],
        "proposals": refined if found.grouping.search is None else None,
    }
