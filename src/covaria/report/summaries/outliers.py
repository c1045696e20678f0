"""The rows that a principal component analysis finds unusual, and the columns to blame.

A row is an outlier if Hotelling's T-squared, within the kept components, or the squared residual
Q, off them, is too large for chance.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from covaria.core.types import Floats, Integers
from covaria.core.wording import Option, count_of, in_words
from covaria.fitting.assignment import BLAMED_COLUMNS, BLAMED_SHARE
from covaria.models.incomplete import Completer
from covaria.models.pca.components import PrincipalComponents
from covaria.models.pca.laws import distances
from covaria.models.pca.limits import Diagnostics, diagnose, limits
from covaria.models.pipeline import Fitted
from covaria.report.document import (
    Answer,
    Level,
    Reportable,
    Section,
    Table,
    Trust,
    Verdict,
    chance,
)
from covaria.report.pictures.sample import Sample, sampled
from covaria.report.summaries.classify_answer import blamed_in_words
from covaria.tables.batches import Batch


def heaviest(parts: Floats) -> Integers:
    """The columns that contribute most to a row's distance, given each one's part."""
    worst = np.argsort(-parts)[:BLAMED_COLUMNS]
    return np.extract(parts[worst] >= max(BLAMED_SHARE * parts[worst[0]], 1e-300), worst)


def contributions(model: PrincipalComponents, values: Floats) -> tuple[Floats, Floats]:
    """Each cell's part of T-squared plus Q, each over its mean; and its signed deviation."""
    units = 1.0 if model.scales is None else model.scales
    centred = (Completer(model.moments).completed(values) - model.moments.mean) / units
    axes = model.components[: model.rank]
    along = centred @ axes.T
    parts, sides = centred * (along / model.variances[: model.rank] @ axes) / model.rank, centred
    if (rest := model.total_variance - model.variances.sum()) > 1e-12 * model.total_variance:
        residuals = centred - along @ axes
        sides = np.where(residuals**2 / rest > parts, residuals, centred)
        parts += residuals**2 / rest
    return np.where(np.isnan(values), 0, parts), sides


def by_chance(model: PrincipalComponents, alpha: float, count: int) -> Trust:
    expected = (1 - (1 - alpha) ** (1 if model.laws.q is None else 2)) * count
    return Trust(f"Chance alone would flag up to about {expected:,.0f}, at p < {alpha:g}.")


def outlier_methods(model: PrincipalComponents, alpha: float) -> str:
    """It names Hotelling's distribution only where that gave the p-values."""
    t_squared, q = model.laws.t_squared, model.laws.q
    if t_squared is None:
        return ""
    empirical = "the ranks of held-out samples (Vovk et al. 2005), with a Pareto tail (Hill 1975)"
    own = "the F distribution of Hotelling's T-squared" if t_squared.ranks is None else empirical
    text = (
        f"A sample was an outlier if it had p < {alpha:g} for its score distance within the "
        f"components (T-squared), by {own}"
    )
    if q is None:
        return f"{text}."
    return (
        f"{text}, or for its squared residual (Q), by "
        f"{'the same' if own == empirical else empirical}."
    )


@dataclass(frozen=True, eq=False)
class Outliers(Reportable):
    fitted: Fitted[PrincipalComponents]
    alpha: float
    sample: Sample  # of the rows; its urgent ones are the worst outliers
    tests: Diagnostics  # of the sample's rows

    def lies(self, row: int) -> str:
        """Where an outlier lies from the components. It is empty for any other row."""
        chances = {"far along": self.tests.t_squared_p[row], "off": self.tests.q_p[row]}
        return " and ".join(way for way, p in chances.items() if p < self.alpha)

    def sections(self) -> list[Section]:
        sample, count = self.sample, self.sample.urgent
        are = count_of(count, "is an outlier", "are outliers") if count else "none is an outlier"
        names = in_words(sample.names[sample.worst[:3]])
        named = f", the worst being {names}" if count > 3 else f": {names}" if count else ""
        answer = Answer(f"Of {count_of(sample.total, 'sample')}, {are}{named}.")
        trust = by_chance(self.fitted.model, self.alpha, sample.total)
        return [Section("Answer", [answer, trust]), *self.listing()]

    def methods(self) -> str:
        return outlier_methods(self.fitted.model, self.alpha)

    def listing(self) -> list[Section]:
        """The table of the worst outliers."""
        model, sample, worst = self.fitted.model, self.sample, self.sample.worst
        if not len(worst):
            return []
        parts, sides = contributions(model, self.fitted.transformed(sample.measured[worst]))
        names, ids = model.moments.names, sample.ids
        columns: dict[str, Iterable[object]] = {
            "id": [ids[row] for row in worst],
            "lies": [Verdict(self.lies(row), Level.CAUTION) for row in worst],
            "label": sample.labels[worst],
            "T-squared p": map(chance, self.tests.t_squared_p[worst]),
            "Q p": map(chance, self.tests.q_p[worst]),
            "outside by": blamed_in_words(names, map(heaviest, parts), sides),
        }
        if not sample.is_labelled.any():
            del columns["label"]
        table = Table.of(columns, sample.urgent - len(worst), "outliers", "label")
        text = (
            f"These have p below {self.alpha:g} for T-squared (far along the kept components) or "
            f"for Q (off them). {Option('out')} writes the p-values of every sample."
        )
        return [Section("Outliers", [table, text], leads=True)]


def find_outliers(
    fitted: Fitted[PrincipalComponents],
    batches: Iterable[Batch],
    seed: int,
    alpha: float,
    is_own_table: bool,
) -> Outliers | None:
    """None if no column varies. If `is_own_table`, the model was fitted to its labelled rows."""
    if not (model := fitted.model).rank:
        return None
    # P-values are slow, so compute them only for rows near a limit or beyond it.
    far, off = limits(model, 1 - float(np.clip(2 * alpha, 0.01, 1 - 1e-9)))

    def filled(measured: Floats) -> Floats:
        return Completer(model.moments).completed(fitted.transformed(measured))

    def with_chances(batch: Batch) -> tuple[Batch, Floats]:
        values = filled(batch.values)
        t_squared, q = distances(model, values)
        is_near = (t_squared > far) | (q > off)
        if model.laws.bounds:
            is_near |= model.laws.bounds.outside(values)
        is_used = True if batch.labels is None else batch.labels.is_not_null().to_numpy()[is_near]
        found = diagnose(model, values[is_near], is_used & is_own_table)
        least = np.full(len(values), np.inf)
        least[is_near] = np.fmin(found.t_squared_p, found.q_p)
        return batch, np.where(least < alpha, least, np.inf)

    sample = sampled(map(with_chances, batches), seed)
    is_used = sample.is_labelled if sample.is_labelled.any() else True
    tests = diagnose(model, filled(sample.measured), is_used & is_own_table)
    return Outliers(fitted, alpha, sample, tests)
