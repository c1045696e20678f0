import io
import pickle

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file
from scipy import sparse
from scipy.spatial import KDTree

import covaria as cv
from covaria.models.pipeline import transformed
from covaria.steps.projections import Components
from tests.samples import CLASSIFIERS, FROM_MOMENTS, LDA, blobs, close

METHODS = ["predict", "predict_proba", "typicality", "transform", "diagnostics", "score_samples"]
KINDS = [
    *CLASSIFIERS,
    cv.AutoClassifier,
    cv.NoveltyDetector,
    lambda: cv.GaussianMixture(3, random_state=0),
    lambda: cv.PCA(2),
    lambda: LDA(preprocess=[Components(3)]),
]


def pickled_arrays(model):
    arrays = []

    class Collector(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, np.ndarray):
                arrays.append(value)
            return NotImplemented

    Collector(io.BytesIO()).dump(model)
    return arrays


def count_found(arrays, X, y):
    """How many rows some stored vector is parallel to: raw or less a mean, scaled or not."""
    within = X - np.array([X[y == label].mean(axis=0) for label in np.unique(y)])[y]
    forms = [X - X.mean(axis=0), within, within / within.std(axis=0)]
    width, found = X.shape[1], np.zeros(len(X), bool)
    for array in (array for array in arrays if array.dtype.kind == "f" and array.ndim):
        for stored in (
            each.reshape(-1, width) for each in (array, array.T) if each.shape[-1] == width
        ):
            for vectors in (stored, stored - X.mean(axis=0)):
                lengths = np.linalg.norm(vectors, axis=1) + 1e-300
                for rows in forms:
                    cosines = rows @ vectors.T / lengths / np.linalg.norm(rows, axis=1)[:, None]
                    found |= (np.abs(cosines) > 0.999).any(axis=1)
    return int(found.sum())


def assert_same_answers(model, other, X):
    for name in filter(lambda name: hasattr(model, name), METHODS):
        np.testing.assert_array_equal(getattr(other, name)(X), getattr(model, name)(X))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(8, 60), (15, 30)], ids=["wide", "tall"])
def test_no_row_is_pickled_or_saved_and_the_answers_are_the_same(tmp_path, kind, shape):
    X, y = blobs(*shape)
    model = kind().fit(X, y)
    assert count_found([X], X, y) == len(X)
    assert count_found(pickled_arrays(model), X, y) == 0
    cv.save(model, tmp_path / "model")
    assert count_found(load_file(tmp_path / "model").values(), X, y) == 0
    cv.save(model.compact(), tmp_path / "compact")
    copies = [cv.load(tmp_path / name) for name in ("model", "compact")]
    for copy in (*copies, pickle.loads(pickle.dumps(model)), pickle.loads(pickle.dumps(copies[0]))):
        assert_same_answers(model, copy, X[::3] * 1.1)


@pytest.mark.parametrize("kind", [*FROM_MOMENTS, lambda: cv.PCA(3)])
@pytest.mark.parametrize("shape", [(12, 60), (30, 20)], ids=["wide", "tall"])
def test_a_pickled_stream_holds_no_row_and_goes_on(kind, shape):
    X, y = blobs(*shape)
    weights, model = 1.0 + np.arange(len(y)) % 3, kind()
    for part in (slice(10), slice(10, 30)):
        model.partial_fit(X[part], y[part], sample_weight=weights[part])
    assert count_found(pickled_arrays(model), X, y) == 0
    model = pickle.loads(pickle.dumps(model))
    model.partial_fit(X[30:], y[30:], sample_weight=weights[30:])
    method = "distances" if hasattr(model, "distances") else "transform"
    close(getattr(model, method)(X), getattr(kind().fit(X, y, weights), method)(X), 1e-7)


@pytest.mark.parametrize("kind", [cv.GaussianImputer, cv.AutoClassifier])
def test_no_row_is_pickled_after_a_fit_with_gaps(kind):
    X, y = blobs(8, 60)
    model = kind().fit(np.where(np.eye(24, 60) * (np.arange(24) < 3)[:, None], np.nan, X), y)
    assert count_found(pickled_arrays(model), X, y) == 0


