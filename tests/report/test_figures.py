"""Figures as an editor sees them: labels, captions, units, close-ups, and the folder of files."""

from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import covaria as cv
from covaria.report.figures import caption_of, figure_of
from covaria.report.plots.style import MARKERS
from tests.report.conftest import STUDIES
from tests.report.test_gallery import apart, drawn, legend, points_of, table_of
from tests.samples import close


def labels_of(ax):
    """The boxes of the labels and the paths of their leader lines, by number, on the page."""

    def by_number(artists, shape):
        return {each.get_gid().split("-")[-2]: shape(each) for each in artists if each.get_gid()}

    ax.figure.canvas.draw()
    return (
        by_number(ax.texts, lambda text: text.get_window_extent()),
        by_number(ax.lines, lambda line: ax.transData.transform_path(line.get_path())),
    )


def count_clear_labels(result):
    count = 0
    for picture in result.gallery.pictures:
        ax = figure_of(picture).axes[0]
        if not any(text.get_gid() for text in ax.texts):
            continue
        boxes, leaders = labels_of(ax)
        points = ax.transData.transform(np.vstack([each.get_offsets() for each in ax.collections]))
        for number, box in boxes.items():
            assert box.count_overlaps([*boxes.values()]) == 1, picture.name
            assert box.padded(1).count_contains(points) == 0, picture.name
            others = (path for owner, path in leaders.items() if owner != number)
            assert not any(path.intersects_bbox(box, filled=False) for path in others), picture.name
        for first, second in combinations(leaders.values(), 2):
            is_one_point = np.allclose(first.vertices[-1], second.vertices[-1])
            assert is_one_point or not first.intersects_path(second, filled=False), picture.name
        count += len(boxes)
    return count


@pytest.mark.parametrize("name", STUDIES)
def test_no_label_covers_a_point_a_label_or_a_leader_line(study, name):
    result = study(name)
    assert count_clear_labels(result) or not result.gallery.scene.misfit.any()


def test_the_labels_of_a_biplot_and_of_outliers_are_clear(shared_data):
    result = cv.pca(shared_data / "pottery" / "INAA_test.csv", label="CORE", log=True)
    assert count_clear_labels(result) > 15


def test_many_classes_get_numbered_centroids(study):
    result = study("lead")
    ax, scene = drawn(result, "centroids"), result.gallery.scene
    assert len(ax.texts) >= 22
    first = scene.labels == result.summary["classes"][0]
    close(ax.collections[0].get_offsets()[0], [scene.axis(n)[first].mean() for n in ("LD1", "LD2")])


def test_the_close_up_has_the_classes_between_which_most_unknowns_are_unsettled():
    X, y = apart()
    X[60:, -1] -= 9
    between = (X[30:40] + X[60:70]) / 2
    new = table_of(np.vstack([between, X[:4]]), [None] * 14)
    result = cv.classify(table_of(X, y), label="kind", unknown=new, method="lda")
    (name,) = [picture.name for picture in result.gallery.pictures if "close-up" in picture.name]
    assert "s" in name.split()
    ax = drawn(result, name)
    assert legend(ax)[:2] == ["b", "c"]
    assert {row.number for row in points_of(ax)[0] if row.is_unknown} == {*range(10)}


def test_an_unknown_has_the_colour_of_its_match_and_a_mark_that_no_class_has():
    X, y = apart()
    result = cv.classify(
        table_of(X, y), label="kind", unknown=table_of(X[30:], y[30:]), method="lda", alpha=1e-6
    )
    _, b, c, *matches = drawn(result, "scores").collections
    for references, unknowns in zip((b, c), matches, strict=True):
        close(unknowns.get_facecolor(), references.get_facecolor())
    assert not {"+", "P", "x", "X"} & {*MARKERS}


def test_the_deciding_bands_are_shaded_on_the_spectrum(study):
    result = study("olive-oil")
    ax = drawn(result, "spectra")
    shaded = [(patch.get_x(), patch.get_x() + patch.get_width()) for patch in ax.patches]
    assert shaded
    close(shaded, [(band["low"], band["high"]) for band in result.summary["deciding_bands"]])
    assert ax.get_xlabel() == "Position in the spectrum"


def test_a_caption_explains_the_marks_that_are_drawn_and_no_others():
    X, y = apart()
    new = table_of(X[:5] + np.array([[0], [0], [0], [0], [9]]), [None] * 5)

    def caption(**settings):
        result = cv.classify(table_of(X, y), label="kind", method="lda", alpha=1e-6, **settings)
        picture = result.gallery.pictures[0]
        return " ".join(caption_of(picture, figure_of(picture)))

    marks = ("crosses", "Rings", "Labels name the unknowns that fit no class")
    assert all(mark in caption(unknown=new) for mark in (*marks, "ellipse"))
    assert not any(mark in caption() for mark in marks)
    assert "Labels" not in caption(unknown=new, names=False)


def test_axes_carry_the_units_of_the_file(tmp_path):
    X, y = apart(10, 2)
    lines = ["kind,Rb,Sr", ",ppm,wt%", *(f"{k},{a},{b}" for k, (a, b) in zip(y, X, strict=True))]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    ax = drawn(cv.discriminant(tmp_path / "t.csv", label="kind", plot="Rb,Sr"), "Rb Sr")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Rb (ppm)", "Sr (wt%)")


def test_figures_are_written_with_their_numbers_and_leave_none_that_is_stale(run):
    X, y = apart(10, 2)
    table_of(X, ["=" + label for label in y]).write_csv("t.csv")
    run("discriminant", "t.csv", "--label", "kind", "--plot", "q,p", "--figures", "paper")
    numbers = pl.read_csv("paper/figure-1-q-p.csv")
    close(numbers["p", "q"].to_numpy(), X)
    assert numbers.row(0)[:2] == ("'=a", "s0")
    with Image.open("paper/figure-1-q-p.png") as picture:
        assert picture.width / picture.info["dpi"][0] * 25.4 == pytest.approx(170, abs=0.2)
    assert 'xmlns="http://www.w3.org/2000/svg"' in Path("paper/figure-1-q-p.svg").read_text("utf-8")
    assert pl.read_csv("paper/table-class-distances.csv").shape == (3, 4)
    assert "Fisher, R. A. (1936)" in Path("paper/methods.txt").read_text("utf-8")

    Path("paper/figure-9-mine.png").write_text("the user's own")
    for folder in ("paper", "fresh"):
        run("line", "t.csv", "--columns", "p,q", "--figures", folder)
    old, new = ({path.name for path in Path(each).iterdir()} for each in ("paper", "fresh"))
    assert old == {*new, "figure-9-mine.png"}
