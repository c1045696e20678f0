"""The closed forms equal refits without the rows."""

import numpy as np
import pytest

from covaria.core.arrays.rows import Rows
from covaria.core.moments.folds import assign_folds
from covaria.models.tuning.downdates import Regularisation
from covaria.models.tuning.left_out import Tuner, robust_log_loss
from covaria.models.tuning.validation_set import FOLDS, ValidationSet
from tests.samples import blobs, close


def small_validation_set(width, repeated):
    X, y = blobs(12, width)
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    replicates = y * 100 + np.arange(len(y)) % repeated if repeated else None
    return ValidationSet.of(Rows.of(X, y, weights, replicates), np.array([0.2, 0.3, 0.5]), 0)


def others(validation, row):
    rows = validation.rows
    folds = np.arange(len(rows)) if rows.replicates is None else rows.replicates
    folds = folds if validation.samples else assign_folds(rows, FOLDS, 0)
    return rows.take(np.flatnonzero(folds != folds[row]))


def means_and_scatters(rows):
    own = [rows.codes == code for code in range(3)]
    means = [np.average(rows.values[each], axis=0, weights=rows.weights[each]) for each in own]
    gaps = (rows.values - np.array(means)[rows.codes]) * np.sqrt(rows.weights)[:, None]
    return means, np.array([gaps[each].T @ gaps[each] for each in own])


@pytest.mark.parametrize("own_only", [False, True])
@pytest.mark.parametrize("repeated", [0, 4, 5, 7])
@pytest.mark.parametrize("width", [4, 50])
@pytest.mark.parametrize(
    "setting", [Regularisation(1, 0.1), Regularisation(0, 0.3), Regularisation(0.4, 0.2, True)]
)
def test_distances_and_determinants_are_those_of_a_refit(setting, width, repeated, own_only):
    validation = small_validation_set(width, repeated)
    assert (validation.samples is None) == (repeated == 4)
    tuner = Tuner(validation, None, True, inverse_scales=np.ones(width))
    trial = tuner.trial([setting], own_only)
    for place, row in enumerate(validation.judged):
        rest = others(validation, row)
        # A downdate keeps the divisors and the shrinkage's target of the whole table.
        basis = validation.rows if validation.samples else rest
        sizes = np.bincount(basis.codes, basis.weights)
        poolings, amounts = (np.broadcast_to(each, 3) for each in setting.amounts(sizes))
        means, scatters = means_and_scatters(rest)
        classes = [validation.codes[place]] if own_only else range(3)
        for at, k in enumerate(classes):
            blend, whole = (
                (1 - poolings[k]) * each[k] / (sizes[k] - 1)
                + poolings[k] * each.sum(axis=0) / (sizes.sum() - 3)
                for each in (scatters, means_and_scatters(basis)[1])
            )
            shrunk = (1 - amounts[k]) * blend + amounts[k] * whole.trace() / width * np.eye(width)
            gap = validation.rows.values[row] - means[k]
            close(trial.squares[0, at, place], gap @ np.linalg.solve(shrunk, gap), 1e-6)
            close(trial.log_determinants[0, at, place], np.linalg.slogdet(shrunk)[1], 1e-6)


def test_a_small_class_borrows_more():
    poolings, _ = Regularisation(0.5, 0.1, by_size=True).amounts(np.array([1.0, 11, 21]))
    close(poolings, [1, 0.5, 1 / 3])


@pytest.mark.parametrize(("unlike", "poolings"), [(0, (0.8, 1)), (3, (0.02, 0.1))])
def test_the_search_pools_classes_as_far_as_they_share_a_shape(unlike, poolings):
    random, y = np.random.default_rng(0), np.arange(300) % 3
    X = random.standard_normal((300, 6)) * np.exp(unlike * np.eye(3, 6))[y]
    validation = ValidationSet.of(Rows.of(X, y), np.ones(3), 0)
    tuner = Tuner(
        validation, robust_log_loss(validation.codes, validation.weights), True, own_only=True
    )
    assert tuner.search().pooling in poolings
