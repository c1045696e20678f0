"""Which tracers are isotope ratios, and which columns hold their elements' contents."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covaria.core.errors import InputError, listing
from covaria.core.types import Floats
from covaria.core.wording import Option, in_words
from covaria.steps.standards import column_means
from covaria.tables import names
from covaria.tables.batches import Batch
from covaria.tables.cells import WORD
from covaria.workflows.summarised_sources import stem_of

NO_CONTENTS = ("none",)
CONTENT = "concentration|content|conc|cont"
_ELEMENT = "(Ag|Ca|Cu|Fe|H[fg]|Li|M[go]|Nd|Os|Pb|S[inr]|Zn|[BCHNOS])(?![a-z])"
# d13C; 87Sr/86Sr; Pb206_204.
_RATIO = re.compile(
    rf"(?:d|δ|delta)[ _.]?\d+(?:[/_]\d+)?{_ELEMENT}|X?\d+{_ELEMENT}[\W_]*\d+\2"
    rf"|{_ELEMENT}\d\d+[/_.]\3?\d\d+",
    re.IGNORECASE,
)
_AMOUNT = rf"(?:[\W_]|(?i:{CONTENT}|total|org|wt|pct|perc(?:ent)?|pp[mb]|[mkuµ]?g))*"


def element_in(tracer: str) -> str | None:
    """The element of an isotope ratio, or None for any other tracer."""
    found = _RATIO.match(tracer)
    return found and found[found.lastindex or 0].capitalize()


def contents_of(
    tracers: Sequence[str], columns: Sequence[str], given: Sequence[str]
) -> dict[str, str]:
    """Each ratio's content among the `columns`: as `given` in RATIO:CONTENT, or by its name."""
    if given == NO_CONTENTS:
        return {}
    pairs = {}
    for ratio, _, content in (text.rpartition(":") for text in given):
        found = names.match([ratio], tracers), names.match([content], columns)
        if not all(found):
            raise InputError(
                f"{Option('contents')} takes RATIO:CONTENT, of a tracer ({listing(tracers)}) and a "
                f"column of the references, not {f'{ratio}:{content}'.strip(':')!r}."
            )
        pairs[found[0][ratio]] = found[1][content]
    if given:
        return pairs
    marked = {stem: name for name in columns if (stem := stem_of(name, CONTENT))}
    pairs = {ratio: marked[stem] for ratio, stem in names.match(tracers, [*marked]).items()}
    likely = {
        ratio: name
        for ratio in tracers
        if ratio not in pairs and (element := element_in(ratio))
        for name in columns[::-1]
        if re.fullmatch(rf"{_AMOUNT}T?O?{element}{_AMOUNT}", name)
    }
    if likely:
        option = Option("contents", ",".join(map(":".join, (pairs | likely).items())))
        raise InputError(
            f"An isotope ratio mixes in proportion to each source's content of its element, and "
            f"{in_words(dict.fromkeys(likely.values()))} may hold those of {in_words(likely)}. If "
            f"so, add {option}. To assume equal contents, add {Option('contents', 'none')}."
        )
    return pairs


def contents_in(batch: Batch, columns: Sequence[str], codes: Sequence[str]) -> Floats:
    """Each reference's contents. A gap is filled with the mean of its source."""
    labels = np.asarray(batch.labels)
    read = [chunk.numbers(columns, codes) for _, chunk in batch.chunks]
    values = np.concatenate([each.values for each in read])[batch.index]
    kinds = np.concatenate([each.kinds for each in read])[batch.index]
    for own in np.unique(labels)[:, None] == labels:
        values[own] = np.where(np.isnan(values[own]), column_means(values[own]), values[own])
    for row, column in np.argwhere(~(values >= 0) | (kinds >= WORD)):
        cell = replace(batch, features=(*columns,)).cite(row, column)
        raise InputError(f"{cell} cannot be a content. Each source needs one, of 0 or more.")
    return values
