import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path

import covaria as cv
from covaria import plot
from tests.samples import LDA, QDA, Prototypes, blobs, close

matplotlib.use("agg")


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def drawn_points(ax):
    return np.concatenate([dots.get_offsets() for dots in ax.collections])


def test_scores_are_the_models_and_an_ellipse_holds_what_it_says(ax):
    X, y = blobs(1000)
    model = LDA().fit(X, y)
    assert plot.scores(model, X, y, coverage=0.8, ax=ax) is ax
    scores = model.transform(X)
    close(drawn_points(ax), scores[y.argsort(kind="stable")])
    for code, outline in enumerate(ax.lines):
        inside = Path(outline.get_xydata()).contains_points(scores[y == code])
        assert inside.mean() == pytest.approx(0.8, abs=0.04)
    assert f"{model.explained_variance_ratio_[0]:.1%}" in ax.get_xlabel()
    assert "holds 80%" in ax.get_legend().get_texts()[-1].get_text()


def test_names_stay_text(ax):
    X, y = blobs()
    labels = np.array(["_hidden", r"$\broken{$", "Кварц " * 20])[y]
    plot.scores(cv.PCA().fit(X), X, labels, ax=ax).figure.draw_without_rendering()
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert {"_hidden", r"\$\broken{\$"} < set(texts)
    assert ("Кварц " * 20).split() in [text.split() for text in texts]


def test_thirty_classes_are_named_without_overlap_and_many_rows_are_thinned(ax):
    X, y = blobs(1000, 4, 30)
    plot.scores(LDA().fit(X, y), X, np.char.add("source ", y.astype(str)), ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [matplotlib.text.Text.get_window_extent(text) for text in ax.texts]
    assert len(boxes) == 30
    assert max(box.count_overlaps(boxes) for box in boxes) == 1
    assert len(drawn_points(ax)) < 6500
    assert ax.figure.bbox.contains(*ax.get_legend().get_window_extent().min)


def test_a_spectrum_is_drawn_as_curves_over_its_wavelengths(ax):
    frame = pd.DataFrame(blobs(5, 80)[0], columns=[str(400 + 2 * n) for n in range(80)])
    model = cv.PCA().fit(frame)
    curve = plot.loadings(model, ax=ax).lines[0].get_xydata()
    close(curve, np.column_stack([400 + 2 * np.arange(80), model.components_[0]]))


def test_the_limits_drawn_are_the_models(ax):
    X, y = blobs()
    model = QDA().fit(X, y)
    plot.distances(model, X, y, 0, 2, alpha=0.2, ax=ax)
    beyond = drawn_points(ax)[:, 0] > ax.lines[0].get_xdata()[0]
    assert beyond.sum() == (model.typicality(X)[:, 0] < 0.2).sum()


def test_sphering_keeps_area_and_makes_a_circle(ax):
    members = blobs(50, 2)[0] * [1, 5]
    points = drawn_points(plot.sphering(members, ax=ax))
    close(np.cov(points.T), np.linalg.det(np.cov(members.T)) ** 0.5 * np.eye(2))


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[1.2, 0.5], [0.2, 1.2]], ["stretched by 1.52", "stretched by 0.884"]),
        ([[1, 1], [0, 1]], ["stretched by 1"]),
        ([[0, -1], [1, 0]], ["no real eigenvector"]),
    ],
)
def test_a_linear_map_shows_its_real_eigenvectors(ax, matrix, expected):
    legend = plot.linear_map(matrix, ax=ax).get_legend()
    assert [text.get_text() for text in legend.get_texts()[2:]] == expected


def test_each_plot_makes_its_own_labelled_axes():
    from matplotlib import pyplot

    X, y = blobs(width=2)
    pca, model, track = cv.PCA().fit(X), Prototypes().fit(X, y), cv.fit_line(X, robust=True)
    for ax in (
        plot.scree(pca),
        plot.biplot(pca, X, y),
        plot.influence(cv.PCA(1).fit(X), X),
        plot.scores(LDA(1).fit(X, y), X, y, unknown=X[:3]),
        plot.regions(model, X, y),
        plot.principal_against_discriminant(X, y),
        plot.confusion(cv.evaluate(QDA(), X, y)),
        plot.profile(model, X[0]),
        plot.line(track, X),
        plot.rotated_track(track, X),
        plot.lines_on_image([track], np.eye(9)),
    ):
        assert ax.has_data()
        assert ax.get_xlabel()
    pyplot.close("all")
    with pytest.raises(ValueError, match="needs a fitted PCA"):
        plot.scree(model)


@pytest.mark.parametrize("factor", [0, 1e-20, 1e-3, 1e20])
def test_two_columns_of_unlike_spread_are_drawn_by_their_scores(ax, factor):
    X, y = blobs(width=2)
    plot.principal_against_discriminant(X * [1, factor], y, ax=ax).figure.savefig(io.BytesIO())
    assert ax.get_xlabel().startswith("PC1")
