"""From what the user asked for to the open tables, and a plan of which columns to read as what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os.path import realpath

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import hints, names
from covaria.tables.batches import ColumnPlan
from covaria.tables.chunk import Chunk
from covaria.tables.columns import roles
from covaria.tables.edits import edited
from covaria.tables.formats.files import TableLike, is_path
from covaria.tables.header import Header
from covaria.tables.labelling import find_label, join_labels, label_names
from covaria.tables.layout.parts import OpenTable
from covaria.tables.opening import Expected, open_table
from covaria.tables.options import ReadOptions
from covaria.tables.unknowns import open_unknowns

NO_REPLICATES = "none"


@dataclass(frozen=True)
class Selection:
    """Which columns play which part. Without a `label`, every row is a reference row."""

    label: str | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    id: str | None = None
    replicates: str | None = None
    classes: Sequence[str] = ()  # Those to use, if not all.
    labels: TableLike = None  # A table that holds the label, if the measurements' does not.
    unknown_sheet: str | int | None = None
    aside: Sequence[str] = ()  # Columns that group the rows, and are kept as text.


Opened = tuple[OpenTable, OpenTable | None, ColumnPlan]  # The second table holds unknowns.


def open_selection(
    given: TableLike, selection: Selection, options: ReadOptions, unknown: TableLike
) -> Opened:
    """Open the references and any unknowns, attach the labels, and make the edits by hand."""
    label, sheet = selection.label, selection.unknown_sheet
    if label is None and (selection.classes or selection.labels is not None):
        raise InputError(f"{Option('classes')} and {Option('labels')} go with {Option('label')}.")
    unknown = given if sheet is not None and unknown is None else unknown
    is_same = is_path(given) and is_path(unknown) and realpath(given) == realpath(unknown)
    if is_same and str(given) == "-":
        raise InputError("Standard input can hold the table or the unknowns, not both.")
    samples = None if selection.replicates == NO_REPLICATES else selection.replicates
    wanted = [*filter(None, [selection.id]), *label_names(samples), *selection.columns]
    wanted += [*selection.aside, *(label_names(label) if selection.labels is None else [])]
    table = open_table(given, options, wanted, Expected(reserved=sheet if is_same else None))
    if label is not None and selection.labels is not None:
        table, label = join_labels(table, label, selection.labels, selection.id, options)
    elif label is not None:
        if options.relabel and not names.match([label, *label_names(label)], table.names):
            table = table.with_column(label, partial(Chunk.constant, text=None))
        table, label = find_label(table, label)
    # The unknowns alone may have been read several times.
    parts = label_names(samples)
    if unknown is not None and not names.match([samples or ""], table.names):
        samples = samples if len(names.match(parts, table.names)) == len(parts) else None
    plan = _plan(table, replace(selection, label=label, replicates=samples), options)
    if unknown is None:
        return edited([table], options, label)[0], None, plan

    # A header's line says nothing about another file or sheet.
    reading = options if is_same and not table.unread else options.elsewhere()
    taken = [part.where for part in table.parts]
    expected = Expected(every_sheet=True, taken=taken, axis_units=table.header.axis_units)
    unknown = given if is_same else unknown
    others = open_unknowns(unknown, replace(reading, sheet=sheet), plan.columns, label, expected)
    if sheet is not None and is_same and others.where in taken:
        raise InputError(
            f"{others.where} would be both the references and the unknowns. Name the references' "
            f"sheet with {Option('sheet')}, or another with {Option('unknown_sheet')}."
        )
    if samples is None and selection.replicates != NO_REPLICATES:
        others.require(label_names(selection.replicates))
    if not table.header.is_bare:
        _check_repeats(table.header, others)
        # With no measurement in common, the fault lies with the unknowns.
        measured = [name for name in plan.columns if name in table.header.numeric]
        is_apart = not names.match(measured, others.names)
        others.require(plan.columns if selection.columns else measured if is_apart else ())
    # A sheet that one of the tables reads is not unread, and the others are named once.
    read = {part.where for part in table.parts + others.parts}
    mine = {place: why for place, why in table.unread.items() if place not in read}
    theirs = {p: why for p, why in others.unread.items() if p not in read and p not in mine}
    tables = replace(table, unread=mine), replace(others, unread=theirs)
    table, others = edited(tables, options, label)
    return table, others, plan


def _check_repeats(reference: Header, unknown: OpenTable) -> None:
    """Refuse a name that one table repeats more often, as only position could match it."""
    for one, other in ((reference, unknown.header), (unknown.header, reference)):
        for stem, _, count in (name.rpartition("_") for name in one.numeric - {*other.names}):
            is_repeat = count.isdecimal() and stem in one.numeric and stem in other.names
            if is_repeat and not hints.is_spread(stem):
                raise InputError(
                    f"The references and {unknown.where} have different numbers of columns called "
                    f"{stem!r}, so those cannot be matched. Give each a name of its own."
                )


def _plan(table: OpenTable, selection: Selection, options: ReadOptions) -> ColumnPlan:
    label = selection.label
    id = None if selection.id is None else table.require([selection.id])[0]
    is_one_name = names.match([selection.replicates or ""], table.names)
    replicates = tuple(table.require(is_one_name or label_names(selection.replicates)))
    named = dict.fromkeys(table.require(selection.columns))
    if label in named:
        raise InputError(f"{label!r} is the label, so it cannot be among the {Option('columns')}.")
    numeric = table.header.numeric
    is_doubled = f"{label}_2" in table.names and not named
    if is_doubled and (twice := [name for name in numeric if f"{name}_2" in numeric]):
        raise InputError(
            f"{table.where} has {label!r} and {min(twice)!r} twice, as two tables side by side "
            f"would. Put one under the other, or name the {Option('columns')} to use."
        )
    aside = dict.fromkeys(table.names if named else (), "not among the chosen columns")
    aside |= {**table.header.set_aside, **roles.results(table.names)}
    aside |= {name: roles.IDENTIFIER for name in (id, *replicates) if name is not None}
    aside |= dict.fromkeys(table.require(selection.aside), "a grouping of the rows")
    aside = {name: why for name, why in aside.items() if name not in named}
    aside |= dict.fromkeys(table.require(selection.ignore), "ignored as asked")
    aside.pop(label or "", None)
    columns = [name for name in named or table.names if name not in aside and name != label]
    text = frozenset({*aside, *filter(hints.names_tag, columns), *filter(None, [label])})
    plan = ColumnPlan(columns, text, label, options.na_label, id, replicates)
    return replace(plan, codes=options.codes, classes=tuple(selection.classes), set_aside=aside)
