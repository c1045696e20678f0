"""Rows as curves."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from covaria.core.arrays.inputs import column_names
from covaria.core.types import Floats
from covaria.report.plots.cloud import MISFIT, UNKNOWN, Cloud
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.style import FAINT, GREY, dashes_of, floats_of

MOST_CURVES = 200
BAND = "#F0C419"
UNLABELLED = {
    UNKNOWN: (GREY, "Grey curves are unknowns."),
    MISFIT: ("#E02020", "Red curves fit no class."),
}


def spectra(
    X: Any,
    y: Any = None,
    *,
    names: Sequence[str] | None = None,
    importance: Any = None,
    bands: Iterable[Sequence[float]] = (),
    unknown: Any = None,
    fits: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Each class's mean spectrum over some of its rows.

    Parameters
    ----------
    X : array or frame
        A row for each sample.
    y : array
        The class of each row.
    names : sequence of str
        The columns' wavelengths or names, if `X` has none.
    importance : array
        A weight for each column, drawn as a strip below.
    bands : sequence of pairs
        Stretches of the axis to shade, each by its two ends.
    unknown : array or frame
        Rows without a class, in the same columns.
    fits : array of bool
        Whether each unknown fits a class. Those that do not are marked.
    ax : matplotlib.axes.Axes
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import covaria
    >>> X = [[1, 3, 2], [1, 4, 2], [2, 1, 3], [2, 2, 4]]
    >>> covaria.plot.spectra(X, [0, 0, 1, 1], names=["400 nm", "410 nm", "420 nm"]).get_xlabel()
    'Position in the spectrum (nm)'
    """
    drawing, cloud = Drawing(ax), Cloud.of(X, y, unknown, fits)
    names = names or column_names(X) or [*map(str, range(cloud.values.shape[1]))]
    ax, places = drawing.ax, drawing.curve_places(names)
    _curves(drawing, places, cloud)
    if importance is not None and (weights := floats_of(importance)).max() > 0:
        low, high = ax.get_ylim()
        ax.set_ylim(low - (high - low) / 4, high)
        ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
        heights = 0.18 * weights / weights.max()
        ax.fill_between(places, heights, color=GREY, lw=0, transform=ax.get_xaxis_transform())
        meaning = "The grey strip below shows how much each position tells the classes apart."
        drawing.key("importance", meaning, color=GREY, marker="s")
        drawing.note("importance", places, weights)
    for start, end, *_ in bands:
        ax.axvspan(start, end, color=BAND, alpha=0.3, linewidth=0, zorder=0)
        drawing.key("deciding band", "Shaded bands decide most.", color=BAND, alpha=0.5, marker="s")
    unit = re.fullmatch(r"[\d.,]+[ _]?([^\d.,].{0,9})", names[0])
    in_unit = f" ({unit[1].strip('()')})" if unit else ""
    return drawing.finish(f"Position in the spectrum{in_unit}", "Value")


def _curves(drawing: Drawing, places: Floats, cloud: Cloud) -> None:
    """Draw a sample of the rows faintly, under each class's mean."""
    shown = cloud[cloud.sample_index(MOST_CURVES)]
    for code, name, members in shown.groups():
        colour, opacity = dashes_of(code)["color"], 0.18
        if code < 0:
            (colour, meaning), opacity = UNLABELLED[code], 0.5
            drawing.key(name, meaning, color=colour, linestyle="-", linewidth=0.5)
        curves = [np.column_stack([places, row]) for row in members.values]
        faint = LineCollection(curves, colors=colour, alpha=opacity, lw=0.4, rasterized=True)
        drawing.ax.add_collection(faint)
    for code, name, members in cloud[cloud.codes >= 0].groups():
        mean = np.ma.masked_invalid(members.values).mean(axis=0).filled(np.nan)
        drawing.ax.plot(places, mean, linewidth=1.2, zorder=3, **dashes_of(code))
        drawing.key(
            name, "Bold curves are means, and faint ones single samples.", **dashes_of(code)
        )
        drawing.note(name, places, mean)
    some = f" ({len(shown)} of {len(cloud):,})" if len(shown) < len(cloud) else ""
    drawing.key(f"single samples{some}", color=FAINT, linestyle="-", linewidth=0.5)
    if cloud.ids is not None:
        drawing.curves = {row: (places, y) for row, y in zip(cloud.ids, cloud.values, strict=True)}
    drawing.ax.autoscale_view()
