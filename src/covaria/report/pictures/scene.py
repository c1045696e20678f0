"""What a result can show: its pictures, the rows in them, and each row's explanation."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from covaria.core.errors import InputError, listing
from covaria.core.types import Flags, Floats, Labels
from covaria.core.wording import Option, natural_order
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pipeline import Fitted
from covaria.report.document import RowId, Section, Shown, Table, number
from covaria.report.figures import Picture
from covaria.report.plots.cloud import MISFIT, UNKNOWN, Cloud, scatter
from covaria.report.plots.drawing import Drawing
from covaria.report.plots.scores import scores_of, use_logarithms
from covaria.tables.names import match

MOST_EXPLAINED, MOST_PLOTTED, MOST_FEATURES = 120, 6, 10
# A column whose values span this factor is drawn on a logarithmic axis.
WIDE_RANGE = 12


@dataclass(frozen=True, eq=False)
class Contributions:
    """Each model column's part in each row's distance. A transform may have changed the columns."""

    columns: Sequence[str]
    deviations: Floats
    parts: Floats  # of the row's squared distance
    usual: Mapping[str, Floats]  # by heading, the typical values to compare the measured ones with


@dataclass(frozen=True, eq=False)
class Scene:
    """The rows that are drawn. Each list and array has an entry for each of them."""

    ids: Sequence[RowId]
    labels: Labels  # None for a row without a class
    columns: Sequence[str]
    measured: Floats
    roles: Sequence[str]  # in a few words, such as "reference of A"
    urgency: Floats  # finite for a misfit, and least for the worst
    features: Mapping[str, Floats] = field(default_factory=dict)
    verdict: Callable[[int], Sequence[str | Table]] = lambda row: ()
    contributions: Contributions | None = None
    draw_profile: Callable[[int], Picture | None] = lambda row: None
    matches: Labels | None = None  # the class that each unknown matches, or None
    noun: str = ""  # "class" or "group", where a row without a label can fit none
    kind: str = "outliers"  # what the misfits are, unless they are unknowns
    remark: str = ""  # for captions: which rows are not drawn
    # Gives the `features` of any rows, from their measured values.
    project: Callable[[Floats], Mapping[str, Floats]] | None = None
    # Of the columns. The result fills them in before anything is drawn.
    units: dict[str, str | None] = field(default_factory=dict)

    @cached_property
    def _rows(self) -> dict[RowId, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.columns)}

    @property
    def misfit(self) -> Flags:
        return np.isfinite(self.urgency)

    @cached_property
    def cloud(self) -> Cloud:
        """The rows as measured. One without a label is an unknown, if others have one."""
        classes = [*{*self.labels} - {None}]
        classes = [classes[at] for at in natural_order(classes)]
        ranks = {label: rank for rank, label in enumerate(classes)}
        codes = np.array([ranks.get(label, UNKNOWN) for label in self.labels], int)
        if self.noun:
            codes[(codes == UNKNOWN) & self.misfit] = MISFIT
        elif not classes:
            codes[:] = 0
        cloud = Cloud(self.measured, codes, classes, np.array(self.ids), self.noun or "class")
        if self.matches is None or not classes:
            return cloud
        return replace(cloud, matches=np.array([ranks.get(each, -1) for each in self.matches], int))

    def on_axes(
        self, fitted: Fitted[Any], axes: Any, rescale: Callable[[Floats], Floats] = np.asarray
    ) -> Self:
        """With the scores on these `axes` as features, and the columns that a transform added."""
        prefix = "PC" if isinstance(axes, PrincipalComponents) else "LD"

        def project(measured: Floats) -> dict[str, Floats]:
            values, given = fitted.transformed(measured), {*(fitted.features or ())}
            leading = scores_of(axes, rescale(values)).T[:MOST_FEATURES]
            columns = zip(fitted.model.moments.names, values.T, strict=True)
            added = {name: column for name, column in columns if given and name not in given}
            return {f"{prefix}{at}": scores for at, scores in enumerate(leading, 1)} | added

        return replace(self, features=project(self.measured), project=project)

    def worst_first(self) -> list[RowId]:
        """The rows that are misfits."""
        order = np.argsort(self.urgency, kind="stable")[: self.misfit.sum()]
        return [self.ids[row] for row in order]

    def picture(self, name: str, caption: str, draw: Callable[..., Any]) -> Picture:
        """A picture that labels the worst misfits; only the unknowns, if any is a misfit."""
        misfits = self.worst_first()
        unknowns = [name for name in misfits if name.is_unknown]
        kind = "unknowns that fit no class" if unknowns else self.kind
        return Picture(caption + self.remark, draw, name, unknowns or misfits, kind)

    def with_unit(self, name: str) -> str:
        unit = self.units.get(name)
        return f"{name} ({unit})" if unit and unit not in re.split(r"[\s_()\[\]]", name) else name

    def axis(self, name: str) -> Floats:
        return self.measured[:, self._places[name]] if name in self._places else self.features[name]

    def plane(self, x: str, y: str) -> Cloud:
        return self.cloud.at(np.column_stack([self.axis(x), self.axis(y)]))

    @cached_property
    def logarithmic(self) -> Flags:
        """The columns that are drawn on a logarithmic axis."""
        ordered, counts = np.sort(self.measured, axis=0), np.isfinite(self.measured).sum(axis=0)
        low, high = np.take_along_axis(ordered, np.outer([0.05, 0.95], counts).astype(int), axis=0)
        return np.asarray((ordered[0] > 0) & (high >= WIDE_RANGE * low))

    def is_logarithmic(self, name: str) -> bool:
        return name in self._places and bool(self.logarithmic[self._places[name]])

    def pair(self, x: str, y: str, why: str = "", among: Flags | None = None) -> Picture:
        """Two columns or features against each other; as a close-up, `among` some rows."""
        cloud, name = self.plane(x, y), f"{x} {y}"
        if among is not None:
            cloud, name = cloud[among], f"{name} close-up"

        def draw(ax: Axes) -> None:
            drawing = Drawing(ax)
            use_logarithms(ax, cloud, (self.is_logarithmic(x), self.is_logarithmic(y)))
            scatter(drawing, cloud, 0.95)
            drawing.finish(self.with_unit(x), self.with_unit(y))

        return self.picture(name, f"{y} against {x}{why}.", draw)

    def pairs(self, wanted: Sequence[str]) -> Iterator[Picture]:
        """Each of these columns or features against each later one."""
        option, axes = Option("plot"), [*dict.fromkeys([*self.features, *self.columns])]
        if not 2 <= len(wanted) <= MOST_PLOTTED:
            raise InputError(
                f"{option} takes 2 to {MOST_PLOTTED} columns, such as {','.join(axes[-2:])}, "
                f"not {len(wanted)}."
            )
        # A ratio is asked for as Rb:Sr, and named Rb/Sr.
        wanted = [name if name in self._places else name.replace(":", "/") for name in wanted]
        found = match(wanted, axes)
        if missing := [name for name in wanted if name not in found]:
            raise InputError(f"{option} cannot draw {listing(missing)}, only {listing(axes, 50)}.")
        return (self.pair(found[x], found[y]) for x, y in combinations(wanted, 2))

    def profile(self, name: RowId) -> Picture | None:
        return self.draw_profile(self._rows[name])

    def explain(self, name: RowId, most: int = MOST_EXPLAINED) -> Section:
        """A row's verdict and up to `most` of its values, the largest contributions first."""
        row = self._rows[name]
        return Section(f"{name}: {self.roles[row]}", [*self.verdict(row), self._values(row, most)])

    @cached_property
    def _listed(self) -> list[str]:
        """The model's columns, and then the other measured ones."""
        used = () if self.contributions is None else self.contributions.columns
        return [*dict.fromkeys([*used, *self.columns])]

    def _values(self, row: int, most: int) -> Table:
        found, order = self.contributions, [*range(min(most, len(self._listed)))]
        if found is not None:
            shares = found.parts[row].clip(0)
            shares = shares / (shares.sum() or np.nan)
            order[: len(shares)] = np.argsort(-shares, kind="stable")[:most].tolist()
        names = [self._listed[at] for at in order]
        places = [self._places.get(name, len(self.columns)) for name in names]
        measured = _cells(self.measured[row], places, "{:.10g}".format)
        columns = {"column": names, "measured": measured}
        if found is not None:
            for heading, usual in found.usual.items():
                columns[heading] = _cells(usual[row], places, _usual_number)
            columns["deviations"] = _cells(found.deviations[row], order, "{:+z.1f}".format)
            columns["share"] = _cells(shares, order, "{:.0%}".format)
        return Table.of(columns, len(self._listed) - len(order))


# Each class's usual values recur in all of its rows.
_usual_number = lru_cache(4096)(number)


def _cells(values: Floats, places: list[int], form: Callable[[float], str]) -> list[Any]:
    """A place beyond the values gets an empty cell."""
    picked = [values.item(at) if at < len(values) else math.nan for at in places]
    return [Shown(value, form(value) if math.isfinite(value) else "") for value in picked]


@dataclass(frozen=True, eq=False)
class Gallery:
    pictures: Sequence[Picture]
    scene: Scene | None = None
    sections: Sequence[Section] = ()  # for the page alone: too long or costly for a terminal
    # The panels for table lines that are not rows of the scene, by name.
    accounts: Mapping[str, Section] = field(default_factory=dict)


def medians(values: Floats) -> Floats:
    """Of each column, over the rows that have it."""
    return np.nanmedian(np.where(np.isnan(values).all(axis=0), np.inf, values), axis=0)
