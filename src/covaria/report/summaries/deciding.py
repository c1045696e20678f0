"""The words and data on which columns decide."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.wording import Option, in_words
from covaria.fitting.importance import GiveAway, deciding_columns
from covaria.models.classifier import Classifier
from covaria.report.document import Finding, Level, Reportable, Section
from covaria.steps.spectrum import Band, axis_of, bands

MOST_COLUMNS, LEAST_SHARE = 5, 0.02


def _leading(model: Classifier) -> dict[str, float]:
    shares = deciding_columns(model)
    order = np.argsort(-shares, kind="stable")[:MOST_COLUMNS]
    return {model.moments.names[at]: float(shares[at]) for at in order if shares[at] >= LEAST_SHARE}


def _bands(model: Classifier) -> list[Band] | None:
    """None unless the columns are a spectrum."""
    axis = axis_of(model.moments.features)
    return None if axis is None else bands(axis, deciding_columns(model), MOST_COLUMNS)


def deciding_sentence(model: Classifier) -> str:
    if (found := _bands(model)) is not None:
        if not found:
            return "No band decides: the differences are spread along the whole spectrum."
        listed = in_words(f"{low:.5g} to {high:.5g} ({share:.0%})" for low, high, share in found)
        return f"The bands that decide most, with their shares of the separation, are {listed}."
    if not (leading := _leading(model)):
        return "No single column decides: any one could be dropped at little loss."
    return (
        "The columns that decide most are "
        f"{in_words(f'{name} ({share:.0%})' for name, share in leading.items())}. That is how much "
        "of the separation between neighbouring classes would be lost without each."
    )


def deciding_json(model: Classifier) -> dict[str, Any]:
    spectral = _bands(model)
    return {
        "deciding_columns": _leading(model) if spectral is None else {},
        "deciding_bands": [band._asdict() for band in spectral or ()],
        "accuracy_without": {},
    }


@dataclass(frozen=True, eq=False)
class RestsOnColumns(Reportable):
    """A few columns carry the accuracy, and may give the class away."""

    found: GiveAway
    is_doubtful: bool  # whether a name or the values suggest that one is no measurement

    def sections(self) -> list[Section]:
        columns, tally = self.found.columns + self.found.derived, self.found.validation.tally
        text = (
            f"Much of the accuracy rests on {in_words(columns)}: it is {tally.accuracy:.1%} "
            f"without, and {tally.chance:.1%} by guessing."
        )
        if not self.is_doubtful:
            return [Section("Model", [text])]
        text += f" If not measured on the sample itself, add {Option('ignore', ','.join(columns))}."
        return [Section("Model", [Finding(text, Level.SERIOUS)])]

    def summary(self) -> dict[str, Any]:
        accuracy = self.found.validation.tally.accuracy
        return {"accuracy_without": {",".join(self.found.columns): accuracy}}
