import doctest
import inspect
import re
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.path import Path

import covaria as cv
from covaria import plot
from covaria.report.figures import Picture, figure_of, numbers_of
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


def test_thirty_classes_are_in_the_legend_and_many_rows_are_thinned(ax):
    X, y = blobs(1000, 4, 30)
    plot.scores(LDA().fit(X, y), X, np.char.add("source ", y.astype(str)), ax=ax)
    ax.figure.draw_without_rendering()
    assert sum(text.get_text().startswith("source") for text in ax.get_legend().texts) == 30
    assert len(drawn_points(ax)) < 6500
    assert ax.figure.bbox.contains(*ax.get_legend().get_window_extent().min)


def test_a_spectrum_is_drawn_as_curves_over_its_wavelengths(ax):
    frame = pd.DataFrame(blobs(5, 80)[0], columns=[str(400 + 2 * n) for n in range(80)])
    model = cv.PCA().fit(frame)
    curve = plot.loadings(model, ax=ax).lines[1].get_xydata()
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


@pytest.mark.parametrize("name", plot.__all__)
def test_each_plot_documents_its_parameters_and_its_example_runs(name):
    function = getattr(plot, name)
    described = " ".join(re.findall(r"(?m)^\s*([\w, ]+) : ", function.__doc__))
    assert re.findall(r"\w+", described) == [*inspect.signature(function).parameters]
    (example,) = doctest.DocTestFinder().find(function, globs={})
    assert doctest.DocTestRunner().run(example).failed == 0 < len(example.examples)
    pyplot.close("all")


def plate(draw, *arguments, **keywords):
    return figure_of(Picture("", partial(draw, *arguments, **keywords)))


def test_a_few_outliers_go_to_the_edge_and_keep_their_numbers():
    X, y = blobs(50, 2)
    X[:2] = [[500, 0], [0, -900]]
    (ax,) = plate(plot.pair, X, y, 0, 1).axes
    assert np.ptp(X[2:], axis=0) / np.ptp(ax.viewLim.get_points(), axis=0) == pytest.approx(
        [0.8, 0.8], abs=0.15
    )
    assert all(ax.viewLim.contains(*point) for point in drawn_points(ax))
    assert (500, 0) in numbers_of(ax.figure)[:, 2:].rows()
    assert "far out" in ax.get_legend().get_texts()[-1].get_text()


def test_a_small_far_class_is_no_outlier(ax):
    X, y = blobs(100, 2)
    X[:4], y[:4] = X[:4] + 200, 3
    assert plot.pair(X, y, 0, 1, ax=ax).get_xlim()[1] > 200


def test_twelve_classes_and_eight_lines_differ_in_colour_and_in_shape(ax):
    X, y = blobs(10, 2, 12)
    handles = plot.pair(X, y, 0, 1, coverage=None, ax=ax).get_legend().legend_handles
    tracks = X.reshape(8, 15, 2)
    lines = plot.line(cv.fit_line(tracks), tracks, ax=Figure().add_subplot())
    for count, each in ((12, handles), (8, lines.get_legend().legend_handles)):
        assert len({h.get_color() for h in each}) == len({h.get_marker() for h in each}) == count
    assert {*"12345678"} <= {text.get_text() for text in lines.texts}


def test_long_names_of_many_classes_are_whole_and_inside_the_figure():
    X, y = blobs(5, 2, 25)
    names = np.array([f"Democratic Republic of the Congo / Province {code}" for code in range(25)])
    held_out = cv.evaluate(LDA(), X, names[y])
    for draw in (partial(plot.pair, X, names[y], 0, 1), partial(plot.confusion, held_out)):
        figure = figure_of(Picture("", draw))
        figure.canvas.draw()
        (ax,) = figure.axes
        texts = ax.get_legend().get_texts()[:25] if ax.get_legend() else ax.get_yticklabels()
        assert [" ".join(text.get_text().split(": ")[-1].split()) for text in texts] == [*names]
        corners = [corner for text in texts for corner in text.get_window_extent().corners()]
        assert all(figure.bbox.contains(*corner) for corner in corners)


def test_spectra_are_drawn_by_class_with_importance_beneath(ax):
    X, y = blobs(5, 80)
    names = [f"{400 + 2 * n} nm" for n in range(80)]
    plot.spectra(X, y, names=names, importance=np.eye(80)[30], ax=ax)
    close(ax.lines[1].get_xydata(), np.column_stack([400 + 2 * np.arange(80), X[y == 1].mean(0)]))
    strip = ax.collections[-1].get_paths()[0].vertices
    assert strip[strip[:, 1].argmax(), 0] == 460


@pytest.mark.parametrize(("model", "is_pooled"), [(LDA(), True), (QDA(), False)])
def test_a_profile_is_in_the_deviations_that_the_model_measures_by(model, is_pooled):
    X, y = blobs()
    X[y == 0, 1] *= 5
    row = X[y == 0].mean(axis=0) + np.arange(1, 5)
    figure = plate(plot.profile, model.fit(X, y), row, against=0)
    variances = np.array([X[y == code].var(axis=0, ddof=1) for code in range(3)])
    spreads = np.sqrt(variances.mean(axis=0) if is_pooled else variances[0])
    close(numbers_of(figure)[:, -1].to_numpy(), [1, 2, 3, 4] / spreads, 0.02)


def test_plots_take_arrays_on_a_device():
    xp = pytest.importorskip("array_api_strict")
    host, labels = blobs(width=2)
    X, y = (xp.asarray(each, device=xp.Device("device1")) for each in (host, labels))
    pca, model, track = cv.PCA().fit(X), LDA().fit(X, y), cv.fit_line(host)
    for draw in (
        partial(plot.scores, model, X, y, unknown=X, fits=y > 0),
        partial(plot.biplot, pca, X, y),
        partial(plot.influence, pca, X),
        partial(plot.pair, X, y, 0, 1, unknown=X),
        partial(plot.spectra, X, y, unknown=X, importance=xp.abs(X[0, :])),
        partial(plot.regions, model, X, y, unknown=X),
        partial(plot.distances, model, X, y, 0, 1, unknown=X),
        partial(plot.profile, model, X[0, :]),
        partial(plot.sphering, X, unknown=X),
        partial(plot.principal_against_discriminant, X, y),
        partial(plot.line, track, X),
        partial(plot.rotated_track, track, X),
        partial(plot.lines_on_image, track, X),
        partial(plot.linear_map, X[:2, :]),
    ):
        assert draw(ax=Figure().add_subplot()).has_data()
