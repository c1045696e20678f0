"""The study as HTML and JSON. Answers and pictures come from the report, as they are."""

import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import jinja2
from markupsafe import Markup

from covaria.app import controls, downloads, parts, roles
from covaria.app.explore import DRAWING
from covaria.app.labels import label_of
from covaria.app.preview import Preview
from covaria.app.work import Work
from covaria.app.workbench import Workbench
from covaria.core.errors import InputError
from covaria.core.wording import count_of, in_words
from covaria.report.document import printable
from covaria.steps.spectrum import axis_of
from covaria.tables.options import Input
from covaria.workflows.registry import JOBS, job_named
from covaria.workflows.setting import Topic
from covaria.workflows.study_file import as_toml

# The part of a table that the page gets at a time.
WINDOW_ROWS, WINDOW_COLUMNS = 80, 30
MOST_OFFERS = 8
USUAL = {"header": 1, "encoding": "utf-8", "delimiter": ",", "decimal": "."}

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
    "counted": count_of,
    "classes_of": Preview.classes,
    "kind": lambda part: type(part).__name__,
    "title_in": lambda role, titles: titles[role],
    "worded": lambda text: printable(controls.in_page_words(text)),
}
TEMPLATES.tests["holds"] = operator.contains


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
        entries=[*_entries(work)],
        offers=_offers(work) if study.lacks == "label" and not is_running else (),
        roles=roles.of_columns(work),
        titles=roles.titles(study),
        brief=result.worded_sections(controls.as_control)[0].parts if result else (),
        in_spectrum=features if (spectrum := axis_of(features)) is not None else (),
        spectrum=spectrum,
        edits=edits,
        tables=downloads.tables_of(work) if result else {},
        text=result and as_toml(result.study.document(), names),
    )
    return bench.without_folders(page)


def _entries(work: Work) -> Iterator[tuple[str, Input, int | None, list[str]]]:
    """The list of files: each one's name, its count of rows, and anything unusual in its form."""
    resolved = {each.place: each.reading for each in work.resolved.inputs}
    for given in work.study.inputs:
        preview, inside = work.preview_of(given), parts.children(given)
        has_tables = preview and not preview.is_spectra and work.study.used(given.part) == (given,)
        inside = inside if has_tables or any(each.source.is_dir() for each in inside) else []
        found = resolved.get(given.place, {}).items()
        reading = [controls.described(k, v) for k, v in found if USUAL.get(k, v) != v]
        for each in inside or [given]:
            name = f"{given.name}/{each.name}" if inside else each.place
            yield name, each, preview.count(each) if preview else None, reading


def _offers(work: Work) -> list[tuple[str, str, list[str]]]:
    """What could name the classes: its title, its value as a label, and the classes."""
    study, offers = work.study, dict[str, tuple[bool, list[str]]]()
    tables = [work.previews[part] for part in ("labels", "table") if part in work.previews]
    for preview in [*tables, *map(work.alone, parts.unsettled(study))]:
        for name in preview.labels:
            offers.setdefault(name, (name in preview.made, preview.classes(name)))
    for kind, inputs in parts.like_references(study, work.alone).items():
        if len(offers.get(kind, ((), ()))[1]) < len(inputs):
            offers[kind] = True, [each.sheet or each.source.stem for each in inputs]
    # Whole numbers that repeat are the least likely to be classes.
    ranked = sorted(offers.items(), key=lambda offer: "".join(offer[1][1]).isdecimal())
    return [
        (f"Each {name} is a class" if is_made else name, name, classes)
        for at, (name, (is_made, classes)) in enumerate(ranked)
        if is_made or at < MOST_OFFERS
    ]


def answer(work: Work, pictures: int) -> Markup:
    result = work.finished()
    if not pictures:
        return result.html(controls.as_control, 0)
    with DRAWING:
        return result.html(controls.as_control, pictures)


def table(work: Work, part: str, top: int, left: int) -> dict[str, Any]:
    """A window of a table as it is read, with each column's role and each row's edit."""
    preview, found = work.previews[part], roles.of_columns(work)
    if part == "unknown" and work.reading and (notes := work.reading.unknown) and notes.id:
        found[notes.id] = roles.Role(("id",), work.resolved.guesses.get("id", ""))
    cells = preview.cells[top : top + WINDOW_ROWS, left : left + WINDOW_COLUMNS]
    html = TEMPLATES.get_template("grid.html").render(
        cells=cells,
        places=preview.rows[top : top + WINDOW_ROWS].rows(),
        edits={edit[:2]: edit.group for edit in work.study.edits_in_force},
        roles=found if part in ("table", "unknown", "labels") and not preview.error else {},
        titles=roles.titles(work.study),
        study=work.study,
    )
    return {"shape": preview.cells.shape, "html": html}


def message(bench: Workbench, error: InputError) -> str:
    return bench.without_folders(controls.in_page_words(error.message))
