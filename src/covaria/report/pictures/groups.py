"""The pictures of a grouping: its discriminant axes, its hierarchy and its profiles."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from covaria.core.types import Floats, Integers
from covaria.core.wording import natural_order
from covaria.fitting.membership import SURE
from covaria.models.gaussian import Gaussian
from covaria.models.incomplete import Completer
from covaria.models.lda import LDAMethod
from covaria.models.mixture.points import SearchPoints
from covaria.models.pca.components import PCAMethod
from covaria.models.pipeline import Fitted
from covaria.report.document import Section, Table, Verdict, chance
from covaria.report.figures import Picture
from covaria.report.pictures.measurements import measured_pictures, score_pictures
from covaria.report.pictures.sample import sampled
from covaria.report.pictures.scene import Gallery, Scene
from covaria.report.pictures.verdicts import class_contributions, codes_of
from covaria.report.plots.cloud import UNBOUNDED, Cloud, scatter
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.style import INK, colour_of, dashes_of, marks_of
from covaria.report.summaries.group_summary import MEMBERSHIPS
from covaria.tables.batches import Batch

MOST_LEAVES, MOST_NAMED_LEAVES = 600, 50


def group_gallery(
    fitted: Fitted[Gaussian], judged: Callable[[], Iterable[tuple[Batch, pl.DataFrame]]], seed: int
) -> Gallery:
    """`judged` gives each batch as it was read, with its rows of the result."""

    def grouped(batch: Batch, frame: pl.DataFrame) -> tuple[Batch, Floats]:
        urgency = np.where(frame["group"].is_null(), frame["typicality"].fill_null(1), np.inf)
        return replace(batch, labels=frame["group"]), urgency

    sample, model = sampled(starmap(grouped, judged()), seed), fitted.model
    frames = (frame.filter(np.isin(batch.position, sample.positions)) for batch, frame in judged())
    rows = pl.concat(frames).to_dicts()
    values, codes = fitted.transformed(sample.measured), codes_of(model, sample.labels)
    axes: Any = PCAMethod(scale=True).fit_moments(model.moments.total())
    remark = " The columns are standardised."
    if len(model.classes) > 1:
        axes = LDAMethod().fit_moments(model.moments)
        remark = " The groups were found in these rows, which flatters them."
    scene = Scene(
        sample.ids,
        sample.labels,
        sample.columns,
        sample.measured,
        ["in no group" if label is None else f"in group {label}" for label in sample.labels],
        sample.urgency,
        verdict=lambda row: [_sentence(rows[row])],
        contributions=class_contributions(model, sample.labels, sample.measured, values, codes),
        noun="group",
        kind="rows in no group",
        remark=sample.remark,
    ).on_axes(fitted, axes)
    filled = scene.cloud.at(Completer(model.moments).completed(values))
    pictures = [*score_pictures(scene, axes, values, remark), _dendrogram(filled, seed)]
    if len(model.classes) > 1:
        caption = "Each group's mean in every column, on the scale of the model."
        pictures.append(Picture(caption, partial(_profiles, model), "profiles"))
    lines = [[name, *_cells(row)] for name, row in zip(scene.ids, rows, strict=True)]
    header = ["id", "answer", "group", "probability", "typicality"]
    table = Table(header, lines, sample.total - len(lines), "rows", "group")
    listed = Section("Samples", [table], leads=True)
    return Gallery([*pictures, *measured_pictures(scene)], scene, [listed])


def _cells(row: dict[str, Any]) -> list[object]:
    member, unsettled, stray = (Verdict(*each) for each in MEMBERSHIPS.items())
    answer = replace(stray, text="none of these")
    if (group := row["group"]) is not None:
        is_sure = row["probability"] >= SURE
        answer = (
            replace(member, text=group) if is_sure else replace(unsettled, text=f"probably {group}")
        )
    return [answer, group, chance(row["probability"]), chance(row["typicality"])]


def _sentence(row: dict[str, Any]) -> str:
    if row["typicality"] is None:
        return "It has no value to be judged by."
    against = row["group"] or row.get("given") or row["nearest"]
    proposal = f" The proposal is to {row['proposal']} it." if row.get("proposal") else ""
    return (
        f"For group {against}, its probability is {chance(row['probability'])} and its "
        f"typicality {chance(row['typicality'])}.{proposal}"
    )


def _groups_below(tree: Floats, codes: Integers) -> Integers:
    """For each leaf and then each join, the one group below it, or -1. Strays do not count."""
    mixed, below = -2, codes.clip(-1).tolist()
    for first, second in tree[:, :2].astype(np.intp).tolist():
        both = {below[first], below[second]} - {-1}
        below.append(mixed if len(both) > 1 else max(both, default=-1))
    return np.array(below).clip(-1)


def _dendrogram(cloud: Cloud, seed: int) -> Picture:
    leaves = cloud[np.sort(np.random.default_rng(seed).permutation(len(cloud))[:MOST_LEAVES])]
    trees = SearchPoints.of(leaves.values).hierarchies
    # Draw the second hierarchy only if elongated groups make it clearly the better one.
    mixed = [np.count_nonzero(_groups_below(tree, leaves.codes) < 0) for tree in trees]
    is_sphered = bool(2 * mixed[1] < mixed[0])
    how = "sphered by the differences between neighbours" if is_sphered else "standardised"
    some = f"{len(leaves):,} of " if len(leaves) < len(cloud) else ""
    caption = (
        f"Ward's hierarchy of {some}the rows, with the columns {how}. A branch has a group's "
        "colour where its rows are all in that group."
    )
    return Picture(caption, partial(_draw_tree, trees[is_sphered], leaves), "dendrogram")


def _draw_tree(tree: Floats, leaves: Cloud, ax: Axes) -> None:
    from scipy.cluster.hierarchy import leaves_list

    drawing, count, order = Drawing(ax), len(leaves), leaves_list(tree)
    places = np.append(order.argsort(), np.zeros(count - 1))
    heights, below = np.append(np.zeros(count), tree[:, 2]), _groups_below(tree, leaves.codes)
    for join, (first, second) in enumerate(tree[:, :2].astype(np.intp).tolist(), count):
        places[join] = (places[first] + places[second]) / 2
        corners = places[[first, first, second, second]], heights[[first, join, join, second]]
        ax.plot(*corners, color=INK if below[join] < 0 else colour_of(below[join]), linewidth=0.7)
    drawing.note("joins", places[count:], heights[count:])
    feet = np.column_stack([places[:count], np.full(count, -0.02 * heights.max())])
    scatter(drawing, leaves.at(feet), bounds=UNBOUNDED)
    ax.set_xticks([])
    if count <= MOST_NAMED_LEAVES and leaves.ids is not None:
        drawing.name_ticks([*leaves.ids[order]], MOST_NAMED_LEAVES)
    drawing.finish("Rows", "Ward's distance")


def _profiles(model: Gaussian, ax: Axes) -> None:
    drawing, moments = Drawing(ax), model.moments
    means = (moments.means - moments.mean) / np.where(moments.spreads, moments.spreads, 1)
    places, marks = drawing.across_columns(moments.names)
    for rank, code in enumerate(natural_order(model.classes)):
        style = marks | dashes_of(rank) | (marks_of(rank) if "marker" in marks else {})
        ax.plot(places, means[code], **style)
        drawing.key(model.classes[code], **style)
        drawing.note(model.classes[code], moments.names, means[code])
    drawing.finish("Column", "Group mean, in deviations of all rows")
