"""Every row of a result as a point to explore, with its place in its file."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from covaria.app.preview import Preview, places_in
from covaria.core.types import Floats
from covaria.lines import globe
from covaria.report.document import RowId, Section, Table
from covaria.report.figures import Picture
from covaria.report.pictures.measurements import best_pairs
from covaria.report.pictures.scene import Scene, medians
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.style import COLOURS, FAINT, GREY
from covaria.report.summaries.standards_summary import Alignment, Standards
from covaria.steps.spectrum import axis_of
from covaria.workflows.result import Result
from covaria.workflows.watcher import Reader

PAIRED = 4  # columns in the grid of pairs
SAMPLED = 5000  # rows that choose them


class Points:
    """A report's scene holds only a sample of a large table. These are all of its rows.

    `rows` has each one's id, place and line, its `given` class, its `group` in the result, and as
    `drawn` its place in the scene, if any.
    """

    def __init__(
        self, result: Result, previews: Mapping[str, Preview], table: Reader, unknowns: Reader
    ) -> None:
        self.result, study = result, result.study
        self.scene = scene = result.gallery.scene
        names = scene.ids if scene else ()
        self.axes: dict[str, Floats] = {}
        self.map: dict[str, Any] | None = None
        if study.kind.reads_points:
            self._read_points(result, *table())
        else:
            is_judged = study.takes("unknown") or any(name.is_unknown for name in names)
            self._read_batches([*table()], [*unknowns()] if is_judged else [])
        drawn = {(name.number, name.is_unknown): at for at, name in enumerate(names)}
        self.rows: pl.DataFrame = self.rows.with_columns(
            places_in(self.rows["place"], study),
            self.rows["group"].alias("given"),
            pl.Series("drawn", [*map(drawn.get, self.rows["number", "is_new"].rows())], pl.Int64),
        )
        self._previews = [previews[part] for part in ("table", "unknown") if part in previews]
        if study.kind.finds_classes:
            self.rows = self.rows.with_columns(result.rows["group"])
        elif study.takes("label") and study.label is None:
            given = {edit[:2]: edit.group for edit in study.edits_in_force}
            groups = [*map(given.get, self.rows["place", "line"].rows())]
            named = pl.Series(groups, dtype=pl.String)
            self.rows = self.rows.with_columns(group=named, given=named)
        if scene is not None and scene.project is not None:
            self.axes |= scene.project(self.measured)
        self.axes |= dict(zip(self.columns, self.measured.T, strict=True))

    def _read_batches(self, known: list[Any], new: list[Any]) -> None:
        rows = pl.concat(
            _rows(b.ids, None if is_new else b.labels, b.wheres, b.lines, b.position, is_new)
            for is_new, batches in ((False, known), (True, new))
            for b in batches
        )
        among_new = pl.col("is_new").cum_sum().cast(pl.Int64) - 1
        rows = rows.with_columns(number=pl.when("is_new").then(among_new).otherwise("number"))
        # A row without a label is read both with its table and as an unknown.
        once = rows.select(pl.struct("place", "line").is_last_distinct()).to_series().to_numpy()
        self.rows, self.columns = rows.filter(once), [*known[0].features]
        self.measured = np.concatenate([batch.values for batch in (*known, *new)])[once]

    def _read_points(self, result: Result, points: Any) -> None:
        """All tracks lie in one plane, so that they keep their places on the map."""
        found, is_placed = result.rows, np.isfinite(points.values).all(axis=1)
        lines = found.select(pl.when("inlier").then(pl.format("line {}", "line"))).to_series()
        places, numbers = points.places
        rows = _rows(points.ids, lines, places, numbers, np.arange(len(found)), False)
        self.rows, self.columns = rows.filter(is_placed), [*points.names]
        self.measured = plane = points.values[is_placed]
        names = self.columns[:2]
        if points.on_globe:
            middle = globe.middles(plane, np.zeros(len(plane), int))
            plane = globe.to_plane(plane, np.broadcast_to(middle, plane.shape))
            names = ["East (m)", "North (m)"]
        self.map = {"axes": names, "isPicture": points.image is not None}
        self.axes = dict(zip(names, plane.T, strict=False))
        self.axes |= {name: found[name].to_numpy()[is_placed] for name in ("along", "across")}

    @property
    def is_spectrum(self) -> bool:
        return axis_of(tuple(self.columns)) is not None

    @property
    def corrections(self) -> tuple[str, str]:
        """What has changed the values of the references, and of the unknowns."""
        kinds = {*map(type, self.result.records)}
        runs, standards = (
            ["the controls"] * (Alignment in kinds),
            ["the standards"] * (Standards in kinds),
        )
        return " and ".join(runs), " and ".join(runs + standards)

    @property
    def written(self) -> list[str]:
        """The columns of the files, but for the points of a spectrum."""
        names = dict.fromkeys(name for each in self._previews for name in each.cells.columns)
        left_out = {*self.columns} if self.is_spectrum else set()
        return [name for name in names if name not in left_out]

    def cells(self, column: str) -> pl.Series:
        """A column as the files have it."""
        keys = ["place", "line"]
        found = [
            p.rows.with_columns(cell=p.cells[column]) for p in self._previews if column in p.cells
        ]
        if not found:
            return pl.repeat(None, len(self.rows), dtype=pl.String, eager=True)
        cells = pl.concat(found).unique(keys)
        return self.rows[keys].join(cells, keys, "left", maintain_order="left")["cell"]

    @cached_property
    def answers(self) -> pl.DataFrame:
        """The result's columns, if it has a row for each point or for each unknown."""
        if "id" in next(iter(self.result.frames()), pl.DataFrame()):
            found = self.result.rows
            for is_told in (self.rows["is_new"], self.rows["line"].is_not_null()):
                if len(found) and self.rows["id"].filter(is_told).equals(found["id"].cast(str)):
                    at = pl.select(pl.when(is_told).then(is_told.cum_sum().cast(int) - 1))
                    found = found.drop("id", *self.columns, strict=False)
                    return found.select(pl.all().gather(at.to_series()))
        return pl.DataFrame()

    @cached_property
    def compared(self) -> pl.Series | None:
        """For a job that compares items: each one's name, and null for the background."""
        study = self.result.study
        if not study.takes("items"):
            return None
        items = (
            self.rows["given"].fill_null(self.cells(study.label or "")).fill_null(self.rows["id"])
        )
        names = items + (" / " + self.cells(study.settings.get("fragments", ""))).fill_null("")
        is_compared = self.rows["is_new"] | items.is_in([*study.settings.get("items", ())])
        return names.set(~is_compared, None)

    @cached_property
    def sample(self) -> Scene:
        """The report's scene or, where it draws no rows, one of the values alone."""
        step = 1 + len(self.rows) // SAMPLED
        return self.scene or self._plain(range(0, len(self.rows), step))

    @cached_property
    def loadings(self) -> dict[str, Floats]:
        """For each axis that a model made, its correlation with each column."""
        scene = self.sample
        values = np.log(scene.measured, out=scene.measured.copy(), where=scene.logarithmic)
        columns, made = _standardised(values), (n for n in scene.features if n not in self.columns)
        return {name: _standardised(scene.features[name]) @ columns for name in made}

    @property
    def deciding(self) -> list[str]:
        """The answer's deciding columns, then those that part the classes or carry the axes."""
        scene, names = self.sample, [*self.result.summary.get("deciding_columns", ())]
        if len(scene.columns) > 1 and 1 < len(scene.cloud.classes) < len(scene.ids):
            names += [name for pair in best_pairs(scene)[:2] for name in pair]
        lengths = sum(
            (each**2 for each in [*self.loadings.values()][:2]), np.zeros(len(scene.columns))
        )
        names += [scene.columns[at] for at in np.argsort(-lengths, kind="stable")]
        return [name for name in dict.fromkeys(names) if name in self.axes][:PAIRED]

    def _plain(self, rows: range) -> Scene:
        found = self.rows[rows]
        ids, labels = [*map(RowId, found["id"], rows)], found["group"]
        roles, urgency = labels.fill_null("no class").to_list(), np.full(len(rows), np.inf)
        return Scene(ids, labels.to_numpy(), self.columns, self.measured[rows], roles, urgency)

    def explained(self, row: int) -> tuple[Scene, RowId]:
        """A scene that holds the row. Outside the report's sample, it has only the row's values."""
        found = self.rows.row(row, named=True)
        if self.scene is not None and found["drawn"] is not None:
            return self.scene, self.scene.ids[found["drawn"]]
        scene = self._plain(range(row, row + 1))
        return scene, scene.ids[0]

    def section(self, row: int) -> Section:
        scene, name = self.explained(row)
        place, line, is_new = self.rows["place", "line", "is_new"].row(row)
        section, source = scene.explain(name), f"Read from {place}, line {line}."
        if correction := self.corrections[is_new]:
            *words, values = section.parts
            assert isinstance(values, Table)
            header = ["corrected" if each == "measured" else each for each in values.header]
            section = replace(section, parts=[*words, replace(values, header=header)])
            source += f" Its values are corrected by {correction}."
        return replace(section, parts=[*section.parts, source], leads=True)

    def pictures(self, row: int) -> list[Picture]:
        """A spectrum against its class, and the report's picture of why the row fits or not."""
        scene, name = self.explained(row)
        label, groups = self.rows["group"][row], self.rows["group"]
        if label is None and "nearest" in self.answers:
            label = self.answers["nearest"][row]
        members = self.measured[groups.eq_missing(label).to_numpy()]
        if label is None or not len(members):
            label, members = "all samples", self.measured

        def spectrum(ax: Axes) -> None:
            drawing = Drawing(ax)
            places, band = (
                drawing.curve_places(self.columns),
                np.nanquantile(members, [0.05, 0.95], 0),
            )
            ax.fill_between(places, *band, color=FAINT, alpha=0.5, linewidth=0)
            for text, values, colour in (
                (label, medians(members), GREY),
                (name, self.measured[row], COLOURS[5]),
            ):
                ax.plot(places, values, color=colour, linewidth=1)
                drawing.key(text, color=colour, linestyle="-")
            drawing.finish("Position in the spectrum", "Value")

        caption = f"{name} against the median and the middle 90% of {label}."
        curves = Picture(caption, spectrum) if self.is_spectrum else None
        return [*filter(None, [curves, scene.profile(name)])]


def _standardised(values: Floats) -> Floats:
    """With gaps at the mean, and each column of length 1."""
    centred = np.ma.masked_invalid(values)
    centred = centred - centred.mean(axis=0)
    return np.asarray((centred / np.ma.sqrt((centred**2).sum(axis=0))).filled(0))


def _rows(ids: Any, groups: Any, places: Any, lines: Any, numbers: Any, new: bool) -> pl.DataFrame:
    rows = pl.DataFrame({"id": ids, "place": [*places], "line": lines, "number": numbers})
    rows = rows.with_columns(group=groups, is_new=new)
    return rows.cast({"id": pl.String, "group": pl.String})
