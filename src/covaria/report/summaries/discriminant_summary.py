"""The summary of a discriminant analysis: axes, tests, coefficients and the best columns."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from covaria.core.linalg.counts import fewest_reaching
from covaria.core.moments.selection import ColumnSelection
from covaria.core.wording import Option, count_of, in_words
from covaria.models.lda import LinearModel
from covaria.models.statistics import DiscriminantStatistics
from covaria.report.document import (
    Answer,
    Finding,
    Level,
    Part,
    Reportable,
    Section,
    Table,
    Trust,
    chance,
    percent,
)
from covaria.report.summaries.deciding import Deciding
from covaria.report.summaries.pca_summary import coefficient_table

NEEDED_SHARE, LEVEL = 0.95, 0.05


@dataclass(frozen=True)
class Discriminant(Reportable):
    model: LinearModel
    statistics: DiscriminantStatistics | None  # None where the pooled covariance is singular
    selection: ColumnSelection | None

    def sections(self) -> list[Section]:
        model, statistics = self.model, self.statistics
        shares, names, kept = model.axes.shares, model.moments.names, model.kept
        columns: dict[str, list[Any]] = {
            "axis": [f"LD{at + 1}" for at in range(len(shares))],
            "eigenvalue": model.eigenvalues.tolist(),
            "share": [*map(percent, shares)],
            "cumulative": [*map(percent, shares.cumsum().tolist())],
        }
        standardised = model.axes.features[:kept] * model.moments.column_units
        every = [
            Section("Answer", [*_answer(self)]),
            Section("Axes", [Table.of(columns, name="features")], leads=True),
            Section("Tests", _tests(statistics) if statistics else []),
            Section("Standardised coefficients", [coefficient_table(names, standardised, "LD")]),
        ]
        if statistics is not None:
            structure = coefficient_table(names, statistics.structure_coefficients.T[:kept], "LD")
            every.append(Section("Structure coefficients", [structure]))
        if self.selection is not None:
            every.append(Section("Best measurements", _selection(self.selection, names)))
        return every

    def methods(self) -> str:
        moments, amount = self.model.moments, self.model.metric.shrinkage[0]
        text = (
            "Linear discriminant analysis was carried out on "
            f"{count_of(moments.row_count, 'sample')} of {len(moments.counts):,} classes and "
            f"{count_of(moments.width, 'variable')}."
        )
        if amount:
            text += f" The pooled covariance was shrunk toward its diagonal by {amount:.2g}."
        if self.statistics is not None:
            text += (
                " The axes were tested by Wilks' lambda, with Bartlett's chi-square approximation."
            )
            if self.statistics.box_m:
                text += " Equality of the covariances was tested by Box's M."
        if self.selection is not None:
            text += " Variables were ranked by forward selection on Wilks' lambda."
        return text

    def summary(self) -> dict[str, Any]:
        model = self.model
        return {
            "classes": model.classes,
            "eigenvalues": model.eigenvalues,
            "shares": model.axes.shares,
            "kept": model.kept,
            "needed": fewest_reaching(model.axes.shares, NEEDED_SHARE),
            "coefficients": model.axes.features[: model.kept],
            "shrinkage": model.metric.shrinkage[0],
            "statistics": self.statistics and asdict(self.statistics),
            "selection": self.selection and asdict(self.selection),
        }


def _answer(found: Discriminant) -> Iterator[Part]:
    """How many axes are needed: for most of the separation, and by the tests."""
    model, shares = found.model, found.model.axes.shares
    needed, kept = fewest_reaching(shares, NEEDED_SHARE), model.kept
    first = f", and the first alone {shares[0]:.1%}" if needed > 1 else ""
    yield Answer(
        f"{count_of(needed, 'discriminant axis holds', 'discriminant axes hold')} "
        f"{shares[:needed].sum():.1%} of the separation between the {len(model.classes):,} "
        f"classes{first}."
    )
    if found.statistics is None:
        yield Trust("There are too few samples for significance tests.")
    else:
        real = int(np.append(found.statistics.p_value >= LEVEL, True).argmax())
        yield Trust(
            f"Of {count_of(len(shares), 'axis', 'axes')}, "
            f"{count_of(real, 'separates', 'separate')} the classes more than chance would "
            f"(Bartlett's test, p < {LEVEL})."
        )
        if not real:
            yield Finding("These samples do not show that the classes differ.", Level.SERIOUS)
    yield Trust("For the accuracy on new samples, run `classify`.")
    if kept < len(shares):
        yield f"The {count_of(kept, 'axis', 'axes')} that you kept: {shares[:kept].sum():.1%}."
    if amount := model.metric.shrinkage[0]:
        text = f"Samples are scarce, so the within-class covariance was shrunk by {amount:.2g}."
        yield Finding(text, Level.NOTE)
    if deciding := Deciding.of(model):
        yield deciding.sentences()


def _tests(statistics: DiscriminantStatistics) -> list[str | Table]:
    first, second = statistics.rao_degrees_of_freedom
    columns: dict[str, Any] = {
        "from": [f"LD{at + 1}" for at in range(len(statistics.eigenvalues))],
        "canonical correlation": statistics.canonical_correlations.tolist(),
        "Wilks' lambda": statistics.wilks_lambda.tolist(),
        "chi-square": statistics.chi_square.tolist(),
        "df": statistics.degrees_of_freedom.tolist(),
        "p": map(chance, statistics.p_value),
    }
    parts: list[str | Table] = [
        "Each line tests whether the axes from that one on separate the classes at all.",
        Table.of(columns, name="tests"),
        f"Rao's F for all axes is {statistics.rao_f:.4g} on {first:.0f} and {second:,.0f} "
        f"degrees of freedom (p {chance(statistics.rao_p_value)}).",
    ]
    if box := statistics.box_m:
        parts.append(
            f"Box's M, which tests that the classes share one covariance, is {box.statistic:,.2f} "
            f"(chi-square {box.chi_square:,.2f} on {box.degrees_of_freedom:,} degrees of freedom, "
            f"p {chance(box.p_value)})."
        )
    return parts


def _selection(selection: ColumnSelection, names: tuple[str, ...]) -> list[str | Table]:
    chosen = [names[column] for column in selection.columns]
    columns: dict[str, Any] = {
        "column": chosen,
        "Wilks' lambda so far": selection.wilks_lambda.tolist(),
        "F to enter": selection.f_to_enter.tolist(),
        "p": map(chance, selection.p_value),
    }
    return [
        f"Forward selection takes {in_words(chosen)}. The p-values are too small, since each is "
        f"the best of many. Classifying with {Option('select')} gives the honest accuracy of the "
        "first few.",
        Table.of(columns),
    ]
