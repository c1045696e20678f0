"""Choices that follow from a change by hand, which is written as a new table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from covaria.app.choices import Choices
from covaria.app.controls import READING
from covaria.report.document import RowId
from covaria.workflows.editing import Tables, as_written, write_edited
from covaria.workflows.result import Result

# These tell how a cell is spelt, and so still hold for a table that was written anew.
OF_CELLS = ("decimal", "missing", "na_label")


def edited(
    choices: Choices,
    result: Result,
    rows: Sequence[RowId],
    group: str | None,
    new_folder: Callable[[], Path],
) -> Choices:
    """Without `rows`, or with them in `group`."""
    assert choices.table is not None
    settings, label = choices.settings, choices.keywords.get("label")
    second = choices.keywords.get("unknown", "unknown_sheet" in choices.keywords and choices.table)
    unknown = as_written(second, _of_unknowns(choices)) if second else None
    tables = Tables(as_written(choices.table, settings, label), unknown, label)
    read = result.summary["input"]
    tables.check(read, rows)
    changes: dict[str, Any] = dict.fromkeys(READING.keys() - OF_CELLS)
    # Without the rows, a column that was left out might no longer look like a counter.
    changes |= {role: read[role] for role in ("id", "replicates") if read.get(role)}
    if choices.takes("ignore") and not settings.get("columns"):
        roles = read.get("id"), read.get("replicates"), settings.get("label")
        left_out = [*settings.get("ignore", ()), *read.get("columns_left_out", ())]
        changes["ignore"] = [
            name for name in tables.table.columns if name in left_out and name not in roles
        ]
    if group is None:
        tables, told = tables.without(rows)
    else:
        changes["label"] = label or "group" + " by hand" * ("group" in tables.table)
        tables, told = tables.labelled(rows, group, changes["label"])
        choices = replace(choices, refines=True)
    assert choices.table is not None
    table = write_edited(tables.table, new_folder(), choices.table)
    if second:
        left = tables.unknown
        choices = replace(
            choices, unknown=None if left is None else write_edited(left, new_folder(), second)
        )
    return replace(choices.setting(changes), table=table, edits=(*choices.edits, told))


def adopted(choices: Choices, result: Result, folder: Path) -> Choices:
    """With the groups that were found as the references of a classification."""
    result.write(path := folder / f"{choices.stem}-groups.csv")
    settings = {"label": "group", "columns": result.summary["features"]}
    told = "The classes are groups that were found in these rows, so their accuracy is circular."
    return Choices(path, choices.unknown, settings=settings, edits=(*choices.edits, told))


def _of_unknowns(choices: Choices) -> dict[str, Any]:
    """A sheet's name or a header's line says nothing about a second file."""
    settings = choices.settings
    header = 0 if settings.get("header") == 0 else None
    return {**settings, "sheet": settings.get("unknown_sheet"), "header": header}
