"""The pictures of a plan: the accuracy by the count of references, and of measurements."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covaria.report.figures import Picture
from covaria.report.pictures.scene import Gallery
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.style import LIMIT_LINE, colour_of, marks_of
from covaria.report.summaries.plan_summary import Advice

ACCURACY = "Held-out samples right (%)"


def plan_gallery(advice: Advice) -> Gallery:
    learning = "The accuracy with fewer references, and that to expect from more, with its range."
    counts = "The accuracy with each count of measurements that was tried, chosen inside the folds."
    return Gallery(
        [
            Picture(learning, partial(learning_curve, advice), "learning curve"),
            Picture(counts, partial(by_count, advice), "fewest measurements"),
        ]
    )


def _series(drawing: Drawing, name: str, x: Any, accuracies: Any, **style: Any) -> None:
    x, y = np.array(x, float), 100 * np.array(accuracies)
    drawing.ax.plot(x, y, **style)
    drawing.key(name, **style)
    drawing.note(name, x, y)


def learning_curve(advice: Advice, ax: Axes) -> None:
    drawing, curve = Drawing(ax), advice.curve
    times, count = np.linspace(curve.shares[-1], 2, 20), curve.counts.sum()
    expected = [curve.accuracies[-1] + curve.gain(each) for each in times]
    _series(drawing, "measured", curve.sizes, curve.accuracies, linestyle="-", **marks_of(0))
    _series(drawing, "expected", count * times, expected, linestyle="--", color=colour_of(1))
    style = {"linestyle": "-", "marker": "_", "color": colour_of(1)}
    _series(drawing, "range", [2 * count] * 2, curve.if_doubled[1:], **style)
    ax.set_xlim(left=0)
    drawing.finish("Reference samples", ACCURACY)


def by_count(advice: Advice, ax: Axes) -> None:
    drawing, (accuracies, _, _, bands) = Drawing(ax), advice.selection
    counts, least = [*accuracies], advice.curve.least_accuracy
    _series(drawing, "measured", counts, [*accuracies.values()], linestyle="-", **marks_of(0))
    _series(drawing, "one standard error below all", [1, counts[-1]], [least] * 2, **LIMIT_LINE)
    ax.set_xscale("log")
    ax.set_xticks(counts, [*map(str, counts)])
    ax.minorticks_off()
    drawing.finish("Points, each with its band" if bands else "Measurements", ACCURACY)
