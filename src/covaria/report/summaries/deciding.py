"""Report which columns matter most to the classification."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from covaria.core.types import Floats
from covaria.core.wording import Option, in_words
from covaria.fitting.importance import (
    Leakage,
    deciding_columns,
    permutation_importance,
    vip_scores,
)
from covaria.models.classifier import Classifier
from covaria.models.lda import LinearModel
from covaria.models.projected import ProjectedModel
from covaria.report.document import Finding, Level, Reportable, Section
from covaria.steps.projections import PLS
from covaria.steps.spectrum import Band, axis_of, bands

MOST_COLUMNS, LEAST_SHARE = 5, 0.02
# Shuffling takes a pass for each column, and needs some rows to shuffle.
MOST_SHUFFLED_COLUMNS, LEAST_ROWS = 100, 10


class Deciding(NamedTuple):
    """How much each of a model's columns matters to it."""

    model: Classifier
    weights: Floats
    measure: Literal["vip", "margin", "separation"]

    @staticmethod
    def of(model: Classifier, values: Floats | None = None) -> "Deciding | None":
        """A non-linear model gets permutation importance on `values`, unless it is wide."""
        if len(model.classes) < 2:
            return None
        if isinstance(model, ProjectedModel) and isinstance(model.method.step, PLS):
            return Deciding(model, vip_scores(model)[0] ** 2, "vip")
        is_wide = (
            model.moments.width > MOST_SHUFFLED_COLUMNS
            or axis_of(model.moments.features) is not None
        )
        if isinstance(model, LinearModel) or is_wide:
            return Deciding(model, deciding_columns(model), "separation")
        if values is None or len(values) < LEAST_ROWS:
            return None
        return Deciding(model, permutation_importance(model, values), "margin")

    @property
    def bands(self) -> list[Band] | None:
        """None unless the columns are a spectrum."""
        axis = axis_of(self.model.moments.features)
        return None if axis is None else bands(axis, self.weights, MOST_COLUMNS)

    @property
    def leading(self) -> dict[str, float]:
        values = np.sqrt(self.weights) if self.measure == "vip" else self.weights
        order, names = np.argsort(-values, kind="stable")[:MOST_COLUMNS], self.model.moments.names
        return {names[at]: float(values[at]) for at in order if values[at] >= LEAST_SHARE}

    def sentences(self) -> str:
        form = ".2f" if self.measure == "vip" else ".0%"
        named = in_words(f"{name} ({value:{form}})" for name, value in self.leading.items())
        ranges = in_words(
            f"{low:.5g} to {high:.5g} ({of:.0%})" for low, high, of in self.bands or ()
        )
        if self.measure == "vip":
            more = f" The bands that decide most are {ranges}." if ranges else ""
            return f"The highest VIP scores are those of {named}. The average is 1.{more}"
        separation = "the linear separation between neighbouring classes"
        if self.bands is not None:
            if not ranges:
                return "No band decides: the differences are spread along the whole spectrum."
            return f"The bands that decide most are {ranges}. Those are shares of {separation}."
        if not named:
            return "No single measurement decides: any one could be dropped at little loss."
        loss = f"{separation} that would be lost without it"
        if self.measure == "margin":
            loss = "the likeliest class's lead that the model loses if that measurement is shuffled"
        return f"The measurements that decide most are {named}. Each figure is the share of {loss}."

    def summary(self) -> dict[str, Any]:
        names, is_vip = self.model.moments.names, self.measure == "vip"
        return {
            "deciding_columns": self.leading if self.bands is None else {},
            "deciding_bands": [band._asdict() for band in self.bands or ()],
            **({"vip": dict(zip(names, np.sqrt(self.weights), strict=True))} if is_vip else {}),
        }


@dataclass(frozen=True, eq=False)
class RestsOnColumns(Reportable):
    """A few columns carry the accuracy, and may leak the class."""

    found: Leakage

    def sections(self) -> list[Section]:
        columns, tally = self.found.columns + self.found.derived, self.found.validation.tally
        text = (
            f"Much of the accuracy rests on {in_words(columns)}: it is {tally.accuracy:.1%} "
            f"without, and {tally.chance:.1%} by guessing."
        )
        if not self.found.is_doubtful:
            return [Section("Model", [text])]
        text += f" If not measured on the sample itself, add {Option('ignore', ','.join(columns))}."
        return [Section("Model", [Finding(text, Level.SERIOUS)])]

    def summary(self) -> dict[str, Any]:
        accuracy = self.found.validation.tally.accuracy
        return {"accuracy_without": {",".join(self.found.columns): accuracy}}
