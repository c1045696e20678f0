import numpy as np
import pytest

from tests.samples import LDA, QDA, Grouped, blobs, close


@pytest.mark.parametrize(("count", "kind"), [(1, LDA), (4, QDA)])
@pytest.mark.parametrize("shape", [(30, 5), (5, 6), (5, 40)])
def test_one_group_is_lda_and_a_group_each_is_qda(count, kind, shape):
    X, y = blobs(*shape, class_count=4)
    model = Grouped(count).fit(X, y)
    close(model.predict_log_proba(X), kind().fit(X, y).predict_log_proba(X))
    close(model.typicality(X), kind().fit(X, y).typicality(X))
    close(model.transform(X), LDA().fit(X, y).transform(X))


def two_families(random, means, size):
    y = np.repeat(range(6), size)
    scales = np.geomspace(3, 0.4, 6)
    return random.standard_normal((len(y), 6)) * np.where(
        y[:, None] % 2, scales, scales[::-1]
    ) + means[y], y


@pytest.mark.parametrize("apart", [0, 8])
def test_two_families_are_recovered_and_beat_both_on_small_samples(apart):
    random, accuracies = np.random.default_rng(0), []
    for _ in range(8):
        means = random.standard_normal((6, 6)) + apart * (np.arange(6) % 2)[:, None]
        (X, y), test = two_families(random, means, 12), two_families(random, means, 200)
        assert Grouped().fit(X, y).groups_.tolist() == [0, 1, 0, 1, 0, 1]
        accuracies.append([kind().fit(X, y).score(*test) for kind in (Grouped, LDA, QDA)])
    grouped, *others = np.mean(accuracies, axis=0)
    assert grouped > max(others) + 0.05


def test_features_part_the_groups_and_then_each_groups_classes():
    random = np.random.default_rng(0)
    X, y = two_families(random, random.standard_normal((6, 6)), 50)
    scores = Grouped(2).fit(X, y).transform(X)
    assert scores.shape == (300, 1 + 2 + 2)
    odd = y % 2 == 1
    close(np.abs(scores[odd, 3:]), np.abs(LDA().fit(X[odd], y[odd]).transform(X[odd])))


def test_classes_of_one_shape_group_by_nearness():
    y = np.repeat(range(4), 40)
    X = np.random.default_rng(0).standard_normal((160, 2)) + np.array([0, 2, 20, 22])[y, None]
    assert Grouped(2).fit(X, y).groups_.tolist() == [0, 0, 1, 1]
    assert Grouped().fit(X, y).n_groups_ == 1
    with pytest.raises(ValueError, match="n_groups"):
        Grouped(5).fit(X, y)
