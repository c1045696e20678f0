"""The content of a summary, independent of whether a terminal, a page or the app shows it.

`arranged` puts every summary in one order: the `Answer`, the `Trust` paragraph, the samples, at
most three `Finding`s, and then the details, which a page collapses and a terminal omits.
"""

import importlib
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from covaria.report.pictures.scene import Gallery

MOST_FINDINGS = 3


class Level(IntEnum):
    """How much a number, a verdict or a finding should worry the reader. It sets the colour."""

    SERIOUS = 0
    CAUTION = 1
    NOTE = 2
    GOOD = 3


@dataclass(frozen=True)
class Answer:
    """The sentence or two that a job opens with."""

    text: str


@dataclass(frozen=True)
class Trust:
    """A sentence on how far to trust the answer. Those of all the records form one paragraph."""

    text: str


@dataclass(frozen=True)
class Headline:
    """A count from the answer's sentences, which a page repeats as a coloured button."""

    value: str
    label: str  # the word of the `Verdict` whose rows it counts; a click on it shows them
    level: Level


def headlines(levels: Mapping[str, Level], counts: Iterable[int]) -> list[Headline]:
    """One for each kind of answer. A count of 0 is grey."""
    kinds = zip(levels.items(), counts, strict=True)
    return [Headline(f"{n:,}", word, level if n else Level.NOTE) for (word, level), n in kinds]


@dataclass(frozen=True)
class Finding:
    """A one-line warning or note for the reader. It may be part of any section."""

    text: str
    level: Level = Level.CAUTION
    why: str = ""  # folded beneath it on a page, and not printed in a terminal
    opens: bool = False  # whether it casts doubt on the answer, and so comes before it


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers (shown by `number`), None, or a `Shown`, `RowId` or `Verdict`."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    omitted: int = 0  # rows that exist but are not in `rows`
    name: str = ""  # its file is table-NAME.csv. By default it is named after its section.
    class_column: str = ""  # the heading that the page's filter by class reads

    @staticmethod
    def of(
        columns: Mapping[str, Iterable[object]],
        omitted: int = 0,
        name: str = "",
        class_column: str = "",
    ) -> "Table":
        """From each heading's cells."""
        return Table(
            [*columns], [*zip(*columns.values(), strict=True)], omitted, name, class_column
        )


@dataclass(slots=True)
class Shown:
    """A number with its own text. It sorts, and is written to a file, by its value."""

    value: float
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Verdict:
    """A cell that colours its row, and by whose word the page filters rows."""

    word: str
    level: Level
    remark: str = ""
    text: str = ""  # shown in place of the word

    def __str__(self) -> str:
        return self.text or (f"{self.word} ({self.remark})" if self.remark else self.word)


@dataclass(frozen=True)
class RowId:
    """Which row a cell or a point stands for. Names alone may repeat."""

    name: str
    number: int  # from 0: its place in its table, or among the unknowns
    is_unknown: bool = False

    def __str__(self) -> str:
        return self.name


Part: TypeAlias = str | Table | Answer | Trust | Headline | Finding  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]
    leads: bool = False  # comes before the findings, unfolded, as the "Answer" always does


class Figures(NamedTuple):
    """A deferred call to a function in `pictures/`, so that Matplotlib loads only if needed."""

    module: str
    function: str
    arguments: tuple[Any, ...]

    def __call__(self) -> "Gallery":
        module = importlib.import_module(f"covaria.report.pictures.{self.module}")
        gallery: Gallery = getattr(module, self.function)(*self.arguments)
        return gallery


class Reportable:
    """The record of a fit or a check, which gives its sections, JSON and methods text."""

    is_preparation: ClassVar[bool] = False  # if so, its sentences come first in the methods

    def sections(self) -> Iterable[Section]:
        return ()

    def summary(self) -> dict[str, Any]:
        """Its keys of `--json`."""
        return {}

    def methods(self) -> str:
        return ""

    def figures(self) -> Figures | None:
        """Any figures that it adds to the job's own."""
        return None


def arranged(sections: Iterable[Section], reword: Callable[[str], str] = str) -> list[Section]:
    """The "Answer", the leading sections, the most serious findings, and then the details.

    Sections of one title are joined. A plain paragraph in an "Answer" follows the line of trust.
    """
    joined = {"Answer": Section("Answer", [], leads=True)}
    findings, counts = list[Finding](), list[Part]()
    sentences: dict[type[Answer | Trust], list[str]] = {Answer: [], Trust: []}
    for section in sections:
        first = joined.get(section.title, replace(section, parts=[]))
        parts = [*first.parts]
        for part in section.parts:
            if isinstance(part, Finding):
                findings.append(replace(part, text=reword(part.text), why=reword(part.why)))
            elif isinstance(part, Answer | Trust):
                sentences[type(part)].append(reword(part.text))
            elif isinstance(part, Headline):
                counts.append(part)
            elif isinstance(part, Table):
                earlier = sum(isinstance(each, Table) for each in parts)
                words = [
                    *re.findall(r"[^\W_]+", section.title.lower()),
                    *[str(earlier + 1)][:earlier],
                ]
                parts.append(replace(part, name=part.name or "-".join(words)))
            else:
                parts.append(reword(part))
        joined[section.title] = replace(first, parts=parts)
    findings.sort(key=lambda finding: finding.level)
    warnings, others = [f for f in findings if f.opens], [f for f in findings if not f.opens]
    opening = [kind(" ".join(texts)) for kind, texts in sentences.items() if texts]
    answer = joined.pop("Answer")
    every = [
        replace(answer, parts=[*warnings, *opening, *counts, *answer.parts]),
        Section("More findings", others[MOST_FINDINGS:]),
        *joined.values(),
        Section("Findings", others[:MOST_FINDINGS], leads=True),
    ]
    return sorted((each for each in every if each.parts), key=lambda each: not each.leads)


def tables_of(sections: Iterable[Section]) -> list[Table]:
    return [part for section in sections for part in section.parts if isinstance(part, Table)]


def number(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.4g}"


def shown(value: float, form: str) -> Shown:
    """A number in a format, such as ".2f". One that does not exist is left blank."""
    return Shown(value, "" if math.isnan(value) else format(value, form))


def percent(share: float) -> Shown:
    return shown(share, ".1%")


def chance(value: float | None) -> Shown:
    """Format a probability, without rounding it to 0 or 1, or up across a usual threshold."""
    value = math.nan if value is None else float(value)
    if value < 0.001 or value > 0.999:
        return Shown(value, "<0.001" if value < 0.001 else ">0.999")
    if (rounded := round(value, 3)) > value and rounded in (0.01, 0.05, 0.9, 0.95):
        return Shown(value, f"<{rounded:.3f}")
    return shown(value, ".3f")


def cell_text(cell: object) -> str:
    if isinstance(cell, Shown):
        return cell.text
    if isinstance(cell, float):
        return number(cell)
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def cell_value(cell: object) -> float | str | None:
    """For a file: a number in full, or text."""
    if isinstance(cell, Shown):
        return cell.value
    return cell if isinstance(cell, float | int | None) else str(cell)


def is_numeric(cell: object) -> bool:
    return isinstance(cell, Shown | float | int)


def printable(text: str) -> str:
    """Users' text with control and direction characters spelled out, so that it stays text."""
    if text.isprintable():
        return text
    return "".join(
        mark if mark.isprintable() else " " if mark.isspace() else ascii(mark)[1:-1]
        for mark in text
    )
