"""The one tuner of pooling and shrinkage, which tries each setting on held-out rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from covaria.core.arrays.labels import places_of
from covaria.core.arrays.threads import spans
from covaria.core.covariance.space import space_of
from covaria.core.moments.moments import Moments
from covaria.core.types import Floats, Integers
from covaria.models.tuning.downdates import BLOCK_VALUES, Classes, HeldOut, Regularisation, Trial
from covaria.models.tuning.validation_set import ValidationSet

POOLINGS = (1.0, 0.8, 0.4, 0.1, 0.02)
# Strongly correlated measurements, such as spectra, need the very small amounts.
SHRINKAGES = (0.95, 0.8, 0.6, 0.4, 0.2, 0.1, 0.03, *(10.0 ** -np.arange(2, 8)).tolist())
# Classes get their own covariances only if those hold at most this many values in total.
MOST_VALUES = 2**20


def affords_own_covariances(class_count: int, row_count: int, width: int) -> bool:
    return class_count > 1 and class_count * max(min(row_count, width), 2**5) ** 2 <= MOST_VALUES


# For each setting of a trial; lower is better.
Loss = Callable[[Trial], Floats]


class Tuner:
    """Tries regularisations on a validation set.

    Parameters
    ----------
    validation : ValidationSet
    loss : function
        Gives the loss of each setting in a `Trial`.
    by_class : bool
        Whether classes may have covariances of their own.
    values : array or None
        The validation set's rows in another view.
    inverse_scales : array or None
        The columns' units. By default those are the pooled deviations, and redundant directions
        are dropped.
    moments : Moments or None
        Those of a whole table, of which the validation set is a sample.
    own_only : bool
        Whether the search measures each row from its own class alone.
    """

    def __init__(
        self,
        validation: ValidationSet,
        loss: Loss,
        by_class: bool,
        values: Floats | None = None,
        inverse_scales: Floats | None = None,
        moments: Moments | None = None,
        own_only: bool = False,
    ) -> None:
        rows = validation.rows if values is None else replace(validation.rows, values=values)
        self._validation, self.by_class, self._own_only = validation, by_class, own_only
        self._loss, self._parts = loss, []
        self._losses: dict[Regularisation, float] = {}
        fits: Iterable[tuple[Sequence[Integers], Moments]]
        if validation.samples is None:
            folds = validation.without_folds(rows, not by_class)
            fits = (([held[:, None]], rest) for held, rest in folds)
        else:
            # The rest of a table may hold more readings of these samples.
            if moments is None or rows.replicates is not None:
                moments = Moments.of_rows(rows, not by_class, owned=True)
            fits = [(validation.samples, moments)]
        for blocks, training in fits:
            assert rows.classes is not None
            assert training.classes is not None
            known = places_of(training.classes, rows.classes)
            blocks = [each[np.isin(validation.codes[each[:, 0]], known)] for each in blocks]
            if not (any(map(len, blocks)) and training.total_squares.any()):
                continue
            space = space_of(
                training,
                not by_class,
                inverse_scales=inverse_scales,
                checks_rank=inverse_scales is None,
            )
            classes = Classes(space, known)
            for block in blocks:
                index = validation.judged[places := block.ravel()]
                points, outside = space.standardiser.coordinates(rows.values[index])
                removed = validation.removed[index] * (validation.samples is not None)
                codes = known.searchsorted(rows.codes[index])
                self._parts.append(
                    HeldOut(classes, places, points, outside, codes, removed, block.shape[1])
                )

    def _joined(self, trial_of: Callable[[HeldOut], Trial], count: int, own_only: bool) -> Trial:
        validation = self._validation
        if validation.rows.replicates is None and self._parts:
            return trial_of(self._parts[0])
        # A class that a fold lacks is infinitely far from that fold's rows.
        shape = (count, 1 if own_only else len(validation.sizes), len(validation.judged))
        squares, log_determinants, dimension = np.full(shape, 1e30), np.zeros(shape), 1
        for part in self._parts:
            at = (slice(None), 0 if own_only else part.classes.codes[:, None], part.places[None])
            squares[at], log_determinants[at], dimension = trial_of(part)
        return Trial(squares, log_determinants, dimension)

    @np.errstate(all="ignore")
    def trial(self, settings: Sequence[Regularisation], own_only: bool = False) -> Trial:
        """Either all of these settings are pooled, or there is one."""
        if settings[0].pooling < 1:
            return self._joined(lambda part: part.by_class(settings[0], own_only), 1, own_only)
        amounts = [setting.shrinkage for setting in settings]
        return self._joined(lambda part: part.pooled(amounts, own_only), len(settings), own_only)

    def search(
        self,
        poolings: Sequence[float] = POOLINGS,
        shrinkages: Sequence[Any] = SHRINKAGES,
        by_size: bool = True,
        is_thorough: bool = False,
    ) -> Regularisation:
        """Coordinate search: choose the shrinkage, then lower the pooling while the loss falls.

        A thorough search retunes the shrinkage at every pooling. Ties go to the earlier setting.
        """
        if not self._parts:
            return Regularisation(poolings[0], shrinkages[0], by_size)
        losses, validation = self._losses, self._validation
        readings = max(part.readings for part in self._parts)
        # For each setting, a sample's downdate holds about four matrices of readings by readings.
        classes = 1 if self._own_only else len(validation.sizes)
        scores = len(validation.judged) * (classes + 4 * (readings - 1))

        def best_of(settings: list[Regularisation]) -> Regularisation:
            new = [setting for setting in dict.fromkeys(settings) if setting not in losses]
            step = max(1, 8 * BLOCK_VALUES // scores) if settings[-1].pooling == 1 else 1
            for some in spans(len(new), step):
                with np.errstate(all="ignore"):
                    found = np.nan_to_num(
                        self._loss(self.trial(new[some], self._own_only)), nan=np.inf
                    )
                losses.update(zip(new[some], found.round(9).tolist(), strict=True))
            return min(settings, key=losses.__getitem__)

        # Not by recursion: a closure that calls itself is a cycle, which keeps the folds alive.
        def settled(start: Regularisation) -> Regularisation:
            while True:
                at = shrinkages.index(start.shrinkage)
                near = [start._replace(shrinkage=s) for s in shrinkages[max(at - 1, 0) : at + 2]]
                if (best := best_of([start, *near])) == start:
                    return start
                start = best

        best = last = best_of([Regularisation(poolings[0], s, by_size) for s in shrinkages])
        for pooling in poolings[1:] if self.by_class else ():
            last = last._replace(pooling=pooling)
            last = settled(last) if is_thorough else last
            if (best := best_of([best, last])) != last and not is_thorough:
                break
        return settled(best)


def robust_log_loss(codes: Integers, weights: Floats) -> Loss:
    """Minus the rows' mean log-likelihood, in classes whose log D^2 is normal.

    Unlike the Gaussian likelihood, this is not ruled by a few far rows. It takes `own_only` trials.
    """
    shares = weights / weights.sum()
    present, codes = np.unique(codes, return_inverse=True)
    order = codes.argsort(kind="stable")
    starts, sizes = codes[order].searchsorted(np.arange(len(present))), np.bincount(codes, shares)

    def loss(trial: Trial) -> Floats:
        squares = trial.squares[:, 0]
        logs = np.log(np.maximum(squares, 1e-9 * squares.mean(axis=1, keepdims=True)))
        means = np.add.reduceat((logs * shares)[:, order], starts, axis=1) / sizes.clip(1e-300)
        variances = np.square(logs - means[:, codes]) @ shares
        volumes = (trial.log_determinants[:, 0] + trial.dimension * logs) @ shares
        return np.asarray((volumes + np.log(variances + 1e-9)) / 2)

    return loss
