"""Plots of a principal component analysis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from covaria.core.errors import InputError
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pca.limits import diagnose, limits
from covaria.report.plots.scores import scores
from covaria.report.plots.style import (
    COLOURS,
    INK,
    LIMIT_LINE,
    Key,
    axes_for,
    class_dots,
    curve_places,
    model_of,
    name_points,
    name_ticks,
    values_for,
)

MOST_BARS, MOST_ARROWS = 40, 10


def _pca(estimator: Any) -> PrincipalComponents:
    model: PrincipalComponents = model_of(estimator, PrincipalComponents, "a fitted PCA")
    return model


def scree(pca: Any, *, ax: Axes | None = None) -> Axes:
    """The share of the variance in each of the first twenty components, and its running sum."""
    model, key = _pca(pca), Key(axes_for(ax))
    shares = model.leading_variances(20) / (model.total_variance or 1.0)
    places = np.arange(1, len(shares) + 1)
    key.ax.bar(
        places, shares, color=np.where(places <= len(model.variances), COLOURS[0], "#BBBBBB")
    )
    key.ax.plot(places, shares.cumsum(), color=INK, marker=".", linewidth=1, clip_on=False)
    key.add("kept", color=COLOURS[0], marker="s")
    if len(shares) > len(model.variances):
        key.add("dropped", color="#BBBBBB", marker="s")
    key.add("cumulative", color=INK, marker=".", linestyle="-")
    key.ax.set(xlabel="Component", ylabel="Share of the variance", ylim=(0, 1.02))
    key.ax.set_xlim(0.4, len(shares) + 0.6)
    key.ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    key.ax.yaxis.set_major_formatter(PercentFormatter(1))
    return key.draw()


def biplot(pca: Any, X: Any, y: Any = None, *, ids: Any = None, ax: Axes | None = None) -> Axes:
    """Scores on the first two components, with an arrow for each of the ten weightiest columns."""
    model = _pca(pca)
    if len(model.variances) < 2:
        raise InputError("A biplot needs at least 2 components.")
    ax = scores(pca, X, y, ids=ids, coverage=None, ax=ax)
    arrows = model.components[:2].T
    longest = np.argsort(-np.hypot(*arrows.T), kind="stable")[:MOST_ARROWS]
    reach = np.abs([ax.get_xlim(), ax.get_ylim()]).max(axis=1)
    # One factor for both axes keeps the arrows' angles true to the scores.
    tips = arrows[longest] * 0.8 / (np.abs(arrows[longest]) / reach).max()
    ax.update_datalim(tips * 1.15)
    for tip in tips:
        ax.annotate("", tip, (0, 0), arrowprops={"arrowstyle": "->", "color": INK, "shrinkA": 0})
    name_points(ax, tips * 1.08, [model.moments.names[column] for column in longest])
    return ax


def loadings(pca: Any, *, components: int = 3, ax: Axes | None = None) -> Axes:
    """Each column's weight in the first components: as bars, or as curves for a spectrum."""
    model, key = _pca(pca), Key(axes_for(ax))
    rows, names = model.components[: max(1, min(components, model.rank))], model.moments.names
    as_curves = len(names) > MOST_BARS
    places = curve_places(key.ax, names) if as_curves else np.arange(len(names))
    for rank, row in enumerate(rows):
        colour = COLOURS[rank % len(COLOURS)]
        if as_curves:
            key.ax.plot(places, row, color=colour, linewidth=1, rasterized=len(names) > 3000)
        else:
            width = 0.8 / len(rows)
            key.ax.bar(places - 0.4 + (rank + 0.5) * width, row, width, color=colour)
        key.add(f"PC{rank + 1} ({model.shares[rank]:.1%})", color=colour, marker="s")
    if not as_curves:
        name_ticks(key.ax, names)
    key.ax.axhline(0, color=INK, linewidth=0.5)
    key.ax.set(xlabel="Column", ylabel="Weight in the component")
    return key.draw()


def influence(
    pca: Any,
    X: Any,
    y: Any = None,
    *,
    ids: Any = None,
    coverage: float = 0.99,
    ax: Axes | None = None,
) -> Axes:
    """T-squared against the squared residual distance, with the limits for new rows."""
    model, key = _pca(pca), Key(axes_for(ax))
    found = diagnose(model, values_for(pca, X))
    class_dots(key, np.column_stack([found.t_squared, found.q]), y, ids)
    for draw, limit in zip((key.ax.axvline, key.ax.axhline), limits(model, coverage), strict=True):
        if np.isfinite(limit):
            draw(limit, **LIMIT_LINE)
    key.add(f"{coverage:.0%} limits", **LIMIT_LINE)
    key.ax.set(
        xlabel=f"T-squared, within the first {len(model.variances)} components",
        ylabel="Squared residual distance Q",
    )
    return key.draw()
