"""Open the tables that the user selected, and plan how each column is read."""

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
from covaria.tables.options import ReadOptions, inputs_of
from covaria.tables.unknowns import NO_ID, open_unknowns

NO_REPLICATES = "none"
SPAN = ".."  # Between the first and the last of adjacent columns.


@dataclass(frozen=True)
class Selection:
    """The role of each column. Without a `label`, every row is a reference."""

    label: str | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    id: str | None = None
    replicates: str | None = None
    classes: Sequence[str] = ()  # Those to use, if not all.
    labels: TableLike = None  # A separate table that holds the labels.
    aside: Sequence[str] = ()  # Columns that group the rows, and are kept as text.
    unused_label: str | None = None  # A column of classes to ignore, if present.
    undetected: Sequence[str] = ()  # With `columns`: those detected in few references.
    is_id_guessed: bool = False  # If so, the table of labels need not have the id.


Opened = tuple[OpenTable, OpenTable | None, ColumnPlan]  # The second table holds unknowns.


def open_selection(
    given: TableLike, selection: Selection, options: ReadOptions, unknown: TableLike
) -> Opened:
    """Open the references and any unknowns, attach the labels, and make the edits by hand."""
    label, mine, theirs = selection.label, inputs_of(given), inputs_of(unknown)
    if label is None and (selection.classes or selection.labels is not None):
        raise InputError(f"{Option('classes')} and {Option('labels')} go with {Option('label')}.")
    sources = {realpath(each.source): each.source for each in mine if is_path(each.source)}
    same = [each for each in theirs if is_path(each.source) and realpath(each.source) in sources]
    sheet = next((e.sheet for e in same if e.sheet and "sheet" not in e.guessed), None)
    if same and not same[0].is_file:
        raise InputError("Standard input can hold the table or the unknowns, not both.")
    samples = None if selection.replicates == NO_REPLICATES else selection.replicates
    id = None if selection.id == NO_ID else selection.id
    wanted = [*filter(None, [id]), *label_names(samples)]
    wanted += [name for name in selection.columns if SPAN not in name]
    wanted += [*selection.aside, *(label_names(label) if selection.labels is None else [])]
    table = open_table(given, options, wanted, Expected(reserved=sheet))
    if label is not None and selection.labels is not None:
        key = None if selection.is_id_guessed else id
        table, label = join_labels(table, label, selection.labels, key, options)
    elif label is not None:
        if options.relabel and not names.match([label, *label_names(label)], table.names):
            table = table.with_column(label, partial(Chunk.constant, text=None))
        table, label = find_label(table, label)
    # The column of repeat readings may be in the unknowns only.
    parts = label_names(samples)
    if unknown is not None and not names.match([samples or ""], table.names):
        samples = samples if len(names.match(parts, table.names)) == len(parts) else None
    plan = _plan(table, replace(selection, label=label, replicates=samples), options)
    if unknown is None:
        return edited([table], options, label)[0], None, plan

    # The header's line number does not apply to another file or sheet.
    reading = options if same and not table.unread else options.elsewhere()
    taken = [part.where for part in table.parts]
    expected = Expected(every_sheet=True, taken=taken, axis_units=table.header.axis_units)
    # If both tables are in one file, use one spelling of its path.
    theirs = tuple(
        replace(each, source=sources[realpath(each.source)])
        if same and each.is_file and each in same
        else each
        for each in theirs
    )
    columns = [name for name in plan.columns if name not in plan.undetected]
    others = open_unknowns(theirs, replace(reading, sheet=None), columns, label, expected)
    if sheet is not None and others.where in taken:
        raise InputError(
            f"{others.where} would be both the references and the unknowns. Name the references' "
            f"sheet with {Option('sheet')}, or another with {Option('unknown_sheet')}."
        )
    if samples is None and selection.replicates != NO_REPLICATES:
        others.require(label_names(selection.replicates))
    if not table.header.is_bare:
        _check_repeats(table.header, others)
        # With no measurement in common, the error names the unknowns' file.
        measured = [name for name in columns if name in table.header.numeric]
        is_apart = not names.match(measured, others.names)
        others.require(columns if selection.columns else measured if is_apart else ())
    # List a sheet as unread only if neither table reads it, and only once.
    read = {part.where for part in table.parts + others.parts}
    unread = {place: why for place, why in table.unread.items() if place not in read}
    more = {p: why for p, why in others.unread.items() if p not in read and p not in unread}
    tables = replace(table, unread=unread), replace(others, unread=more)
    table, others = edited(tables, options, label)
    return table, others, plan


def _check_repeats(reference: Header, unknown: OpenTable) -> None:
    """Refuse a column name that the tables repeat unequally often, since it cannot be matched."""
    for one, other in ((reference, unknown.header), (unknown.header, reference)):
        for stem, _, count in (name.rpartition("_") for name in one.numeric - {*other.names}):
            is_repeat = count.isdecimal() and stem in one.numeric and stem in other.names
            if is_repeat and not hints.is_spread(stem):
                raise InputError(
                    f"The references and {unknown.where} have different numbers of columns called "
                    f"{stem!r}, so those cannot be matched. Give each a name of its own."
                )


def spanned(table: OpenTable, wanted: Sequence[str]) -> list[str]:
    """The columns with these names, where `Na..Zr` stands for those two and all between them."""
    known, found = names.match(wanted, table.names), []
    table.require(name for name in wanted if name not in known and SPAN not in name)
    for name in wanted:
        if name in known:
            found.append(known[name])
        else:
            ends = [*map(table.names.index, table.require(name.split(SPAN, 1)))]
            found += table.names[min(ends) : max(ends) + 1]
    return found


def _plan(table: OpenTable, selection: Selection, options: ReadOptions) -> ColumnPlan:
    label = selection.label
    id = None if selection.id in (None, NO_ID) else table.require([selection.id or ""])[0]
    is_one_name = names.match([selection.replicates or ""], table.names)
    replicates = tuple(table.require(is_one_name or label_names(selection.replicates)))
    undetected = tuple(table.require(selection.undetected))
    named = dict.fromkeys(spanned(table, selection.columns))
    named |= dict.fromkeys(undetected if named else ())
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
    unused = names.match([selection.unused_label or ""], table.names).values()
    aside |= dict.fromkeys([*table.require(selection.ignore), *unused], "ignored as asked")
    aside.pop(label or "", None)
    columns = [name for name in named or table.names if name not in aside and name != label]
    text = frozenset({*aside, *filter(hints.names_tag, columns), *filter(None, [label])})
    plan = ColumnPlan(columns, text, label, options.na_label, id, replicates, undetected=undetected)
    return replace(plan, codes=options.codes, classes=tuple(selection.classes), set_aside=aside)
