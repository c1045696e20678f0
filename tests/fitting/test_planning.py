from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix

from covaria.core.arrays.rows import Rows
from covaria.fitting.planning import Curve, Pilot
from covaria.models.lda import LDAMethod
from covaria.models.pipeline import Pipeline


def curve_of(error):
    shares = np.array([0.25, 0.5, 0.75, 0.9])
    wrong = np.round(1e6 * error(shares))[:, None, None]
    confusions = np.where(np.eye(2), 1e6 - wrong, wrong)
    accuracy = 1 - error(shares)[-1]
    tally = SimpleNamespace(accuracy=accuracy, interval=(accuracy - 0.01, accuracy), chance=0.5)
    return Curve(SimpleNamespace(tally=tally), np.array([500, 500]), shares, confusions)


def test_a_curve_that_follows_the_law_is_extrapolated_exactly():
    curve = curve_of(lambda n: 0.05 + 0.1 / np.sqrt(n))
    assert curve.if_doubled[0] == pytest.approx(0.95 - 0.1 / np.sqrt(2), abs=1e-5)
    assert not curve.overlaps.any()


def test_no_curve_foretells_a_loss_or_errors_below_zero():
    rising, steep = curve_of(lambda n: 0.2 + 0.1 * n), curve_of(lambda n: 0.3 / np.sqrt(n) - 0.3)
    assert rising.gain() == 0
    assert rising.overlaps[0, 1]
    assert steep.accuracies[-1] + steep.gain(1e12) == pytest.approx(1)


def test_each_part_is_judged_as_a_peer_judges_it():
    random, y = np.random.default_rng(0), np.arange(120) % 3
    X = random.normal(size=(120, 4)) + y[:, None]
    rows = Rows(X, np.arange(3), y, features=tuple("abcd"))
    pilot = Pilot(Pipeline(LDAMethod()), rows, SimpleNamespace(readings=None), np.arange(120) % 4)
    for used in (1, 2, 3):
        assert (np.sum(pilot.splits(used), axis=0) == used).all()
    trains = pilot.splits(2)[0]
    peer = LinearDiscriminantAnalysis().fit(X[trains, 1:3], y[trains])
    expected = confusion_matrix(y[~trains], peer.predict(X[~trains, 1:3]))
    np.testing.assert_array_equal(pilot.confusion([trains], [np.array([1, 2])]), expected)
