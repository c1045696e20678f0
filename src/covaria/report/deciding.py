"""The words and data on which columns decide."""

from typing import Any

import numpy as np

from covaria.core.wording import Option, in_words
from covaria.fitting.importance import GiveAway, deciding_columns
from covaria.models.classifier import Classifier

MOST_COLUMNS, LEAST_SHARE = 5, 0.02


def _leading(model: Classifier) -> dict[str, float]:
    shares = deciding_columns(model)
    order = np.argsort(-shares, kind="stable")[:MOST_COLUMNS]
    return {model.moments.names[at]: float(shares[at]) for at in order if shares[at] >= LEAST_SHARE}


def deciding_sentence(model: Classifier) -> str:
    if not (leading := _leading(model)):
        return "No single column decides: any one could be dropped at little loss."
    return (
        "The columns that decide most are "
        f"{in_words(f'{name} ({share:.0%})' for name, share in leading.items())}. That is how much "
        "of the separation between neighbouring classes would be lost without each."
    )


def give_away_sentences(found: GiveAway | None) -> list[str]:
    if found is None:
        return []
    column, tally = found.column, found.validation.tally
    return [
        f"That accuracy rests on {column}: without it, the nearest class is right for "
        f"{tally.accuracy:.1%}, and guessing for {tally.chance:.1%}. If {column} is not measured "
        f"on the sample itself, leave it out with {Option('ignore', column)}."
    ]


def deciding_json(model: Classifier, found: GiveAway | None) -> dict[str, Any]:
    return {
        "deciding_columns": _leading(model),
        "accuracy_without": {found.column: found.validation.tally.accuracy} if found else {},
    }
