import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn import decomposition

from covaria import PCA, Moments
from tests.samples import KITE, KITES, KITES_VARIANCES, blobs, close


def test_footprints():
    x = [2.4, 0.7, 2.9, 2.2, 3.0, 2.7, 1.6, 1.1, 1.6, 0.9]
    y = [2.5, 0.5, 2.2, 1.9, 3.1, 2.3, 2.0, 1.0, 1.5, 1.1]
    steps = np.column_stack([x, y])
    model = PCA().fit(steps)
    close(model.mean_, [1.91, 1.81])
    close(model.moments_.covariance(), [[0.716556, 0.615444], [0.615444, 0.616556]], 1e-6)
    close(model.components_[0], [0.735179, 0.677873], 1e-6)
    close(np.cov(model.transform(steps).T), np.diag([1.284028, 0.049083]), 1e-6)


@pytest.mark.parametrize(("count", "width"), [(40, 6), (4, 50)])
def test_equals_explicit_deflation(count, width):
    X = blobs(count, width)[0]
    model, remainder = PCA(4).fit(X), X - X.mean(axis=0)
    for kept, (axis, variance) in enumerate(
        zip(model.components_, model.explained_variance_, strict=True), 1
    ):
        direction = np.ones(width)
        for _ in range(3000):
            direction = remainder.T @ (remainder @ direction)
            direction /= np.linalg.norm(direction)
        close(axis, direction * np.sign(direction[np.abs(direction).argmax()]), 1e-7)
        close(variance, np.var(remainder @ direction, ddof=1))
        remainder = remainder - np.outer(remainder @ direction, direction)
        close(model.residuals(X, kept), remainder, 1e-7)
        dropped = PCA().fit(X).explained_variance_[kept:].sum()
        close((model.residuals(X, kept) ** 2).sum(), (len(X) - 1) * dropped)


@pytest.mark.parametrize(
    "settings", [{}, {"n_components": 0.8}, {"n_components": 3, "whiten": True}]
)
def test_matches_scikit_learn(settings):
    X = blobs(40, 6)[0]
    ours, theirs = PCA(**settings).fit(X), decomposition.PCA(**settings).fit(X)
    for name in ("components", "explained_variance_ratio", "singular_values", "noise_variance"):
        close(getattr(ours, f"{name}_"), getattr(theirs, f"{name}_"))
    close(ours.transform(X), theirs.transform(X))
    close(ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X)))


@pytest.mark.parametrize(
    "X", [(KITES + 1e5).astype(np.float32), KITES + 1e9, KITES.astype(int) + 2**40]
)
def test_far_from_the_origin(X):
    model, tolerance = PCA().fit(X), 1e-7 if X.dtype == np.float32 else 1e-9
    close(model.explained_variance_, KITES_VARIANCES, tolerance)
    close(model.components_[0], [0.8, 0.6], tolerance)
    close(model.transform(X)[:4], [[10, 0], [-10, 0], [0, 5], [0, -5]], 1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_empty_component_scores_nothing(dtype):
    model = PCA(whiten=True).fit(np.column_stack([KITES, KITES @ [0.1, 0.7]]).astype(dtype))
    assert model.rank_ == 2
    close(model.explained_variance_, [64.942588, 15.185617, 0], 1e-7)
    assert np.abs(model.transform([[0, 0, 0.001]])).max() < 0.001
    close(model.components_ @ model.components_.T, np.eye(3), 4 * np.finfo(dtype).eps + 1e-9)


def test_nothing_is_silently_approximate():
    X = np.random.default_rng(0).standard_normal((600, 80))
    model = PCA(5)
    close(model.fit_transform(X), model.transform(X), 1e-14)
    close(model.explained_variance_, [1.767449, 1.714632, 1.669005, 1.662777, 1.616470], 1e-6)


@pytest.mark.parametrize("shape", [(700, 700), (2000, 650), (640, 1500)])
@pytest.mark.parametrize("kind", ["noise", "falling", "rank 2", "repeated"])
def test_the_iterative_solver_converges_on_any_spectrum(shape, kind):
    random = np.random.default_rng(0)
    X = random.standard_normal(shape)
    if kind == "falling":
        X *= 0.98 ** np.arange(shape[1])
    elif kind == "rank 2":
        X = X[:, :2] @ X[:2]
    elif kind == "repeated":
        X = np.linalg.qr(X[:, :30] - X[:, :30].mean(axis=0))[0] @ np.linalg.qr(X[:30].T)[0].T
    model, exact = PCA(3).fit(X + 50), np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:3]
    close(model.singular_values_, exact, 1e-8)
    close(np.cov(model.transform(X + 50).T), np.diag(model.explained_variance_), 1e-6)


