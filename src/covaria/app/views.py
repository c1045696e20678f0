"""The study as HTML. Summaries and pictures come from the report, as they are."""

from typing import Any

import jinja2
from markupsafe import Markup

from covaria.app import controls
from covaria.app.study import Study
from covaria.core.errors import InputError
from covaria.core.wording import Option, worded
from covaria.report.document import printable
from covaria.report.page import inline_picture, render_sections
from covaria.report.pictures.scene import Scene
from covaria.workflows.editing import label_columns

SHOWN_ROWS, SHOWN_COLUMNS, OFFERED_LABELS = 12, 60, 8

TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader(
        [jinja2.PackageLoader(f"covaria.{name}") for name in ("app", "report")]
    ),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)


def as_control(option: Option) -> str:
    title = controls.CONTROLS[option.name].title if option.name in controls.CONTROLS else None
    if option.name == "unknown":
        return "second table"
    value = "" if option.value is None or option.value is True else f": {option.value}"
    return f"\u201c{title or option.name}{value}\u201d"


def in_words(error: InputError) -> str:
    return worded(error.message, as_control)


def panels(study: Study) -> str:
    work, choices = study.work, study.choices
    result, cells, error = work.result, work.cells, work.error
    summary = result.summary if result else {}
    read, settings = summary.get("input", {}), choices.settings
    names = [] if cells is None else cells.columns
    left_out = read.get("columns_left_out", {})
    used = (
        summary.get("features")
        or settings.get("columns")
        or [name for name in names if name not in settings.get("ignore", ())]
    )
    answers = (
        [
            option
            for option in error.options
            if option.value is not None
            and option.name in controls.CONTROLS
            and choices.takes(option.name)
        ]
        if error
        else []
    )
    sections = result.worded_sections(as_control) if result else []
    page = TEMPLATES.get_template("panels.html").render(
        choices=choices,
        work=work,
        can_undo=bool(study.history),
        controls=controls,
        error=error and in_words(error),
        answers=[(option, as_control(option).strip("\u201c\u201d")) for option in answers],
        labels=[]
        if cells is None or not choices.lacks_label
        else label_columns(cells)[:OFFERED_LABELS],
        names=names,
        roles={role: settings.get(role, "") for role in ("label", "id", "replicates")},
        found=read,
        used=set(used),
        left_out=left_out,
        head=None if cells is None else cells[:SHOWN_ROWS, :SHOWN_COLUMNS],
        headline=next((p for each in sections for p in each.parts if isinstance(p, str)), ""),
        notices=[worded(notice, as_control) for notice in result.notices] if result else [],
        input=Markup(render_sections([each for each in sections if each.title == "Input"])),
        sections=result and Markup(render_sections(sections)),
    )
    return study.without_folders(page)


def _scene(study: Study) -> Scene:
    if (scene := study.result.gallery.scene) is None or len(scene.axes) < 2:
        raise InputError(
            "This result has no two columns to explore. Its pictures are in the report."
        )
    return scene


def plot(study: Study, x: str | None, y: str | None) -> dict[str, Any]:
    version, scene = study.version, _scene(study)
    x = x if x in scene.axes else scene.axes[0]
    y = y if y in scene.axes else next(name for name in scene.axes if name != x)
    drawn = inline_picture(scene.pair(x, y), 1, scene)
    return {
        "version": version,
        "axes": scene.axes,
        "x": x,
        "y": y,
        "svg": drawn["svg"],
        "caption": drawn["picture"].caption,
        "points": drawn["data"]["points"],
        "rows": [
            printable(f"{name}: {role}") for name, role in zip(scene.ids, scene.roles, strict=True)
        ],
    }


def row(study: Study, number: int) -> str:
    scene = _scene(study)
    name = scene.ids[number]
    profile = scene.profile(name)
    picture = (
        Markup('<figure class="picture">{}</figure>').format(
            inline_picture(profile, 2, None)["svg"]
        )
        if profile
        else ""
    )
    return render_sections([scene.explain(name)]) + str(picture)
