"""The shares of mixtures, in words and as data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from covaria.core.wording import Option, count_of, in_words, natural_order
from covaria.models.unmixing import FOLDS, MixingModel
from covaria.report import document
from covaria.report.document import (
    Finding,
    Headline,
    Level,
    Reportable,
    RowId,
    Section,
    Shown,
    Table,
    Verdict,
)

MOST_LISTED = 1000
FITS, MISFIT = Verdict("fits", Level.GOOD), Verdict("none", Level.SERIOUS)


@dataclass(frozen=True, eq=False)
class Unmixing(Reportable):
    model: MixingModel
    rows: pl.DataFrame  # as they are written
    alpha: float
    lone: Sequence[str] = ()  # the classes of one row, which were taken as unknowns

    @property
    def names(self) -> list[str]:
        """Of the sources, in the order that they are shown."""
        return [str(self.model.classes[code]) for code in natural_order(self.model.classes)]

    def summary(self) -> dict[str, Any]:
        test, classes, typicality = self.model.test, self.model.classes, self.rows["typicality"]
        return {
            "unknowns": len(self.rows),
            "explained": (typicality >= self.alpha).sum(),
            "unexplained": (typicality < self.alpha).sum(),
            "mean_error": test.errors.mean(),
            "coverage": test.is_covered.mean(),
            "mean_errors": dict(zip(classes, test.errors.mean(axis=0), strict=True)),
            "confused": [[classes[first], classes[second]] for first, second in test.confused()],
        }

    def sections(self) -> list[Section]:
        facts = self.summary()
        answer: list[Any] = [*self._answer(facts), *self._findings(facts)]
        if self.lone:
            answer.append(f"Unmixed, since one sample cannot be a source: {in_words(self.lone)}.")
        errors = facts["mean_errors"]
        by_source = {"source": errors, "mean error": map(document.percent, errors.values())}
        return [
            Section("Answer", answer),
            Section("Shares", [self._table()] if len(self.rows) else [], leads=True),
            Section("Self-test on made-up mixtures", [Table.of(by_source, name="self-test")]),
        ]

    def _answer(self, facts: dict[str, Any]) -> Iterator[Headline | str]:
        if count := facts["unknowns"]:
            fitting, misfits = facts["explained"], facts["unexplained"]
            of_all, limit = f"of {count_of(count, 'unknown')}", f"typicality below {self.alpha:g}"
            level = Level.SERIOUS if misfits else Level.NOTE
            yield Headline(f"{fitting:,}", "explained by a mixture", of_all, Level.GOOD, FITS.word)
            yield Headline(f"{misfits:,}", "explained by none", limit, level, MISFIT.word)
        yield Headline(f"{100 * facts['mean_error']:.1f}", "points of error", "in an average share")
        yield Headline(f"{facts['coverage']:.0%}", "of 90% intervals hold", "in the self-test")
        if not count:
            yield f"There are no unknowns. Give them with {Option('unknown')}."

    def _findings(self, facts: dict[str, Any]) -> Iterator[Finding]:
        if facts["unexplained"]:
            text = "Do not quote shares where no mixture fits: a source may be missing."
            yield Finding(text, Level.SERIOUS)
        if facts["confused"]:
            pairs = in_words((f"{first} from {second}" for first, second in facts["confused"]), 3)
            why = "Less than half of the variance in the difference of their shares is recovered."
            yield Finding(f"These columns cannot tell {pairs}. Merge them, or add more.", why=why)
        if outside := self.rows["id", "outside"].drop_nulls().rows():
            cases = in_words((f"{name} ({cells})" for name, cells in outside), 3)
            why = "They lie over 3 deviations beyond each source. A tracer may have changed."
            yield Finding(f"Outside every source: {cases}.", why=why)
        if self.model.method.independent:
            text = "Rows were simulated from means and deviations, which hide correlations."
            yield Finding(f"{text} The intervals may be too narrow.")

    def _table(self) -> Table:
        rows = self.rows.head(MOST_LISTED)
        typicality, verdicts = rows["typicality"], {True: FITS, False: MISFIT}
        columns: dict[str, list[Any]] = {
            "id": [RowId(name, row, is_unknown=True) for row, name in enumerate(rows["id"])],
            "verdict": [verdicts.get(fits) for fits in typicality >= self.alpha],
            "typicality": [*map(document.chance, typicality)],
        }
        for name in self.names:
            ends = zip(*(rows[f"{kind}_{name}"] for kind in ("share", "low", "high")), strict=True)
            columns[f"{name}, % (90% interval)"] = [
                p if p is None else Shown(p, f"{100 * p:.0f} ({100 * low:.0f}-{100 * high:.0f})")
                for p, low, high in ends
            ]
        return Table.of(columns, len(self.rows) - len(rows))

    def methods(self) -> str:
        covariance = "a pooled covariance with oracle-approximating shrinkage (Chen et al. 2010)"
        rows = "held-out reference rows"
        if self.model.method.independent:
            covariance, rows = "independent tracers", "rows simulated from the sources' statistics"
        return (
            f"The shares of {len(self.names)} sources were estimated by a Bayesian linear mixing "
            f"model on the measured scale, with an even prior and {covariance}. Posterior moments "
            "came from expectation propagation (Cunningham et al. 2011). The 90% intervals were "
            f"calibrated on {len(self.model.test.truth):,} mixtures of {rows}, in {FOLDS} folds."
        )


@dataclass(frozen=True)
class LooksMixed(Reportable):
    """The unknowns of a classification that a mixture explains far better than any one class."""

    ids: Sequence[str]

    def sections(self) -> list[Section]:
        names = in_words(self.ids, 5)
        text = f"A mixture of classes explains {names} far better than any one. Try unmix."
        why = (
            "A probability only compares the classes, so it can be high for a blend of two of them."
        )
        return [Section("Answer", [Finding(text, why=why)])] if self.ids else []
