"""Every row of a result as a point to explore, with its place in its file."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from covaria.app.preview import places_in
from covaria.core.types import Floats
from covaria.lines import globe
from covaria.report.document import RowId, Section
from covaria.report.pictures.scene import Scene
from covaria.workflows.result import Result
from covaria.workflows.watcher import Reader


class Points:
    """A report's scene holds only a sample of a large table. These are all of its rows.

    `rows` has each one's id, group, place and line, and as `drawn` its place in the scene, if any.
    """

    def __init__(self, result: Result, table: Reader, unknowns: Reader) -> None:
        study = result.study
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
            pl.Series("drawn", [*map(drawn.get, self.rows["number", "is_new"].rows())], pl.Int64),
        )
        if study.kind.finds_classes and study.label is None:
            self.rows = self.rows.with_columns(result.rows["group"])
        elif study.takes("label") and study.label is None:
            given = {edit[:2]: edit.group for edit in study.edits_in_force}
            groups = [*map(given.get, self.rows["place", "line"].rows())]
            self.rows = self.rows.with_columns(group=pl.Series(groups, dtype=pl.String))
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

    def explained(self, row: int) -> tuple[Scene, RowId]:
        """A scene that holds the row. Outside the report's sample, it has only the row's values."""
        found = self.rows.row(row, named=True)
        if self.scene is not None and found["drawn"] is not None:
            return self.scene, self.scene.ids[found["drawn"]]
        name, role = RowId(found["id"], row), found["group"] or "no class"
        values, urgency = self.measured[row : row + 1], np.array([np.inf])
        return Scene([name], np.array([None]), self.columns, values, [role], urgency), name

    def section(self, row: int) -> Section:
        scene, name = self.explained(row)
        place, line = self.rows["place", "line"].row(row)
        section = scene.explain(name)
        return replace(section, parts=[*section.parts, f"Read from {place}, line {line}."])


def _rows(ids: Any, groups: Any, places: Any, lines: Any, numbers: Any, new: bool) -> pl.DataFrame:
    rows = pl.DataFrame({"id": ids, "place": [*places], "line": lines, "number": numbers})
    rows = rows.with_columns(group=groups, is_new=new)
    return rows.cast({"id": pl.String, "group": pl.String})
