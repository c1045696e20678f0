"""Curved boundaries: kernel ridge regression of the class indicators, on a few prototypes.

With the rows' similarities K to the prototypes, and those of the prototypes to each other P, the
coefficients B minimise |Y - K B|^2 + ridge * trace(B' P B). This is the Nystrom form of kernel
ridge regression (Williams and Seeger 2001). A row's held-out residual is its own over 1 - leverage.
A sample's are (I - H)^-1 times its own, where H is its block of the hat matrix.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from covaria.core.arrays.labels import places_of
from covaria.core.arrays.rows import Rows, joined
from covaria.core.arrays.sampling import row_keys
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.linalg.whitening import whiten
from covaria.core.moments.folds import members_of
from covaria.core.moments.moments import Moments, classes_of
from covaria.core.moments.summary import Summary
from covaria.core.records import record
from covaria.core.scoring.kernel import Linear, map_rows
from covaria.core.types import Floats, Integers, Labels
from covaria.core.wording import count_of
from covaria.models.auto.boundary.interface import Boundary, Candidate, View
from covaria.models.auto.boundary.units import Units
from covaria.models.method import Passes
from covaria.models.pipeline import references
from covaria.models.tuning.probabilities import Calibration, fit_calibration, rival_brier_scores
from covaria.models.tuning.validation_set import ValidationSet
from covaria.steps.similarities import NEIGHBOURS, Ranked, Similarities, Sphered

# The number of prototypes is interpolated from the number of rows, or of samples with readings.
ROWS, PROTOTYPES = (1200, 2000, 5000, 10_000), (300, 500, 500, 1000)
RIDGES = (0.3, 0.03)
# A curve's scores are bounded, so their calibration can be nearly linear.
KNEE = 8
# A curve is fitted to a sample of a table with more rows or values than these.
MOST_ROWS, MOST_VALUES = 20_000, 2**23
BLOCK_ROWS, SCORED_ROWS = 2048, 256


@record("curve", "similarities fit odds:calibration")
@dataclass(frozen=True, eq=False)
class KernelBoundary(Boundary):
    citation = "kernel ridge regression (Williams and Seeger 2001)"

    similarities: Similarities
    fit: Linear
    calibration: Calibration

    def probabilities(self, values: Floats) -> Floats:
        def scores(part: slice) -> Any:
            return map_rows(self.similarities.apply(values[part]), self.fit)

        parts = in_parallel(scores, spans(len(values), SCORED_ROWS), 10**5 * len(values))
        return self.calibration.probabilities(np.vstack(parts).T)

    def settings(self) -> dict[str, Any]:
        return {"boundary": "curved", "prototypes": len(self.similarities.prototypes)}

    def in_words(self) -> str:
        prototypes = count_of(len(self.similarities.prototypes), "prototype")
        return f"a {self.similarities.manner} curved boundary through {prototypes}"


def curves(
    guide: Candidate, values: Floats, units: Units, validation: ValidationSet, summary: Summary
) -> Iterator[Candidate]:
    """Two candidates in the guide's view: a smooth kernel, and a rank kernel for thresholds."""
    rows = replace(validation.rows, values=values)
    has_readings = rows.replicates is not None and validation.samples is not None
    size = summary.sample.sample_count if has_readings else summary.row_count
    count = int(np.interp(size, ROWS, PROTOTYPES))
    # A curve needs a few prototypes for each class, and a sample for every two columns.
    if rows.class_count > count / 2 or validation.sample_count <= max(rows.width / 2, NEIGHBOURS):
        return
    # A class with a prior of 0 keeps a tiny weight, so that no batch has a total weight of 0.
    factors = validation.priors.clip(1e-9) * validation.sizes.sum() / validation.sizes
    weights = units.inverse_scales * units.relevance
    assert rows.classes is not None
    for place in (partial(Sphered.of, shrinkage=units.scarcity), Ranked.of):
        regression = Regression(place(rows, weights, count), rows.classes, factors)
        yield regression.candidate(guide, values, validation)