def test_a_loaded_wide_model_judges_rows_with_gaps_alike():
    X, y = blobs(8, 60)
    unknowns = np.where(np.eye(5, 60), np.nan, X[:5] + 0.3)
    for model in (kind().fit(X, y) for kind in FROM_MOMENTS):
        copy = pickle.loads(pickle.dumps(model))
        close(copy.assign(unknowns).typicality, model.assign(unknowns).typicality, 1e-6)


@pytest.mark.parametrize("count", [500, 1200])
def test_a_nearly_square_table_is_kept_as_its_scatter_or_not_at_all(count):
    random = np.random.default_rng(0)
    X = random.standard_normal((count, 2)) @ random.standard_normal((2, 600))
    X += random.standard_normal(X.shape)
    model = cv.PCA(2).fit(X)
    assert count_found(pickled_arrays(model), X, np.zeros(count, int)) == 0
    close(pickle.loads(pickle.dumps(model)).moments_.covariance(), np.cov(X.T))
    compact = model.compact()
    assert len(pickle.dumps(compact)) < 10 * X[0].nbytes
    assert_same_answers(model, compact, X[:5])
    with pytest.raises(cv.InputError, match="compact"):
        compact.partial_fit(X).transform(X)


def test_a_large_sparse_table_is_not_made_dense_to_be_saved():
    X = sparse.random_array((60, 40_000), density=0.01, format="csr", rng=np.random.default_rng(0))
    for model in (cv.PCA(2).fit(X), LDA().fit(X, np.arange(60) % 3)):
        content = pickle.dumps(model)
        assert len(content) < 30 * 8 * X.shape[1]
        np.testing.assert_array_equal(
            (copy := pickle.loads(content)).transform(X), model.transform(X)
        )
    assert copy.predict(X).tolist() == model.predict(X).tolist()
    with pytest.raises(cv.InputError, match="wide sparse table"):
        copy.distances(X)


@pytest.mark.parametrize("kind", [">f4", ">f8", ">i4"])
def test_big_endian_tables_are_saved_and_loaded(tmp_path, kind):
    X, y = blobs(6, 50)
    X, y = (X * 100).astype(kind), y.astype(">i2")
    for estimator in (cv.PCA(2), LDA()):
        cv.save(estimator.fit(X, y), tmp_path / "model")
        scores = cv.load(tmp_path / "model").transform(X)
        close(scores, estimator.fit_transform(X.astype(float), y), 1e-5)
        assert scores.dtype == (np.float32 if kind == ">f4" else np.float64)


def test_no_prototype_is_made_of_fewer_than_three_samples(shared_data):
    table = pl.read_csv(shared_data.parent / "cases" / "design" / "curved_triplicates.csv")
    X, samples = table["a", "b", "c"].to_numpy(), np.unique_inverse(table["sample"])[1]
    model = cv.AutoClassifier().fit(X, table["source"], replicates=samples)._model
    curves = [vote for vote in model.boundary.votes if vote.guide]
    assert curves
    for vote in curves:
        similarities = vote.boundary.similarities
        points = similarities.points(transformed(vote.transforms, X))
        readings = points[samples.argsort()].reshape(-1, 3, 3)
        # Each prototype is the mean of three rows, so try all that come from one or two samples.
        pairs = (readings + np.roll(readings, 1, axis=1)).reshape(-1, 1, 3)
        too_few = ((pairs + points) / 3).reshape(-1, 3)
        assert KDTree(too_few).query(similarities.prototypes)[0].min() > 1e-9


def test_no_stored_number_gives_back_a_measured_value(tmp_path):
    X, y = blobs(30, 4)
    X = np.exp(X)
    model = cv.AutoClassifier().fit(X, y)
    cv.save(model, tmp_path / "model")
    stored = [array.ravel() for array in load_file(tmp_path / "model").values()]
    stored = np.concatenate([array for array in stored if array.dtype.kind == "f"])
    low, high = model._model.scales.invert(model._model.description.bounds.fences)
    ends = (11 * low + 10 * high) / 21, (10 * low + 11 * high) / 21
    guesses = np.concatenate([stored, 2 * stored, *ends])
    assert not np.isclose(guesses[:, None], X.ravel(), rtol=1e-10, atol=0).any()
