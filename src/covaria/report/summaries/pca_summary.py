"""The summary of a principal component analysis."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.core.types import Floats
from covaria.core.wording import Option, count_of, in_words
from covaria.models.pca.components import PrincipalComponents
from covaria.report.document import (
    Answer,
    Finding,
    Level,
    Part,
    Reportable,
    Section,
    Table,
    percent,
)
from covaria.report.summaries.outliers import by_chance, outlier_methods
from covaria.steps.spectrum import axis_of, bands

NAMED_AXES, NAMED_COLUMNS = 3, 4


def coefficient_table(names: Sequence[str], rows: Floats, prefix: str) -> Table:
    """A line for each column, with its coefficient on each axis."""
    cells = [[name, *values] for name, values in zip(names, rows.T.tolist(), strict=True)]
    return Table(["column", *(f"{prefix}{at + 1}" for at in range(len(rows)))], cells)


@dataclass(frozen=True, eq=False)
class PCASummary(Reportable):
    model: PrincipalComponents

    def sections(self) -> list[Section]:
        model = self.model
        shares, names = model.shares, model.moments.names
        count = len(shares)
        answer: list[Part] = [Answer("The samples do not vary: every measurement is constant.")]
        if model.rank:
            held = count_of(count, "principal component holds", "principal components hold")
            whole = f"{shares.sum():.1%} of the variance in {count_of(len(names), 'measurement')}"
            meanings = (_meaning(model, axis) for axis in range(min(model.rank, NAMED_AXES)))
            answer = [Answer(f"{held} {whole}."), " ".join(meanings)]
        own = model.column_deviations**2 / (model.total_variance or 1.0)
        if model.scales is None and len(names) > 2 and own.max() > max(0.5, 2 / len(names)):
            text = (
                f"{names[own.argmax()]} alone has {own.max():.0%} of the variance. "
                f"If that comes only from its unit, use {Option('scale', True)}."
            )
            answer.append(Finding(text, Level.SERIOUS))
        variances = {
            "component": [f"PC{at + 1}" for at in range(count)],
            "variance": model.variances.tolist(),
            "share": map(percent, shares),
            "cumulative": map(percent, shares.cumsum()),
            "main measurements": [", ".join(_main_columns(model, axis)) for axis in range(count)],
        }
        return [
            Section("Answer", answer),
            Section("Variances", [Table.of(variances, name="variances")]),
            Section("Components", [coefficient_table(names, model.components, "PC")]),
        ]

    def methods(self) -> str:
        model, moments = self.model, self.model.moments
        return (
            "Principal component analysis was carried out on the "
            f"{'covariance' if model.scales is None else 'correlation'} matrix of "
            f"{count_of(moments.row_count, 'sample')} and {count_of(moments.width, 'variable')}, "
            f"and {count_of(len(model.variances), 'component was', 'components were')} kept "
            f"({model.shares.sum():.1%} of the variance)."
        )

    def summary(self) -> dict[str, Any]:
        model = self.model
        return {
            "variances": model.variances,
            "shares": model.shares,
            "components": model.components,
            "kept": len(model.variances),
            "mean": model.moments.mean,
            "scale": model.scales,
        }


def _main_columns(model: PrincipalComponents, axis: int) -> list[str]:
    """Those with at least half of the greatest weight, with their signs; or a spectrum's bands."""
    weights, names = model.components[axis], model.moments.names
    if (positions := axis_of(model.moments.features)) is not None:
        return [f"{low:.5g} to {high:.5g}" for low, high, _ in bands(positions, weights**2, 3)]
    main = np.argsort(-np.abs(weights), kind="stable")[:NAMED_COLUMNS]
    main = main[np.abs(weights[main]) >= np.abs(weights).max() / 2]
    return [f"{names[at]} ({weights[at]:+.2f})" for at in main]


def _meaning(model: PrincipalComponents, axis: int) -> str:
    main = in_words(_main_columns(model, axis)) or "the whole spectrum"
    return f"PC{axis + 1} ({model.shares[axis]:.1%}) is led by {main}."


@dataclass(frozen=True, eq=False)
class Scored(PCASummary):
    """New rows on a saved model's components."""

    alpha: float
    counts: Counter[str]  # of the rows, and of those that each test flags

    @property
    def tests_q(self) -> bool:
        return bool(self.model.laws.q or self.model.laws.bounds)

    def sections(self) -> list[Section]:
        counts = self.counts
        off = f", and {counts['outside_q']:,} off them (Q)" if self.tests_q else ""
        text = (
            f"Of {count_of(counts['rows'], 'sample')}, "
            f"{count_of(counts['flagged'], 'is an outlier', 'are outliers')} on the model's "
            f"{count_of(len(self.model.variances), 'component')}: {counts['outside_t_squared']:,} "
            f"far along them (T-squared){off}."
        )
        answer: list[Part] = [Answer(text), by_chance(self.model, self.alpha, counts["rows"])]
        if not self.tests_q:
            answer.append("The components leave nothing out, so there is no test of Q.")
        if incomplete := counts["incomplete"]:
            text = f"{count_of(incomplete, 'sample')} with a missing value could not be tested."
            answer.append(Finding(text))
        return [Section("Answer", answer)]

    def methods(self) -> str:
        return f"{super().methods()} {outlier_methods(self.model, self.alpha)}"

    def summary(self) -> dict[str, Any]:
        outside_q = self.counts["outside_q"] if self.tests_q else None
        return {"method": "pca", **self.counts, "outside_q": outside_q}
