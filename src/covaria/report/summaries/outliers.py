"""The rows that a principal component analysis finds unusual, and the columns to blame.

A row is an outlier if Hotelling's T-squared, within the kept components, or the squared residual
Q, off them, is too large for chance (Jackson and Mudholkar 1979).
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
from covaria.report.document import Headline, Level, Reportable, Section, Table, Verdict, chance
from covaria.report.pictures.sample import Sample, sampled
from covaria.report.summaries.classify_answer import blamed_in_words
from covaria.tables.batches import Batch


def heaviest(parts: Floats) -> Integers:
    """The columns to blame for a row's distance, of which these are their parts."""
    worst = np.argsort(-parts)[:BLAMED_COLUMNS]
    return np.extract(parts[worst] >= max(BLAMED_SHARE * parts[worst[0]], 1e-300), worst)


def contributions(model: PrincipalComponents, values: Floats) -> tuple[Floats, Floats]:
    """Each cell's part of T-squared and Q, each in units of its mean; and its side."""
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

    def _answer(self) -> Section:
        sample, count = self.sample, self.sample.urgent
        tests = 1 if self.fitted.model.laws.q is None else 2
        expected = (1 - (1 - self.alpha) ** tests) * sample.total
        are = "is an outlier" if count == 1 else "are outliers"
        label = f"of {count_of(sample.total, 'row')} {are}"
        level = Level.CAUTION if count else Level.NOTE
        headline = Headline(f"{count:,}", label, f"chance gives up to about {expected:,.0f}", level)
        names = in_words(sample.names[sample.worst[:3]])
        named = f"The worst outliers are {names}." if count > 1 else f"The outlier is {names}."
        return Section("Answer", [headline, named] if count else [headline])

    def sections(self) -> list[Section]:
        return [self._answer(), *self.listing()]

    def listing(self) -> list[Section]:
        """The worst."""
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
            f"for Q (off them). {Option('out')} writes the p-values of every row."
        )
        return [Section("Outliers", [table, text], leads=True)]


def find_outliers(
    fitted: Fitted[PrincipalComponents],
    batches: Iterable[Batch],
    seed: int,
    alpha: float,
    is_own_table: bool,
) -> Outliers | None:
    """None if no column varies. Of its own table, the model was fitted to the labelled rows."""
    if not (model := fitted.model).rank:
        return None
    # A p-value costs more than the fit, so only the rows near a limit or beyond it get one.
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
