from itertools import permutations

import numpy as np
import pytest

from covaria.core.arrays.rows import Rows
from covaria.fitting.replicates import near_twins, nearness


def test_nearness_is_the_share_of_all_comparisons():
    random, groups = np.random.default_rng(0), np.arange(36) // 3
    values = random.standard_normal(12)[groups] + random.standard_normal(36)
    gaps, classes = np.abs(values[:, None] - values), groups % 2
    wins = [
        gaps[row, mate] < gaps[row, other]
        for row, mate, other in permutations(range(36), 3)
        if groups[row] == groups[mate] != groups[other] and classes[row] == classes[other]
    ]
    found = nearness(Rows.of(values[:, None], classes), groups)
    assert found.share == pytest.approx(np.mean(wins), abs=0.03)


@pytest.mark.parametrize("size", [2, 3, 20])
def test_groups_that_mean_nothing_score_as_noise(size):
    random, groups = np.random.default_rng(size), np.arange(120) // size
    tables = (Rows.of(random.lognormal(size=(120, 5)), groups % 2) for _ in range(60))
    assert max(nearness(rows, groups).score for rows in tables) < 3


def test_near_twins_are_found_whatever_their_number():
    random = np.random.default_rng(0)
    samples = np.arange(60).repeat(random.integers(1, 6, 60))
    centres = random.standard_normal((60, 10)) * np.logspace(-3, 3, 10)
    values = centres[samples] + random.normal(0, 0.03, (len(samples), 10)) * centres.std(axis=0)
    twins = near_twins(Rows.of(values, samples % 2))
    assert np.array_equal(twins[:, None] == twins, samples[:, None] == samples)
    assert near_twins(Rows.of(centres, np.arange(60) % 2)) is None


def test_a_baseline_for_each_reading_does_not_hide_the_samples():
    random, groups, axis = np.random.default_rng(0), np.arange(200) // 5, np.arange(400, 600)
    bands = np.exp(-0.5 * ((axis - np.arange(410, 600, 20)[:, None]) / 2) ** 2)
    values = random.normal(0, 0.1, (40, 10))[groups] @ bands + random.normal(0, 0.01, (200, 200))
    values += random.normal(size=(200, 1))
    rows = Rows(values, np.arange(2), groups % 2, features=(*map(str, axis),))
    assert nearness(rows, groups).share > 0.9
    assert nearness(rows, groups % 2 + 2 * random.integers(20, size=200)).score < 3
