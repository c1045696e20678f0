import pickle

import numpy as np
import pytest

from covaria import PCA, load, save
from covaria.core.moments import summary
from tests.samples import blobs, close


@pytest.mark.parametrize("most", [3, 512])
@pytest.mark.parametrize("width", [4, 50])
def test_batches_of_any_size_and_type_give_the_one_fit(monkeypatch, most, width):
    monkeypatch.setattr(summary, "MOST_BATCHES", most)
    monkeypatch.setattr(summary, "SMALL_BYTES", 2000)
    random = np.random.default_rng(0)
    X, model = random.integers(-99, 99, (900, width)) + 10**6, PCA(3)
    for at, batch in enumerate(np.split(X, np.cumsum(random.geometric(0.1, 60)))):
        model.partial_fit(batch.astype(random.choice(["f4", "f8", "f8", "i4"])))
        if at == 20:
            assert model.transform(X).shape == (900, 3)
    assert model.n_samples_seen_ == 900
    close(model.components_, PCA(3).fit(X).components_)


def test_a_batch_that_waits_is_safe_from_its_caller_and_is_saved(tmp_path):
    X, model, reused = blobs(20)[0], PCA(), np.empty((10, blobs(20)[0].shape[1]))
    for reused[:] in np.split(X, len(X) // 10):
        model.partial_fit(reused)
    copy = pickle.loads(pickle.dumps(model))
    save(model, tmp_path / "model")
    for each in (model, copy, load(tmp_path / "model")):
        close(each.explained_variance_, PCA().fit(X).explained_variance_)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_a_bad_batch_fails_at_once_and_loses_nothing(bad):
    X = blobs(20)[0]
    model, spoilt = PCA().partial_fit(X[:9]).partial_fit(X[9:]), X[:5].copy()
    spoilt[3, 1] = bad
    with pytest.raises(ValueError, match="row 3, column 1"):
        model.partial_fit(spoilt)
    close(model.explained_variance_, PCA().fit(X).explained_variance_)
