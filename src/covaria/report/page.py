"""The report: one HTML page that needs nothing but itself."""

import io
import json
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

import covaria
from covaria.report.document import Section, Shown, Table, cell_text, is_numeric, printable
from covaria.report.plots.style import POINT_IDS

# Text stays text, so the reader's own fonts draw any script.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "covaria", "font.size": 10}
LONGEST_ID = 60


@dataclass(frozen=True)
class Picture:
    caption: str
    draw: Callable[..., Any]  # takes `ax`


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("covaria.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"text": cell_text, "sort_value": _sort_value}
    environment.tests |= {"table": lambda part: isinstance(part, Table), "numeric": is_numeric}
    return environment


def render_sections(sections: Sequence[Section]) -> str:
    """The summary alone, for a notebook."""
    return _environment().get_template("sections.html").render(sections=sections)


def render_page(
    sections: Sequence[Section], pictures: Iterable[Picture], methods: str, command: str
) -> str:
    return (
        _environment()
        .get_template("report.html")
        .render(
            sections=sections,
            figures=[_drawn(picture, number) for number, picture in enumerate(pictures)],
            methods=methods,
            command=command,
            version=covaria.__version__,
        )
    )


def _sort_value(cell: Any) -> str:
    return repr(float(cell.value if isinstance(cell, Shown) else cell))


def _drawn(picture: Picture, number: int) -> dict[str, Any]:
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(6.4, 4.4), layout="constrained")
        ax = figure.add_subplot()
        picture.draw(ax=ax)
        text = io.StringIO()
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", dpi=130, metadata=blank)
    # Inside HTML, an SVG needs no prologue or namespaces, and its ids must be its own.
    svg = text.getvalue()
    svg = re.sub(r"<[^>]*>", lambda tag: _inline_tag(tag[0], number), svg[svg.index("<svg") :])
    return {"caption": picture.caption, "svg": Markup(svg), "points": _pointable(figure, ax)}


def _inline_tag(tag: str, number: int) -> str:
    tag = re.sub(r' xmlns(:\w+)?="[^"]*"', "", tag)
    return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>f{number}-", tag)


def _pointable(figure: Figure, ax: Axes) -> str:
    """Each named point's place, in thousandths of the picture from its top left, and its id."""
    to_picture, points = ax.transData - figure.transFigure, []
    for collection in ax.collections:
        if isinstance(collection, PathCollection) and collection in POINT_IDS:
            places = to_picture.transform(collection.get_offsets()) * [1000, -1000]
            places[:, 1] += 1000
            named = zip(np.rint(places).astype(int).tolist(), POINT_IDS[collection], strict=True)
            points += [[*place, printable(name[:LONGEST_ID])] for place, name in named]
    return json.dumps(points, separators=(",", ":"), ensure_ascii=False)