def _in_parts(blocks: Sequence[Integers]) -> Iterator[Integers]:
    for block in blocks:
        step = max(1, SCORED_ROWS // block.shape[1])
        yield from (block[part] for part in spans(len(block), step))


def _drawn(share: float, rows: Rows) -> list[Rows]:
    """A hashed share of a batch's rows, in blocks. Those of all the batches add up."""
    index = np.flatnonzero((row_keys(rows.values) / 2.0**64 <= share) & (rows.frequencies > 0))
    return [rows.take(index[part]) for part in spans(len(index), BLOCK_ROWS)]


@dataclass(frozen=True, eq=False)
class Regression:
    """Kernel ridge regression, with each class weighted by its prior."""

    similarities: Similarities
    classes: Labels
    factors: Floats  # for each class, on the weights of its rows

    def candidate(self, guide: Candidate, values: Floats, validation: ValidationSet) -> Candidate:
        scores, fits = self.held_out(values, validation)
        # The priors are in the fit already.
        allowed = np.sign(validation.priors)
        at = int(rival_brier_scores(scores, validation, allowed).argmin())
        calibration, loss = fit_calibration(scores[at], validation, allowed, KNEE)

        def fit(summary: Summary) -> Passes[Boundary]:
            linear, moments = fits[at], summary.moments
            if not (summary.is_whole and np.isclose(validation.sizes.sum(), moments.sizes.sum())):
                most = min(MOST_ROWS, MOST_VALUES // moments.width)
                drawn = yield partial(_drawn, most / summary.row_count)
                total = self._measure(drawn, guide.view, moments.weight_scale)
                linear = next(self._solutions(total, [RIDGES[at]]))[0]
            return KernelBoundary(self.similarities, linear, calibration)

        return Candidate(guide.view, loss, fit, guide)

    def _features(self, rows: Rows, scale: float = 1.0) -> Rows:
        rows = self.similarities.references(rows.among(self.classes))
        return replace(rows, weights=rows.frequencies * self.factors[rows.codes] * scale)

    def _measure(self, drawn: list[Rows], view: View, scale: float) -> Moments:
        """The moments of these rows' kernel features. `scale` turns weights into counts."""
        # A long file gives a few rows from each of many batches.
        blocks = members_of(np.cumsum([*map(len, drawn)]) // BLOCK_ROWS)
        viewed = (
            references(view.transforms, joined([drawn[at] for at in each])) for each in blocks
        )
        return reduce(
            add, (Moments.of_rows(self._features(rows, scale), True, keep=False) for rows in viewed)
        )

    def _solutions(
        self, moments: Moments, ridges: Sequence[float]
    ) -> Iterator[tuple[Linear, Floats]]:
        """For each ridge, the fitted map and the inverse square root of its normal matrix."""
        counts, products = np.zeros(len(self.classes)), np.zeros((len(self.classes), moments.width))
        present = places_of(classes_of(moments), self.classes)
        counts[present] = moments.counts
        products[present] = (moments.means - moments.mean) * moments.counts[:, None]
        jitter = 1e-11 * (moments.total_squares.sum() + moments.width)
        scatter = moments.total().scatter.matrices() + jitter * np.eye(moments.width)
        for ridge in ridges:
            sphering = whiten(scatter + ridge * self.similarities.of_prototypes).maps[0]
            rows = products @ sphering.T @ sphering
            yield Linear(moments.mean, rows, counts / counts.sum(), moments.spreads), sphering

    def held_out(self, values: Floats, validation: ValidationSet) -> tuple[Floats, list[Linear]]:
        """The judged rows' scores as ridges by classes by rows, and the fits to all the rows."""
        features = self._features(replace(validation.rows, values=values))
        moments = Moments.of_rows(features, True, keep=False)
        fits, spherings = zip(*self._solutions(moments, RIDGES), strict=True)
        judged = features.values[validation.judged]
        scores = np.zeros((len(fits), len(self.classes), len(judged)))
        if validation.samples is None:
            for held, rest in validation.without_folds(features, True):
                for at, (fit, _) in enumerate(self._solutions(rest, RIDGES)):
                    scores[at][:, held] = map_rows(judged[held], fit).T
            return scores, [*fits]
        targets = validation.codes[:, None] == np.arange(len(self.classes))
        removed = validation.removed[validation.judged] * self.factors[validation.codes]
        for at, (fit, sphering) in enumerate(zip(fits, spherings, strict=True)):
            residuals = targets - map_rows(judged, fit)
            for block in _in_parts(validation.samples):
                rows = ((judged[block.ravel()] - moments.mean) @ sphering.T).reshape(
                    *block.shape, -1
                )
                leverages = (rows @ rows.mT + 1 / moments.total_count) * removed[block][:, None]
                slack = (1 + 1e-9) * np.eye(block.shape[1]) - leverages
                scores[at].T[block] = targets[block] - np.linalg.solve(slack, residuals[block])
        return scores, [*fits]
