"""The report: one HTML page that needs nothing but itself."""

import html
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from covaria.core.types import Floats
from covaria.report.document import (
    RowId,
    Section,
    Table,
    Verdict,
    cell_text,
    cell_value,
    is_numeric,
    printable,
    tables_of,
)
from covaria.report.figures import Picture, caption_of, figure_of, file_stem, saved
from covaria.report.methods import literature_of
from covaria.report.pictures.scene import MOST_EXPLAINED, Gallery, Scene
from covaria.report.plots.drawing import Drawing
from covaria.report.text import plain_data

SCREEN_DPI = 200  # for the dense parts of a figure, which are rasterised
# Limits on the data embedded for selectable rows: lines of values, and points of curves.
MOST_VALUES, LEAST_PER_ROW, MOST_CURVE_POINTS = 120_000, 8, 100_000
MOST_CELLS = 50_000  # of a table on the page; its file has them all
_IDS = re.compile(r' id="|href="#|url\(#')


class _Rows:
    """Numbers the rows that the page's tables and pictures share, the scene's first."""

    def __init__(self, scene: Scene | None) -> None:
        self.scene = scene
        self.numbers: dict[Any, int] = {}
        self.references: dict[str, int | None] = {}
        for name in scene.ids if scene else ():
            number = self.number(name)
            if not name.is_unknown:
                self.references[name.name] = None if name.name in self.references else number

    def number(self, name: Any) -> int:
        return self.numbers.setdefault(name, len(self.numbers))

    def row_of(self, cells: Sequence[object], name: object, heading: str) -> int | None:
        """The number of the row that a table's line refers to, or None.

        A plain id means the reference of that name, if it is unique. Any other line with a verdict
        gets a new number.
        """
        if isinstance(name, RowId):
            return self.number(name)
        if any(isinstance(cell, Verdict) for cell in cells):
            return self.number(RowId(cell_text(name), -len(self.numbers) - 1))
        return self.references.get(name) if heading == "id" and isinstance(name, str) else None

    def accounts(self, others: Mapping[str, Section]) -> list[dict[str, Any]]:
        """Each row's name and its panel's content. `others` has the rows outside the scene."""
        panels = {name: _panel(section) for name, section in others.items()}
        accounts = [{"name": _text(name), **panels.get(name.name, {})} for name in self.numbers]
        if (scene := self.scene) is None:
            return accounts
        most = min(max(LEAST_PER_ROW, MOST_VALUES // max(len(scene.ids), 1)), MOST_EXPLAINED)
        for name, role, label in zip(scene.ids, scene.roles, scene.labels, strict=True):
            named = {"role": _text(role), "label": None if label is None else _text(label)}
            accounts[self.numbers[name]] |= named | _panel(scene.explain(name, most))
        return accounts


def _panel(section: Section) -> dict[str, Any]:
    return {
        "words": _text(" ".join(part for part in section.parts if isinstance(part, str))),
        "tables": [(_lines(table), table.omitted) for table in tables_of([section])],
    }


def _lines(table: Table) -> str:
    lines = [[*map(cell_text, cells)] for cells in (table.header, *table.rows)]
    if not "".join(chain(*lines)).isprintable():
        lines = [[*map(printable, texts)] for texts in lines]
    return "\n".join(map("\t".join, lines))


def _text(cell: object) -> str:
    return printable(cell_text(cell))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("covaria.report"),
        autoescape=True,
        optimized=False,  # A template is used too few times to repay that.
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"text": cell_text, "lines": _html_lines, "cells": _cells}
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.tests["numeric"] = is_numeric
    environment.filters["shown_count"] = lambda t: min(len(t.rows), MOST_CELLS // len(t.header))
    return environment


def _html_lines(table: Table, count: int, rows: _Rows | None) -> Markup:
    """The first `count` lines of a table as HTML. A template would be five times slower."""
    lines, at = [], table.header.index("id") if "id" in table.header else 0
    by_class = (
        table.header.index(table.class_column) if table.class_column in table.header else None
    )
    for cells in table.rows[:count]:
        row = rows and rows.row_of(cells, cells[at], table.header[at])
        texts = [html.escape(_text(cell)) for cell in cells]
        marks = "" if row is None else f' data-row="{row}"'
        if row is not None and by_class is not None:
            marks += f' data-class="{texts[by_class]}"'
        lines.append(f"<tr{marks}>")
        for place, (cell, text) in enumerate(zip(cells, texts, strict=True)):
            marks = f' class="number" data-value="{cell_value(cell)}"' if is_numeric(cell) else ""
            inner = f"<span>{text}</span>" if place < 3 and not marks else text
            if place == at and row is not None:
                inner = f'<button type="button" tabindex="-1">{text}</button>'
            elif isinstance(cell, Verdict):
                level, word = cell.level.name.lower(), html.escape(cell.word)
                inner = f'<span class="verdict {level}" data-verdict="{word}">{text}</span>'
            lines.append(f"<td{marks}>{inner}</td>")
        lines.append("</tr>\n")
    return Markup("".join(lines))


def _cells(table: Table) -> Any:
    """All of a table that the page cuts short, for its download."""
    return plain_data([table.header, *([*map(cell_value, cells)] for cells in table.rows)])


def render_sections(sections: Sequence[Section]) -> str:
    """The summary alone, for a notebook or the app."""
    return _environment().get_template("sections.html").render(sections=sections)


def render_result(sections: Sequence[Section], gallery: Gallery, methods: str) -> Markup:
    """All of a result, as markup for `report.css` and `result.js`."""
    rows = _Rows(gallery.scene)
    figures = [inline_picture(each, at, rows) for at, each in enumerate(gallery.pictures, 1)]
    # Rendering the tables numbers their rows, so it must come before `accounts`.
    macros: Any = _environment().get_template("sections.html").module
    shown = [(section, macros.section_of(section, rows)) for section in sections]
    data = {"rows": rows.accounts(gallery.accounts), "figures": [each["data"] for each in figures]}
    content = {
        "figures": figures,
        "data": data,
        "methods": methods,
        "literature": literature_of(methods),
    }
    return Markup(_environment().get_template("result.html").render(content, shown=shown))


def render_page(title: str, result: Markup, command: str) -> str:
    template = _environment().get_template("report.html")
    return template.render(title=title, result=result, command=command)


def inline_picture(picture: Picture, number: int, rows: _Rows | None) -> dict[str, Any]:
    """A figure for a page: its `svg`, its caption, and in `data` the places of the `rows`."""
    figure = figure_of(picture)
    svg = saved(figure, "svg", SCREEN_DPI).decode()
    # Inside HTML, an SVG needs no prologue, and its ids and its style must be its own.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    svg = re.sub(r"<[^>]*>", lambda tag: _IDS.sub(rf"\g<0>f{number}-", tag[0]), svg)
    opening = Markup('<svg role="img" aria-label="{}" stroke-linejoin="round"')
    caption, names = caption_of(picture, figure)
    return {
        "picture": picture,
        "caption": caption,
        "names": names,
        "aspect": round(figure.get_figwidth() / figure.get_figheight(), 2),
        "stem": file_stem(picture, number),
        "svg": opening.format(printable(caption)) + Markup(svg.removeprefix("<svg")),
        "data": rows and _places(figure.drawing, rows),
    }


def _places(drawing: Drawing, rows: _Rows) -> dict[str, Any]:
    """Each row's point or curve, in thousandths of the picture from its top left."""
    to_shares = drawing.ax.transData - drawing.ax.figure.transFigure

    def thousandths(points: Floats) -> Any:
        places = np.rint(to_shares.transform(points) * [1000, -1000] + [0, 1000])
        return np.nan_to_num(places, nan=-1).astype(int)

    places = thousandths(np.reshape([*drawing.points.values()], (-1, 2))).tolist()
    named = zip(places, drawing.points, strict=True)
    data: dict[str, Any] = {"points": [[*place, rows.number(name)] for place, name in named]}
    count = int(np.clip(MOST_CURVE_POINTS // max(len(drawing.curves), 1), 20, 600))
    for name, (x, y) in drawing.curves.items():
        step = -(-len(x) // count)
        curve = thousandths(np.column_stack([x[::step], y[::step]]))
        data.setdefault("curves", {})[rows.number(name)] = curve[:, 1].tolist()
        data["x"] = np.maximum(data.get("x", -1), curve[:, 0]).tolist()  # -1 is a gap
    return data
