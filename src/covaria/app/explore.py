"""What Explore asks for: the points, their colours, and one row's reasons and pictures."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from covaria.app import roles
from covaria.app.work import Work
from covaria.core.wording import natural_order
from covaria.report.figures import Picture
from covaria.report.page import inline_picture, render_sections
from covaria.report.plots.style import COLOURS

# A column with more values than these is cut into ranges with equal counts of rows.
MOST_NUMBERS, MOST_NAMES = 12, 60
# From low to high. Each stands out on white and on a dark page.
RAMP = ("#5B4FC9", "#2F86D6", "#1AA89A", "#8DB51C", "#F0A000", "#E0442E")
SMALL_FIGURE = 4.6, 3.2  # inches
# Matplotlib is not safe on several threads.
DRAWING = threading.RLock()


def rows(work: Work) -> dict[str, Any]:
    """What Explore knows of every row, but for its values."""
    points = work.points
    scene, found, sample, deciding = points.scene, points.rows, points.sample, points.deciding
    words = pl.Series(scene.roles if scene else [], dtype=pl.String).gather(found["drawn"])
    if points.compared is not None:
        words = points.compared.fill_null(found["group"] + ", in the background")
    misfits = pl.Series(scene.misfit if scene else [], dtype=pl.Boolean).gather(found["drawn"])
    arrows = {} if points.is_spectrum else points.loadings
    titles, plain = roles.titles(work.study), (roles.USED, roles.LEFT_OUT)
    own = {name: role.names[-1] for name, role in roles.of_columns(work).items()}
    columns = [n if own[n] in plain else f"{n} ({titles[own[n]].lower()})" for n in points.written]
    return {
        **_by_name(found["group"]),
        "axes": [*points.axes],
        "titles": [sample.with_unit(name) for name in points.axes],
        "logarithmic": [name for name in points.axes if sample.is_logarithmic(name)],
        "first": [*points.axes] if points.loadings or points.map else deciding,
        "deciding": [] if points.map else deciding,
        "columns": [] if points.is_spectrum else sample.columns,
        "loadings": {name: each.tolist() for name, each in arrows.items()},
        "map": points.map,
        "ids": found["id"].to_list(),
        "roles": words.fill_null(found["group"]).fill_null("").to_list(),
        "misfits": misfits.arg_true().to_list(),
        "unknowns": found["is_new"].arg_true().to_list(),
        "corrections": points.corrections,
        "compares": points.compared is not None,
        "colourings": {"Answer": points.answers.columns, "Columns": columns},
    }


def axis(work: Work, number: int) -> bytes:
    return np.ascontiguousarray([*work.points.axes.values()][number], float).tobytes()


def row(work: Work, number: int) -> str:
    return render_sections([work.points.section(number)])


def profile(work: Work, number: int) -> str:
    return _figures(work.points.pictures(number))


def overview(work: Work) -> str:
    """For spectra, whose loadings are curves and no arrows: the report's picture of them."""
    pictures = {each.name: each for each in work.finished().gallery.pictures}
    return _figures([pictures[name] for name in ("loadings", "spectra") if name in pictures][:1])


def _figures(pictures: Sequence[Picture]) -> str:
    def small(picture: Picture, ax: Any) -> None:
        ax.figure.set_size_inches(SMALL_FIGURE)
        picture.draw(ax=ax)

    form = Markup('<figure><div class="picture">{svg}</div><figcaption>{0}</figcaption></figure>')
    # Their numbers keep their ids apart from those of the answer's figure.
    numbered = enumerate((replace(p, draw=partial(small, p)) for p in pictures), -len(pictures))
    with DRAWING:
        return "".join(form.format(p.caption, **inline_picture(p, at, None)) for at, p in numbered)


def colouring(work: Work, kind: str, number: int) -> dict[str, Any]:
    """`kind` is a key of `colourings`, or else stands for the items that are compared."""
    points = work.points
    if kind == "Answer":
        return _by_value(points.answers.to_series(number))
    if kind != "Columns" and points.compared is not None:
        return _by_name(points.compared)
    cells = points.cells(name := points.written[number])
    if name == work.study.label:  # A reference has the class that it was given by hand.
        return _by_name(cells.zip_with(points.rows["is_new"], points.rows["given"]))
    return _by_value(cells)


def _by_name(cells: pl.Series) -> dict[str, Any]:
    """Each row's code, with -1 for an empty cell, and each code's name and colour."""
    names = cells.drop_nulls().unique().to_list()
    names = [names[at] for at in natural_order(names)]
    codes = cells.replace_strict(names, range(len(names)), default=-1, return_dtype=pl.Int64)
    return {"groups": names, "codes": codes.to_list(), "colours": COLOURS}


def _by_value(cells: pl.Series) -> dict[str, Any]:
    """The same, but with many values in a few ranges."""
    named = _by_name(cells := cells.cast(pl.String))
    numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)
    values = named["groups"]
    if numbers.n_unique() > MOST_NUMBERS:
        # Text among the numbers, such as "<LOD", comes first.
        values = cells.gather(numbers.arg_sort()).drop_nulls().unique(maintain_order=True).to_list()
    elif len(values) <= MOST_NAMES:
        return named
    ranks = cells.replace_strict(values, range(len(values)), default=-1).to_numpy()
    shares = np.arange(len(RAMP)) / len(RAMP)
    starts = np.unique(np.quantile(ranks[ranks >= 0], shares, method="lower"))
    ends = zip(starts, [*starts[1:] - 1, -1], strict=True)
    names = [" to ".join(dict.fromkeys(_short([values[low], values[high]]))) for low, high in ends]
    codes = starts.searchsorted(ranks, "right") - 1
    return {"groups": names, "codes": codes.tolist(), "colours": RAMP}


def _short(texts: Sequence[str]) -> list[str]:
    numbers = pl.Series(texts).cast(pl.Float64, strict=False)
    return [
        t if len(t) < 8 or n is None else f"{n:.4g}" for t, n in zip(texts, numbers, strict=True)
    ]
