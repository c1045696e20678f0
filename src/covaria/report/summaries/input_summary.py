"""The part of every summary that says what was read, and what was left out and why."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any, ClassVar, NamedTuple

from covaria.core.wording import count_of, in_words
from covaria.models.pipeline import Fitted
from covaria.report.document import Finding, Level, Reportable, Section, Table
from covaria.steps.log import Log
from covaria.tables.cells import CODED, GAP, LOW
from covaria.tables.ledger import (
    BY_HAND,
    EMPTY,
    FOUND,
    NAMES,
    NO_MEASUREMENT,
    NOTE,
    REFERENCE,
    RELABELLED,
    UNKNOWN,
    Entry,
)
from covaria.tables.notes import Notes

_MOST_SENTENCES, _MOST_NAMED = 8, 40


class Column(NamedTuple):
    name: str
    role: str  # "feature", "label", "id", "replicates" or "left out"
    reason: str | None
    unit: str | None


def columns_of(notes: Notes) -> list[Column]:
    roles = {notes.id: "id", notes.replicates: "replicates", notes.label: "label"}
    roles |= dict.fromkeys(notes.features, "feature")
    reasons, units = notes.reasons, notes.header.units
    return [
        Column(n, roles.get(n, "left out"), reasons.get(n), units.get(n))
        for n in notes.header.names
    ]


def what_was_read(notes: Notes, noun: str = "sample") -> str:
    """One sentence on what was read, which exposes a misread table, such as a transposed one."""

    def span(names: Sequence[str]) -> str:
        ends = dict.fromkeys(map(repr, [*names[:1], *names[-1:]]))
        return f" ({' to '.join(ends)})" if ends else ""

    samples = count_of(notes.rows, noun) + span(notes.ends if notes.id else ())
    return (
        f"Read {samples} with {count_of(len(notes.features), 'measurement')}{span(notes.features)}."
    )


@dataclass(frozen=True, eq=False)
class Reading(Reportable):
    """How a table was understood, and any table of unknowns beside it."""

    is_preparation: ClassVar[bool] = True

    notes: Notes
    unknown: Notes | None = None
    fitted: Fitted[Any] | None = None  # None for new rows of a model, or the points of a line
    lists_steps: bool = False  # where the job has no section on its model
    guessed_samples: str | None = None  # the column
    noun: str = "sample"  # what a row is, unless several make one

    @property
    def tables(self) -> list[Notes]:
        return [self.notes, *filter(None, [self.unknown])]

    @property
    def replicates(self) -> str | None:
        return self.guessed_samples or self.notes.replicates

    def sections(self) -> list[Section]:
        notes, unknown, fitted = self.notes, self.unknown, self.fitted
        steps = fitted.describe_steps() if fitted and self.lists_steps else []
        parts = [_used(notes, notes.reference_rows if fitted else notes.rows), *steps]
        parts += [*_columns(notes), *_changes(notes)]
        if notes.merged_labels:
            merged = (f"{spelling!r} as {name!r}" for spelling, name in notes.merged_labels.items())
            parts.append(f"Read the labels {in_words(merged)}.")
        if unknown is not None:
            parts.append(f"Read {count_of(unknown.rows, 'unknown')} from {unknown.where}.")
            known = {*notes.header.names}
            parts += [*_columns(unknown, but=known), *_changes(unknown, " among the unknowns")]
        details = Section("Input", [*parts, *_by_hand(notes, unknown)])
        read = what_was_read(notes, "row" if self.replicates else self.noun)
        return [Section("Answer", [read + self._what_was_changed()]), details]

    def _what_was_changed(self) -> str:
        """Counts of what the section "Input" lists."""
        notes, entries = self.notes, [e for each in self.tables for e in each.ledger.entries]
        columns = {*notes.columns_left_out} - {notes.id, self.replicates}
        counts = {
            "left out {:,} column": len(columns),
            "left out {:,} line": sum(entry.count for entry in entries if _is_told(entry)),
            "replaced {:,} undetected or coded value": self._cells(LOW) + self._cells(CODED),
        }
        told = in_words(f"{text.format(n)}{'s' * (n > 1)}" for text, n in counts.items() if n)
        return f" {told.capitalize()} (see the details)." if told else ""

    def _cells(self, kind: Any) -> int:
        return sum(sum(notes.cells(kind).values()) for notes in self.tables)

    def summary(self) -> dict[str, Any]:
        read = _reading_json(self.notes, self.unknown) | {"replicates": self.replicates}
        read["replicates_detected"] = self.guessed_samples is not None
        if self.fitted is None:
            return {"input": read}
        return {
            "rows": self.notes.reference_rows,
            "features": self.notes.features,
            "log": Log() in self.fitted.pipeline.steps,
            "input": read | {"unknowns": self.unknown and _reading_json(self.unknown)},
        }

    def methods(self) -> str:
        notes, rows = self.notes, self.notes.reference_rows if self.fitted else self.notes.rows
        names, units = notes.features, notes.header.units
        by_unit = defaultdict(list)
        for name in names:
            by_unit[units.get(name)].append(name)
        named = "; ".join(
            (
                in_words(some, _MOST_NAMED)
                if len(some) <= _MOST_NAMED
                else f"{some[0]} to {some[-1]}"
            )
            + (f", in {unit}" if unit else "")
            for unit, some in by_unit.items()
        )
        by = f", labelled by {notes.label}," if notes.label and self.fitted else ""
        sentences = [
            f"The table had {count_of(rows, 'row')}{by} and {count_of(len(names), 'variable')} "
            f"({named})."
        ]
        if below := self._cells(LOW):
            sentences.append(
                f"Values below detection ({below:,}) were replaced by half of the highest limit "
                "or, where none was stated, by half of the variable's smallest value."
            )
        if coded := self._cells(CODED):
            cells = count_of(coded, "cell")
            sentences.append(f"Missing-value codes ({cells}) counted as unmeasured.")
        if edits := _edits_in_words(*self.tables):
            sentences.append(f"The table was edited by hand, with {edits}.")
        return " ".join(sentences)

    def ledger_section(self) -> Section:
        """For the report: the fate of every line and column."""
        entries = (entry for notes in self.tables for entry in notes.ledger.entries)
        rows: list[Any] = [(e.where, e.fate, e.count, _runs(e.lines, e.count)) for e in entries]
        unread = (item for notes in self.tables for item in notes.unread.items())
        rows += [(place, f"not read: {why}", None, "") for place, why in unread]
        columns = [
            (notes.where, each.name, each.role, each.unit, each.reason)
            for notes in self.tables
            for each in columns_of(notes)
            if each.role != "feature" or each.unit
        ]
        parts: list[str | Table] = [text for t in self.tables for text in t.ledger.remarks]
        parts.append(Table(["input", "fate", "lines", "which"], rows))
        if columns:
            parts.append(Table(["input", "column", "role", "unit", "reason"], columns))
        return Section("Account of the input", parts)


def _edit_counts(*tables: Notes | None) -> dict[str, int]:
    entries = [entry for notes in tables if notes for entry in notes.ledger.entries]
    labelled = {(e.where, line) for e in entries if e.fate == RELABELLED for line in e.lines}
    # An unknown that has joined the references is not left out.
    moved = sum((e.where, n) in labelled for e in entries if e.fate == BY_HAND for n in e.lines)
    return {
        "left out": sum(e.count for e in entries if e.fate == BY_HAND) - moved,
        "labelled": sum(e.count for e in entries if e.fate == RELABELLED),
    }


def _edits_in_words(*tables: Notes | None) -> str:
    counts = _edit_counts(*tables).items()
    return in_words(f"{count_of(count, 'row')} {done}" for done, count in counts if count)


def _by_hand(*tables: Notes | None) -> list[Finding]:
    told = _edits_in_words(*tables)
    why = "Choosing rows by eye flatters any accuracy that is measured on the rest."
    return [Finding(f"By hand, {told}.", Level.NOTE, why=why)] if told else []


def _used(notes: Notes, rows: int) -> str:
    columns = count_of(len(notes.features), "column")
    return f"Used {count_of(rows, 'row')} and {columns}: {in_words(notes.features, 40)}."


def _columns(notes: Notes, but: Iterable[str] = ()) -> list[str]:
    by_reason, said = defaultdict(list), {*but, *([notes.id] if but else [])}
    for column, reason in notes.columns_left_out.items():
        if column in (notes.id, notes.replicates):
            reason = "an identifier"
        elif reason.startswith("the uncertainty of"):
            reason = "an uncertainty"
        if column not in said:
            by_reason[reason].append(column)
    return [f"Left out ({reason}): {in_words(names, 40)}." for reason, names in by_reason.items()]


def _is_told(entry: Entry) -> bool:
    # A line of text among the rows may be a sample that was not measured.
    is_sample = entry.fate in (NO_MEASUREMENT, NOTE)
    return entry.is_left_out and entry.fate != BY_HAND and (entry.holds_numbers or is_sample)


def _changes(notes: Notes, among: str = "") -> Iterator[str]:
    """Sentences on everything that holds numbers and was left out or altered."""
    rows = Counter[str]()
    for entry in notes.ledger.entries:
        if entry.fate in (REFERENCE, UNKNOWN):
            rows[entry.where] += entry.count
    if len(rows) > 1:
        yield f"The rows{among} are from {in_words((f'{w} ({n:,})' for w, n in rows.items()), 4)}."
    by_reason = defaultdict(list)
    for entry in filter(_is_told, notes.ledger.entries):
        by_reason[entry.fate].append(entry)
    for reason, entries in by_reason.items():
        count = count_of(sum(entry.count for entry in entries), entries[0].noun)
        yield f"Left out {count} ({reason}): {in_words(map(_cited, entries), 3)}."
    unread = defaultdict(list)
    for place, reason in notes.unread.items():
        unread[reason].append(place)
    for reason, places in unread.items():
        yield f"Not read ({reason}): {'; '.join(_first(places, 'more'))}."
    yield from _first(notes.ledger.remarks, "more such changes were made.")
    if low := notes.cells(LOW):
        yield (
            f"Took {count_of(sum(low.values()), 'value')}{among} below "
            "detection as half of the limit, or of the column's smallest reference value: "
            f"{_counted(low)}."
        )
    if coded := notes.cells(CODED):
        yield f"Took codes{among} as not measured: {_counted(coded)}."


def _first(items: Sequence[str], rest: str) -> list[str]:
    more = len(items) - _MOST_SENTENCES
    return [*items[:_MOST_SENTENCES], f"{more:,} {rest}"] if more > 1 else list(items)


def _cited(entry: Entry) -> str:
    """Such as "ref.csv, lines 17 ('Mean') and 18 ('SD')"."""
    texts = entry.texts if len(entry.texts) >= min(entry.count, 4) else ()
    shown = [f"{n} ({texts[i]!r})" if texts else str(n) for i, n in enumerate(entry.lines[:4])]
    if entry.count > len(shown):
        shown.append(f"{entry.count - len(shown):,} more")
    return f"{entry.where}, {entry.noun}{'s' if entry.count > 1 else ''} {in_words(shown)}"


def _counted(counts: Mapping[str, int]) -> str:
    return in_words(f"{name} ({count:,})" for name, count in counts.items())


def _runs(lines: Sequence[int], count: int) -> str:
    """Such as "2-40, 42"."""
    steps = groupby(enumerate(lines), lambda each: each[1] - each[0])
    runs = ([line for _, line in run] for _, run in steps)
    text = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{text} and more" if 0 < len(lines) < count else text


def _reading_json(notes: Notes, unknown: Notes | None = None) -> dict[str, Any]:
    """The table as it was understood. In `ledger`, each place's other fates add up to "found"."""
    unmeasured = [entry for entry in notes.ledger.entries if entry.fate == NO_MEASUREMENT]
    quiet = (FOUND, EMPTY, NAMES)
    left_out = (e for e in notes.ledger.entries if e.is_left_out and e.fate not in quiet)
    plain = "where rows reference_rows unlabelled_rows columns_left_out"
    plain += " merged_labels id replicates doubts"
    return {
        "replicates_detected": False,
        **{name: getattr(notes, name) for name in plain.split()},
        "below_detection": notes.cells(LOW),
        "missing_codes": notes.cells(CODED),
        "gaps": notes.cells(GAP),
        "by_hand": _edit_counts(notes, unknown),
        "rows_left_out": sum(entry.count for entry in unmeasured),
        "ids_left_out": [text for entry in unmeasured for text in entry.texts],
        "skipped": [f"{_cited(entry)}: {entry.fate}" for entry in left_out if entry.lines],
        "columns": [each._asdict() for each in columns_of(notes)],
        "ledger": [asdict(entry) for entry in notes.ledger.entries],
        "unread": dict(notes.unread),
        "remarks": notes.ledger.remarks,
    }
