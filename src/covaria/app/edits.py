"""Changes by hand. They are a list of rows by file and line, and no file is ever rewritten."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from covaria.app.labels import FOUND_GROUPS, NEW_LABEL, has_found_groups, label_of, with_label
from covaria.app.preview import Preview
from covaria.app.work import Work
from covaria.core.errors import InputError
from covaria.tables.options import Edit, Input
from covaria.workflows.study import Study


def edited(work: Work, rows: Sequence[int], group: str | None, folder: Path) -> Study:
    """With these rows of the work's points left out, or put in `group`."""
    study, chosen = work.study, work.points.rows[list(rows)]
    if group is None and len(chosen) == len(work.points.rows):
        raise InputError("That would leave no row in the table.")
    if group and study.kind.finds_classes and study.label is None:
        study = with_found_groups(work, folder)
    if group and "classes" in study.settings and group != "unknown":
        study = study.set(classes=sorted({*study.settings["classes"], group}))
    label = (label_of(study) or NEW_LABEL) if group else ""
    study = _with_edits(work, study, label, chosen.with_columns(new=pl.lit(group, pl.String)))
    return with_label(study, label, refines=True) if group else study


def accepted(work: Work) -> Study:
    """With each change that the result proposes made by hand."""
    found = work.finished().rows
    if "proposed" not in found.columns:
        raise InputError("There are no proposals.")
    rows = work.points.rows.with_columns(new=found["proposed"].fill_null("unknown"))
    changed = rows.filter(found["proposed"].ne_missing(found["given"]))
    return _with_edits(work, work.study, work.study.label or "", changed)


def _with_edits(work: Work, study: Study, label: str, rows: pl.DataFrame) -> Study:
    """A row whose `new` group is the one in its file needs no edit."""
    edits = {(*edit[:2], edit.label): edit for edit in study.edits}
    written = _cells(work, label) if label else {}
    for place, line, name, present, group in rows["place", "line", "id", "given", "new"].rows():
        if group and written.get((place, line)) == group:
            edits.pop((place, line, label), None)
        elif group is None or present != group:
            edits[place, line, label] = Edit(place, line, name, label, group or "")
    return replace(study, edits=tuple(edits.values()))


def _cells(work: Work, label: str) -> dict[tuple[str, int], str]:
    """Each reference's label as its file has it."""
    table, key = work.previews["table"], key_of(work)
    cells = table.cells
    if has_found_groups(work.study):
        found = work.previews["labels"].cells
        is_keyed = key in found.columns
        cells = cells.join(found, key, "left", maintain_order="left") if is_keyed else found
    if label not in cells.columns:
        return {}
    return dict(zip(table.rows.rows(), cells[label], strict=True))


def with_found_groups(work: Work, folder: Path) -> Study:
    """With the groups of the result as the label. They go in a new table, beside the user's."""
    study, table = work.study, work.previews["table"]
    found = work.points.rows["place", "line"].with_columns(work.finished().rows["group"])
    joined = table.rows.join(found, ["place", "line"], how="left", maintain_order="left")
    groups = joined.select(pl.col("group").fill_null("unknown").alias(NEW_LABEL))
    if key := key_of(work):
        groups.insert_column(0, table.cells[key])
    groups.write_csv(path := folder / FOUND_GROUPS)
    kept = [each for each in study.inputs if each.name != FOUND_GROUPS]
    inputs = [replace(each, part="") if each.part == "labels" else each for each in kept]
    # The former label must not turn into a measurement.
    former, ignore = label_of(study), [*study.settings.get("ignore", ())]
    if former in table.cells.columns and former not in table.made:
        ignore.append(former)
    return replace(
        study.set(label=NEW_LABEL, unused_label=None, ignore=ignore, classes=None),
        inputs=(*inputs, Input(path, "labels", {"delimiter": ",", "header": 1})),
        edits=(
            *(edit for edit in study.edits if edit.label != NEW_LABEL),
            *(
                edit._replace(label=NEW_LABEL)
                for edit in study.edits_in_force
                if edit.label and study.label
            ),
        ),
    )


def key_of(work: Work) -> str | None:
    """The id column, if it tells every reference from the others."""
    name, table = work.reading and work.reading.notes.id, work.previews.get("table")
    if table is None or not name or name not in table.cells.columns:
        return None
    return name if table.cells[name].drop_nulls().n_unique() == len(table.cells) else None


def followed(work: Work, study: Study) -> tuple[Edit, ...]:
    """The edits, once the files have changed. Where lines may have moved, they follow their ids."""
    same = {each.source for each in work.study.inputs}
    # In a folder of spectra, a row's line is the number of its file.
    steady = [each for each in study.inputs if each.source in same]
    places = {
        place
        for place in {edit.place for edit in study.edits}
        if any(s.holds(place) and not (s.name == place and s.source.is_dir()) for s in steady)
    }
    edits = [edit for edit in study.edits if edit.place in places]
    key = work.reading.notes.id if work.reading else None
    for part, before in work.previews.items():
        loose = {*before.rows["place"].unique()} - places
        moving = [edit for edit in study.edits if edit.place in loose]
        if not moving or all(each.part != part for each in study.inputs):
            continue
        after = Preview.of_parts(study)[part]
        if key is not None and key in after.cells.columns:
            rows = after.rows.with_columns(id=after.cells[key]).filter(pl.col("id").is_unique())
            now = {name: (place, line) for place, line, name in rows.rows()}
            edits += [
                e._replace(place=now[e.id][0], line=now[e.id][1]) for e in moving if e.id in now
            ]
    return tuple(edits)


def row_by_row(study: Study) -> Study:
    """With an edit for each row, under the app's name for its place. A command's may span many."""
    previews = Preview.of_parts(study).values() if study.edits else ()
    rows = [row for preview in previews for row in preview.rows.rows()]
    places, edits = dict.fromkeys(place for place, _ in rows), list[Edit]()
    for edit in study.edits:
        named = (p for p in places if not edit.place or f"/{p}".endswith(f"/{edit.place}"))
        edit = edit._replace(place=edit.place if edit.place in places else next(named, edit.place))
        spanned = (n for p, n in rows if p == edit.place and edit.line <= n <= edit.last)
        edits += [edit._replace(line=n, last=0) for n in spanned] if edit.last else [edit]
    return replace(study, edits=(*edits,))
