"""Slipped decimal points: cells that fit the rest of their row once moved by a power of ten.

How common slips are is estimated from the table. So a clean table needs overwhelming evidence
before a cell is doubted, and one that is full of slips gives up the less obvious ones too.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from covaria.core.gaps.em import DENSE_COLUMNS, leading_axes
from covaria.core.robust.spread import MAD_TO_DEVIATION, Spread, quantiles
from covaria.core.types import Flags, Floats, Integers

FACTORS = np.array([10, 100, 1000, 0.1, 0.01, 0.001])[:, None]
# Honest residuals are taken to have tails as heavy as Student's law with this much freedom.
FREEDOM = 6
# Scores are cut here before they predict, and smaller residuals than the second are not doubted.
CLIP, DOUBTED = 3.0, 2.5
LEAST_SHRINKAGE, LEAST_RESIDUAL, MOST_AXES = 0.02, 0.1, 12
ROUNDS = 3


class Cells(NamedTuple):
    """Rows of known classes, as they stand and as scores."""

    values: Floats
    codes: Integers
    plain: Floats
    eased: Floats

    @staticmethod
    def of(values: Floats, codes: Integers, spread: Spread) -> "Cells":
        plain = spread.plain(values, codes)
        return Cells(values, codes, plain, spread.eased(plain, codes))


@dataclass(frozen=True, eq=False)
class Slips:
    weights: Floats  # that predict each column from the others; or a wide table's leading axes
    deviations: Floats  # of each column's residuals
    shares: Floats  # of all cells, for each factor
    rounds: int

    def find(self, cells: Cells, spread: Spread, ignored: Flags) -> tuple[Flags, Floats]:
        """The slips, and each cell's residual. Cells that are `ignored` predict nothing."""
        slipped, predicted = np.zeros_like(ignored), np.zeros_like(cells.eased)
        for _ in range(self.rounds):
            predicted = _predicted(_trusted(cells, ignored | slipped, predicted), self.weights)
            if self.shares.any():
                slipped = self.among(*_odds(cells, spread, predicted, self.deviations))
        return slipped, (cells.eased - predicted) / self.deviations

    def among(self, doubted: Flags, odds: Floats) -> Flags:
        slipped = doubted.copy()
        slipped[doubted] = self.shares @ odds > 1
        return slipped


def fit_slips(cells: Cells, spread: Spread, ignored: Flags) -> Slips:
    count, width = ignored.shape
    judged = np.isfinite(spread.deviations)[cells.codes] & ~np.isnan(cells.eased)
    slipped, predicted = np.zeros_like(ignored), np.zeros_like(cells.eased)
    for done in range(1, ROUNDS + 1):
        trusted = _trusted(cells, ignored | slipped, predicted)
        weights = _weights(trusted)
        predicted = _predicted(trusted, weights)
        errors = np.where(judged & ~ignored & ~slipped, np.abs(cells.eased - predicted), np.nan)
        deviations = np.fmax(quantiles(errors) * MAD_TO_DEVIATION, LEAST_RESIDUAL)
        deviations *= 1 + min(width, MOST_AXES) / count  # The rows helped to predict themselves.
        doubted, odds = _odds(cells, spread, predicted, deviations)
        slips = Slips(weights, deviations, _shares(odds, int(judged.sum()) or 1), done)
        slipped = slips.among(doubted, odds)
        if not (slipped.any() or ignored.any()):
            break
    return slips if slipped.any() else replace(slips, shares=np.zeros(len(FACTORS)))


def _trusted(cells: Cells, ignored: Flags, predicted: Floats) -> Floats:
    return np.where(ignored, predicted, cells.eased).clip(-CLIP, CLIP)


def _weights(scores: Floats) -> Floats:
    count, width = scores.shape
    # No row counts for more than the middle one, so that strays cannot explain themselves.
    lengths = np.sqrt(np.vecdot(scores, scores)).clip(1e-300)
    scores = scores * np.minimum(1, np.quantile(lengths, 0.5) / lengths)[:, None]
    if width > DENSE_COLUMNS:
        return leading_axes(scores, int(np.clip(count // 8, 1, MOST_AXES)))[0]
    covariance, identity = scores.T @ scores / count, np.eye(width)
    shrinkage = max(LEAST_SHRINKAGE, width / (count + width) / 2)
    floor = shrinkage * (covariance.trace() / width or 1.0)
    precision = np.linalg.inv((1 - shrinkage) * covariance + floor * identity)
    return np.asarray(identity - precision / precision.diagonal())


def _predicted(scores: Floats, weights: Floats) -> Floats:
    products = scores @ weights
    return products if products.shape == scores.shape else products @ weights.T


@np.errstate(all="ignore")
def _odds(
    cells: Cells, spread: Spread, predicted: Floats, deviations: Floats
) -> tuple[Flags, Floats]:
    """The doubted cells, and for each factor how much likelier a slip makes each of them."""
    doubted = np.abs(cells.eased - predicted) > DOUBTED * deviations
    rows, columns = doubted.nonzero()
    at = (cells.codes[rows], columns)

    def density(plain: Floats) -> Floats:
        residuals = (spread.eased(plain, at) - predicted[rows, columns]) / deviations[columns]
        stretch = 1 + spread.bends[at] * plain.clip(0)
        return np.asarray((FREEDOM + residuals**2) ** (-(FREEDOM + 1) / 2) / stretch)

    mended = density(spread.plain(cells.values[rows, columns] / FACTORS, at))
    # A value shrunk by a slip is given no credit for lying near 0, as honest traces do too.
    odds = mended / np.maximum(FACTORS, 1) / density(cells.plain[rows, columns]).clip(1e-100)
    return doubted, odds * np.isfinite(spread.deviations[at])


def _shares(odds: Floats, count: int) -> Floats:
    """By EM. A cell or so is discounted, as the odd slip says nothing of a habit."""
    discount = max(1, count / 10_000)
    shares = np.full(len(FACTORS), 0.01)
    for _ in range(10):
        if shares.any():
            shares = (shares * (odds @ (1 / (1 + shares @ odds))) - discount).clip(0) / count
    return shares
