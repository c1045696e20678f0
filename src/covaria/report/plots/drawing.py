"""A plot in progress, with its legend, its labels, and the data behind its marks."""

from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, ScaledTranslation

from covaria.core.types import Floats
from covaria.report.plots.style import INK, plain
from covaria.steps.spectrum import positions_of

MOST_NAMED_ROWS, MOST_TICKS, MOST_LINES_BESIDE = 6, 40, 24
PAD_INCHES, MARK_PIXELS = 0.06, 4


class Plate(Figure):
    """A figure of the report. It grows to hold long names, and keeps the record of its plot."""

    drawing: "Drawing"
    named: Sequence[Any] = ()  # rows to label where there is room, the most important first

    def draw_without_rendering(self) -> None:
        """textalloc calls this to settle the layout, which `Drawing.finish` has done already."""


class Drawing:
    """Collects what the legend and the caption must explain, until `finish` lays it out."""

    def __init__(self, ax: Axes | None) -> None:
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
        self.ax = ax
        self.legend: dict[tuple[str, str], Line2D] = {}
        self.meanings: list[str] = []  # of the marks, as a caption's sentences
        self.numbers: list[dict[str, Any]] = []  # parts of the figure's table, as columns
        self.points: dict[Any, Floats] = {}  # where each row is drawn, by its id
        self.curves: dict[Any, tuple[Floats, Floats]] = {}  # likewise, with its x and y
        self.labels: list[tuple[Any, Floats]] = []  # to write, with their points
        self.obstacles: list[Floats] = []  # lines that no label may lie on
        self.named_count = 0  # of the rows whose ids found room
        self.extra_height = 0.0  # inches that long names need

    def key(self, text: object, meaning: str = "", **style: Any) -> None:
        """Put a mark in the legend, once, and its `meaning` in the caption."""
        defaults: dict[str, Any] = {"linestyle": "none", "markersize": 5}
        self.legend[str(text), str(style)] = Line2D([], [], **defaults | style)
        if meaning:
            self.meanings.append(meaning)

    def note(self, series: object, x: Any, y: Any, ids: Any = None) -> None:
        """Record a series for the figure's CSV file."""
        names = [None] * len(x) if ids is None else [*map(str, ids)]
        self.numbers.append({"series": [str(series)] * len(x), "id": names, "x": x, "y": y})

    def name_ticks(self, names: Sequence[Any], most: int = MOST_TICKS) -> Floats:
        """Label the x positions 0, 1, 2... (only some, if there are many), and return them."""
        places = range(0, len(names), -(-len(names) // most))
        texts = [plain(names[place], 40) for place in places]
        longest = min(40, max(map(len, texts)))
        is_crowded = len(texts) * (longest + 1) > 55
        self.ax.set_xticks(places, texts, rotation=90 if is_crowded else 0, fontsize="small")
        if is_crowded:
            self.extra_height += 0.07 * max(0, longest - 10)
        return np.arange(len(names), dtype=float)

    def curve_places(self, names: Sequence[str]) -> Floats:
        """The x positions of a spectrum's columns: their names, if those are ordered numbers."""
        places = positions_of(tuple(names))
        if places is not None and abs(np.sign(np.diff(places)).sum()) == len(places) - 1:
            return places
        return self.name_ticks(names, most=8)

    def across_columns(self, names: Sequence[str]) -> tuple[Floats, dict[str, Any]]:
        """Put the columns on the x axis. Returns their positions, and a style for their values."""
        self.ax.axhline(0, color=INK, linewidth=0.5)
        if len(names) > MOST_TICKS:
            return self.curve_places(names), {"linestyle": "-", "linewidth": 1}
        return self.name_ticks(names), {"marker": "o", "linestyle": "none", "markersize": 5}

    def finish(self, xlabel: str = "", ylabel: str = "") -> Axes:
        self.ax.set(xlabel=plain(xlabel), ylabel=plain(ylabel, 45))
        figure, named, is_beneath = self.ax.figure, [], bool(self.legend) and self._draw_legend()
        if isinstance(figure, Plate):
            figure.drawing = self
            figure.set_figheight(figure.get_figheight() + self.extra_height)
            self._lay_out(figure, is_beneath)
            named = [(row, self.points[row]) for row in figure.named if row in self.points]
        if labels := [*self.labels, *named[:MOST_NAMED_ROWS]]:
            self._write(labels)
        return self.ax

    def _lay_out(self, figure: Plate, is_beneath: bool) -> None:
        """Lay out once, not at each draw, since measuring text costs as much as drawing it."""
        foot = 0.0
        if is_beneath and (legend := self.ax.get_legend()):
            legend.set(loc="lower left", in_layout=False)
            legend.set_bbox_to_anchor((0.005, 0.005), figure.transFigure)
            foot = legend.get_window_extent().y1 / figure.bbox.height
        # Matplotlib's tight layout does the same, but measures everything twice.
        boxes = [ax.get_tightbbox(for_layout_only=True) for ax in figure.axes]
        used = Bbox.union([*filter(None, boxes)]).padded(PAD_INCHES * figure.dpi)
        (x0, y0), (x1, y1) = figure.transFigure.inverted().transform(used.get_points())
        now = figure.subplotpars
        left, right = now.left - x0, now.right + 1 - x1
        bottom, top = now.bottom - y0 + foot, now.top + 1 - y1
        if left < right and bottom < top:
            figure.subplots_adjust(left, bottom, right, top)

    def _draw_legend(self) -> bool:
        """Draw the legend beside the plot or, if it is long, beneath. Returns true for beneath."""
        texts = [plain(text, 22) for text, _ in self.legend]
        lines = _line_count(texts)
        place: dict[str, Any] = {"bbox_to_anchor": (1.01, 1)}
        if lines > MOST_LINES_BESIDE:
            texts = [plain(text, 52) for text, _ in self.legend]
            columns = int(np.clip(112 // (min(52, max(map(len, texts))) + 4), 1, 6))
            below = ScaledTranslation(-0.3, -0.55, self.ax.figure.dpi_scale_trans)
            anchor = {"bbox_to_anchor": (0, 0), "bbox_transform": self.ax.transAxes + below}
            place = {**anchor, "ncols": columns, "columnspacing": 0.8}
            self.extra_height += 0.14 * -(-_line_count(texts) // columns)
        legend = self.ax.legend(
            self.legend.values(),
            ["-"] * len(texts),
            loc="upper left",
            frameon=False,
            fontsize=8.5 if lines <= 18 else 7.5,
            labelspacing=0.5 if len(texts) <= 16 else 0.25,
            handletextpad=0.4,
            borderaxespad=0,
            **place,
        )
        # Set afterwards, since some versions drop a label that starts with an underscore.
        for artist, text in zip(legend.get_texts(), texts, strict=True):
            artist.set_text(text)
        return lines > MOST_LINES_BESIDE

    def _write(self, labels: Sequence[tuple[Any, Floats]]) -> None:
        """A label that would cover a point, another label or a leader line is left out."""
        from textalloc import allocate

        points = np.array([point for _, point in labels])
        marks = np.vstack([points, *(each.get_offsets() for each in self.ax.collections)])
        # textalloc takes each point in turn, so of those within a few pixels it is given one.
        cells = np.floor(self.ax.transData.transform(marks) / MARK_PIXELS)
        marks = marks[np.unique(cells @ [1, 1j], return_index=True)[1]]
        # It prints a line when no label finds room.
        with redirect_stdout(None):
            *_, texts, leaders = allocate(
                self.ax,
                *points.T,
                [plain(name, 32) for name, _ in labels],
                x_scatter=marks[:, 0],
                y_scatter=marks[:, 1],
                x_lines=[line[:, 0] for line in self.obstacles] or None,
                y_lines=[line[:, 1] for line in self.obstacles] or None,
                textsize=8,
                textcolor=INK,
                linecolor=INK,
                linewidth=0.4,
                margin=0.011,
                min_distance=0.018,
                max_distance=0.2,
                nbr_candidates=400,
                draw_all=False,
                plot_kwargs={"scalex": False, "scaley": False},
                avoid_label_lines_overlap=True,
                avoid_crossing_label_lines=True,
            )
        for at, pair in enumerate(zip(texts, leaders, strict=True)):
            # The page uses this id to hide the rows' names.
            kind = "name" if at < len(self.labels) else "row-name"
            for artist in filter(None, pair):
                artist.set(in_layout=False, gid=f"{kind}-{at}-{type(artist).__name__}")
        self.named_count = sum(text is not None for text in texts[len(self.labels) :])


def _line_count(texts: Sequence[str]) -> int:
    return sum(text.count("\n") + 1 for text in texts)
