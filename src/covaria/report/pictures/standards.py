"""The pictures of corrections: standards on two instruments, and controls in each run."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covaria.report.figures import Picture
from covaria.report.pictures.scene import Gallery
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.style import COLOURS
from covaria.report.summaries.standards_summary import Alignment, Standards
from covaria.steps.standards import column_means


def standards_gallery(standards: Standards) -> Gallery:
    def draw(ax: Axes) -> None:
        drawing, fit = Drawing(ax), standards.correction
        places, marks = drawing.across_columns(standards.columns)
        stages = {"as measured": fit.new - fit.old, "corrected": fit.errors}
        for colour, (stage, rows) in zip(COLOURS[1::-1], stages.items(), strict=True):
            style = {"color": colour, "alpha": 0.8, **marks}
            for name, row in zip(standards.ids, rows / fit.spreads, strict=True):
                ax.plot(places, row, **style)
                drawing.note(stage, standards.columns, row, [name] * len(row))
            drawing.key(stage, **style)
        drawing.finish("Column", "New minus old, in deviations of the standards")

    caption = "Each standard's new reading less its old: as measured, and as the others correct it."
    return Gallery([Picture(caption, draw, "standards")])


def controls_gallery(found: Alignment) -> Gallery:
    """Plot the column that differs most between runs, relative to the controls' own scatter."""
    before = np.vstack([fit.new for _, fit in found.runs])
    after = np.vstack([fit.new + fit.offsets for _, fit in found.runs])
    squares = [column_means((each - found.runs[0][1].old[0]) ** 2) for each in (before, after)]
    at = int(np.nan_to_num(squares[0] / (squares[1] + 1e-9 * squares[0] + 1e-300)).argmax())
    names = [str(name) for name, fit in found.runs for _ in fit.new]

    def draw(ax: Axes) -> None:
        drawing, order = Drawing(ax), np.arange(1.0, len(names) + 1)
        stages = {"as measured": before[:, at], "aligned": after[:, at]}
        for colour, (stage, values) in zip(COLOURS[1::-1], stages.items(), strict=True):
            values = np.exp(values) if found.controls.is_ratio else values
            style: dict[str, Any] = {
                "color": colour,
                "marker": "o",
                "linestyle": "none",
                "markersize": 4,
            }
            ax.plot(order, values, **style)
            drawing.note(stage, order, values, names)
            drawing.key(stage, **style)
        for end in np.cumsum([len(fit.new) for _, fit in found.runs])[:-1]:
            ax.axvline(end + 0.5, color="0.8", linewidth=0.5, zorder=0)
        drawing.finish("Controls, in run order", found.columns[at])

    caption = (
        f"The controls' {found.columns[at]}, which differs most between runs, before and after the "
        "runs were aligned. Lines separate the runs."
    )
    return Gallery([Picture(caption, draw, "controls")])
