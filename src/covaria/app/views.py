"""The study as HTML and JSON. Answers and pictures come from the report, as they are."""

import threading
from collections import defaultdict
from typing import Any

import jinja2
import numpy as np
import polars as pl
from markupsafe import Markup

from covaria.app import controls, downloads
from covaria.app.labels import label_of
from covaria.app.work import Work
from covaria.app.workbench import Workbench
from covaria.core.errors import InputError
from covaria.core.wording import in_words, natural_order
from covaria.report.document import printable
from covaria.report.page import inline_picture, render_sections
from covaria.report.plots.style import COLOURS
from covaria.report.summaries.input_summary import columns_of
from covaria.steps.spectrum import axis_of
from covaria.workflows.registry import JOBS, job_named
from covaria.workflows.setting import Topic
from covaria.workflows.study_file import as_toml

# The part of a table that the page gets at a time.
WINDOW_ROWS, WINDOW_COLUMNS = 80, 30
# Matplotlib is not safe on several threads.
DRAWING = threading.RLock()

TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader(f"covaria.{name}") for name in ("app", "report")]
    ),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "in_words": in_words,
    "worded": lambda text: printable(controls.in_page_words(text)),
}


def panels(bench: Workbench, is_running: bool = False) -> str:
    """All but the answer, the points and the tables, which the page asks for when it shows them."""
    work, study = bench.work, bench.study.without_guesses()
    result = None if is_running or work.is_cancelled else work.result
    features = work.reading.notes.features if work.reading else ()
    edits = defaultdict(list)
    for edit in study.edits_in_force:
        edits[edit.group].append(edit.name)
    names = {each.source: each.name for each in study.inputs}
    page = TEMPLATES.get_template("panels.html").render(
        bench=bench,
        work=work,
        result=result,
        is_running=is_running,
        study=study,
        jobs={name: job_named(name) for name in JOBS},
        controls=controls,
        Topic=Topic,
        label=label_of(study),
        table=work.previews.get("table"),
        found={"id": work.reading.notes.id, "replicates": work.reading.replicates}
        if work.reading
        else {},
        in_spectrum=features if (spectrum := axis_of(features)) is not None else (),
        spectrum=spectrum,
        edits=edits,
        tables=downloads.tables_of(work) if result else {},
        text=result and as_toml(result.study.document(), names),
    )
    return bench.without_folders(page)


def answer(work: Work, pictures: int) -> Markup:
    result = work.finished()
    if not pictures:
        return result.html(controls.as_control, 0)
    with DRAWING:
        return result.html(controls.as_control, pictures)


def table(work: Work, role: str, top: int, left: int) -> dict[str, Any]:
    """A window of a table as it is read, with each column's part and each row's edit."""
    preview, read, parts = work.previews[role], work.reading, {}
    if notes := read and {"table": read.notes, "unknown": read.unknown}.get(role):
        parts = {
            c.name: c.role if c.role == "id" else c.reason or c.role for c in columns_of(notes)
        }
    edits = {edit[:2]: edit.group for edit in work.study.edits_in_force}
    cells = preview.cells[top : top + WINDOW_ROWS, left : left + WINDOW_COLUMNS]
    places = preview.rows[top : top + WINDOW_ROWS].rows()
    return {
        "shape": preview.cells.shape,
        "columns": [(name, parts.get(name, "")) for name in cells.columns],
        "rows": [(*at, edits.get(at), row) for at, row in zip(places, cells.rows(), strict=False)],
    }


def rows(work: Work) -> dict[str, Any]:
    """What Explore knows of every row, but for its values."""
    with DRAWING:
        points = work.points
    scene, found = points.scene, points.rows
    groups = found["group"].drop_nulls().unique().to_list()
    groups = [groups[at] for at in natural_order(groups)]
    roles = pl.Series(scene.roles if scene else [], dtype=pl.String).gather(found["drawn"])
    misfits = pl.Series(scene.misfit if scene else [], dtype=pl.Boolean).gather(found["drawn"])
    return {
        "axes": [*points.axes],
        "titles": [scene.with_unit(name) if scene else name for name in points.axes],
        "logarithmic": [name for name in points.axes if scene and scene.is_logarithmic(name)],
        "map": points.map,
        "groups": groups,
        "colours": COLOURS,
        "ids": found["id"].to_list(),
        "roles": roles.fill_null(found["group"]).fill_null("").to_list(),
        "codes": found["group"].replace_strict(groups, range(len(groups)), default=-1).to_list(),
        "misfits": misfits.arg_true().to_list(),
        "hasUnknowns": bool(found["is_new"].any()),
    }


def axis(work: Work, number: int) -> bytes:
    return np.ascontiguousarray([*work.points.axes.values()][number], float).tobytes()


def row(work: Work, number: int) -> str:
    return render_sections([work.points.section(number)])


def profile(work: Work, number: int) -> str:
    scene, name = work.points.explained(number)
    with DRAWING:
        picture = scene.profile(name)
        return inline_picture(picture, 0, None)["svg"] if picture else ""


def message(bench: Workbench, error: InputError) -> str:
    return bench.without_folders(controls.in_page_words(error.message))