@pytest.mark.parametrize(
    ("factor", "offset"),
    [(1, 0), (1, 1e7), (1e18, 0), (1e-18, 0), ([1e4, *[1] * 599], 0)],
    ids=["plain", "far", "huge", "tiny", "graded"],
)
def test_a_square_float32_table_gives_the_answer_of_its_float64_copy(factor, offset):
    X = np.random.default_rng(0).standard_normal((700, 600)) * 0.9 ** np.arange(600)
    X = (X * factor + offset).astype(np.float32)
    single, exact = PCA(3).fit(X), np.linalg.svd(X - X.mean(0, np.float64), full_matrices=False)
    close(single.singular_values_ / exact.S[:3], 1, 1e-6)
    close(np.abs(single.components_ @ exact.Vh[:3].T), np.eye(3), 1e-5)


def test_a_few_components_of_many_equal_the_first_of_all():
    X = blobs(100, 60)[0]
    few, every = PCA(4).fit(X), PCA().fit(X)
    close(few.components_, every.components_[:4])
    close(few.noise_variance_, every.explained_variance_[4:].mean())


@pytest.mark.parametrize(("width", "kept"), [(6, 2), (6, None), (200, 5)])
def test_probabilistic_pca_equals_scikit_learn(width, kept):
    X = blobs(20, width)[0]
    ours, theirs = PCA(kept, whiten=True).fit(X), decomposition.PCA(kept, svd_solver="full").fit(X)
    close(ours.get_covariance(), theirs.get_covariance())
    close(ours.get_precision(), theirs.get_precision())
    close(ours.score_samples(X + 1), theirs.score_samples(X + 1))
    close(ours.score(X), theirs.score(X))


def test_densities_of_scaled_columns_are_in_the_original_units():
    X = blobs(20, 5)[0] * [1, 10, 100, 0.1, 1]
    model = PCA(2, scale=True).fit(X)
    covariance = model.get_covariance()
    close(model.score_samples(X), multivariate_normal(X.mean(axis=0), covariance).logpdf(X))
    close(model.get_precision() @ covariance, np.eye(5))
    close(PCA(scale=True).fit(X).get_covariance(), np.cov(X.T))


@pytest.mark.parametrize("kept", [2, 3])
def test_a_flat_table_has_a_density_within_its_span(kept):
    X = np.column_stack([KITES, KITES @ [0.1, 0.7]])
    model, law = PCA(kept).fit(X), multivariate_normal(cov=np.cov(X.T), allow_singular=True)
    close(model.score_samples(X), law.logpdf(X))
    close(model.get_precision(), np.linalg.pinv(np.cov(X.T), rtol=1e-10))
    assert model.score([[0, 0, 0.001]]) == -np.inf


def test_one_row_at_a_time():
    model = PCA(2)
    for row in [*KITES, [0, 0]]:
        model.partial_fit([row])
    close(model.explained_variance_, [50, 12.5])


def test_a_wide_table():
    model = PCA().fit(np.repeat(KITE, 25_000, axis=1))
    close(model.explained_variance_, [5e6 / 3, 1.25e6 / 3, 0, 0])
    close(model.components_ @ model.components_.T, np.eye(4))


@pytest.mark.parametrize("scales", [[1e-6, 1e6, 1], [1e8, *[1] * 499]], ids=["tall", "wide"])
def test_columns_of_wildly_different_scales_keep_their_small_components(scales):
    X = blobs(30, len(scales))[0] * scales
    model = PCA(3, whiten=True).fit(X)
    close(np.cov(model.transform(X).T), np.eye(3), 1e-6)


@pytest.mark.parametrize("width", [4, 200])
def test_scaling_gives_correlation_pca_with_named_loadings(width):
    X = blobs(20, width)[0] * np.arange(1, width + 1)
    frame = pd.DataFrame(X).add_prefix("c").assign(constant=0.1)
    model = PCA(2, scale=True).fit(frame)
    close(model.explained_variance_, np.linalg.eigvalsh(np.corrcoef(X.T))[:-3:-1])
    loadings = model.loadings()
    assert loadings["feature"].to_list() == list(frame)
    close(loadings["PC2"][:-1], np.corrcoef(X.T, model.transform(frame)[:, 1])[-1, :-1])
    close(model.contributions()["PC1"].sum(), 1)
    close(PCA(scale=True).fit(frame).reconstruct(frame), frame)


def test_labelled_moments_and_weights_fit_too():
    X, y = blobs()
    counts = np.arange(len(y)) % 3
    close(
        PCA().fit_moments(Moments.of(X, y, counts)).components_,
        PCA().fit(X.repeat(counts, 0)).components_,
    )


@pytest.mark.parametrize("wanted", [-1, 0.0, 1.0, 1.5, 3, "all", True, False])
def test_an_impossible_count_is_refused(wanted):
    with pytest.raises(ValueError, match="components"):
        PCA(wanted).fit(KITE)


def test_rounding_never_gives_as_many_components_as_rows():
    random = np.random.default_rng(0)
    for _ in range(20):
        X = np.log(random.normal([20, 1e12, 20], 1, (3, 3)))
        model = PCA(scale=True).fit(X)
        assert model.rank_ <= 2
        assert np.isfinite(model.diagnostics(X).t_squared_p).all()
