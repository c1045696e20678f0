from dataclasses import replace

import numpy as np
import pytest

from covaria.models.auto.boundary.curves import RIDGES, Regression
from covaria.steps.similarities import Ranked, Sphered
from tests.models.tuning.test_left_out import others, small_validation_set
from tests.samples import close


@pytest.mark.parametrize("repeated", [0, 4, 5, 7])
@pytest.mark.parametrize("place", [Ranked.of, lambda *given: Sphered.of(*given, shrinkage=0.3)])
def test_curved_scores_are_those_of_a_refit(place, repeated):
    validation = small_validation_set(4, repeated)
    rows, values = validation.rows, validation.rows.values
    similarities = place(replace(rows, weights=None), 1 / values.std(axis=0), 36)
    factors = validation.priors / validation.sizes * validation.sizes.sum()
    scores = Regression(similarities, rows.classes, factors).held_out(values, validation)[0]
    penalty = np.pad(similarities.of_prototypes, (1, 0))
    for at, row in enumerate(validation.judged[:6]):
        rest = others(validation, row)
        design = np.pad(similarities.apply(rest.values), ((0, 0), (1, 0)), constant_values=1)
        weighted = design.T * rest.weights * factors[rest.codes]
        matrix = weighted @ design + RIDGES[0] * penalty
        solved = np.linalg.solve(matrix, weighted @ np.eye(3)[rest.codes])
        close(scores[0, :, at], np.append(1, similarities.apply(values[[row]])) @ solved, 1e-4)
