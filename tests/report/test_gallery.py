"""The pictures of each workflow agree with its verdicts."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.report.document import RowId
from covaria.report.figures import figure_of
from covaria.report.pictures import sample
from covaria.tables import dataset
from tests.samples import blobs, close


def table_of(X, y):
    frame = pl.DataFrame(X, [*"pqrstu"][: X.shape[1]], orient="row", nan_to_null=True)
    return frame.with_columns(
        id=pl.Series([f"s{row}" for row in range(len(X))]), kind=pl.Series(y, dtype=pl.String)
    )


def apart(size=30, width=4, seed=0):
    """Classes a and b differ in the second column, and b and c in the last."""
    X = np.random.default_rng(seed).normal(10, 1, (3 * size, width))
    X[size:, 1] += 12
    X[2 * size :, -1] += 12
    return X, np.repeat([*"abc"], size).tolist()


def drawn(result, name):
    (picture,) = [each for each in result.gallery.pictures if each.name == name]
    return figure_of(picture).axes[0]


def points_of(ax):
    """The ids of the rows that a figure of the report holds, and where each is drawn."""
    points = ax.figure.drawing.points
    return [*points], np.array([*points.values()])


def legend(ax):
    return [" ".join(text.get_text().split()) for text in ax.get_legend().get_texts()]


def test_all_of_1500_unknowns_are_drawn_and_the_misfits_named():
    new, _ = apart(500, seed=1)
    new[-3:, 0] += 30
    new[-10, 2] = np.nan
    result = cv.classify(
        table_of(*apart()), label="kind", unknown=table_of(new, [None] * 1500), method="lda"
    )
    ax = drawn(result, "scores")
    assert sum(name.is_unknown for name in points_of(ax)[0]) == 1500
    assert {"s1497", "s1498", "s1499"} <= {text.get_text() for text in ax.texts}
    rings = ax.collections[-1].get_offsets()
    assert len(rings) == (result.rows["verdict"] == "none").sum()
    verdict, candidates, values = result.gallery.scene.explain(RowId("s1499", 1499, True)).parts
    assert "fits no class" in verdict
    assert [row[-1] for row in candidates.rows] == ["ruled out"] * 3
    assert (values.rows[0][0], values.rows[0][1].value) == ("p", new[-1, 0])


def test_the_default_pair_is_the_best_and_a_chosen_one_comes_first():
    X, y = apart()
    result = cv.classify(table_of(X, y), label="kind", method="lda", plot="R,p")
    assert [each.name for each in result.gallery.pictures[:3]] == ["r p", "scores", "q s"]
    ax = drawn(result, "r p")
    ids, places = points_of(ax)
    close(places, X[[name.number for name in ids]][:, [2, 0]])


def test_the_pair_that_is_confused_is_drawn_and_its_rows_listed():
    X, y = apart()
    X[60:, -1] -= 11
    result = cv.classify(
        table_of(np.vstack([X, X[:5]]), y + [None] * 5), label="kind", method="lda"
    )
    ax = drawn(result, "distances")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Distance to b", "Distance to c")
    held_out = cv.evaluate(cv.LinearDiscriminantAnalysis(priors="equal"), X, y, cv="loo")
    listed = result.gallery.sections[0].parts[0].rows
    wrong = sorted(row[0].number for row in listed if row[1].word == "wrong")
    assert wrong == [*np.flatnonzero(held_out.predictions != y)]


def test_one_list_holds_the_references_to_check_and_blames_a_label_only_on_evidence():
    X, y = apart()
    y[3], X[40, 2] = "b", 170
    result = cv.classify(table_of(X, y), label="kind", method="lda", clean=False)
    (listed,) = [each for each in result.worded_sections() if each.title == "References to check"]
    looks = [row[:2] for row in listed.parts[0].rows]
    assert looks == [["s3", "mislabelled?"], ["s40", "atypical"]]
    scene = result.gallery.scene
    assert [scene.roles[row.number].split(", ")[-1] for row in scene.worst_first()] == [
        "mislabelled?",
        "atypical",
    ]


def test_pca_draws_unlabelled_rows_and_rows_with_gaps_and_names_its_outliers():
    X, y = apart()
    X[3, 0], X[40, 2], y[40:45] = np.nan, 25, [None] * 5
    result = cv.pca(table_of(X, y), label="kind", components=2)
    assert len(points_of(drawn(result, "scores"))[0]) == 90
    listed = result.worded_sections()[1].parts[0].rows
    flagged = result.rows.filter(pl.min_horizontal("t_squared_p", "q_p") < 0.01)["id"]
    assert {row[0].name for row in listed} == set(flagged)
    assert (listed[0][0].name, listed[0][-1]) == ("s40", "r high")
    answer = " ".join(repr(result).split("Outliers")[0].split())
    assert f"Of 90 samples, {len(flagged)} " in answer
    assert "s40" in answer
    assert re.search(r"PC1 \(.*?\) is led by [qs] \(\+0\.\d\d\) and [qs] ", answer)
    assert "kept: 2" in legend(drawn(result, "scree"))


def test_the_outliers_of_a_wide_table_are_those_of_its_written_rows():
    X = np.random.default_rng(0).normal(size=(30, 200))
    result = cv.pca(pl.DataFrame(X), components=5)
    flagged = (result.rows.select(pl.min_horizontal("t_squared_p", "q_p")) < 0.01).sum().item()
    assert result.gallery.scene.misfit.sum() == flagged <= 2


def test_the_scree_plot_marks_the_components_that_are_kept():
    result = cv.pca(table_of(*apart()), ignore="kind")
    assert f"kept: {result.summary['kept']}" in legend(drawn(result, "scree"))
    assert "the rest" in legend(drawn(result, "scree"))


def test_a_sample_of_a_large_table_keeps_rare_classes_and_outliers_and_says_so(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 300)
    X, y = apart(1000)
    X[-1, 0], y[5:8] = 17, ["rare"] * 3
    gallery = cv.pca(table_of(X, y), label="kind", components=2).gallery
    assert {5, 6, 7, 2999} <= {name.number for name in gallery.scene.ids}
    assert f"sample of {len(gallery.scene.ids)} of the 3,000 rows" in gallery.pictures[0].caption


def test_a_streamed_table_gives_the_sample_that_it_would_in_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(sample, "MOST_ROWS", 300)
    table = table_of(*apart(600))
    for part in range(3):
        table[600 * part : 600 * (part + 1)].write_csv(tmp_path / f"{part}.csv")
    held = cv.classify(tmp_path, label="kind", method="lda", cv="none").gallery.scene
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 1000)
    streamed = cv.classify(tmp_path, label="kind", method="lda", cv="none").gallery.scene
    assert streamed.ids == held.ids
    close(streamed.measured, table[[name.number for name in held.ids], :4].to_numpy())


def test_a_single_class_is_drawn_against_the_limit_of_its_verdicts():
    X, _ = apart()
    X[60:] = np.random.default_rng(1).normal(10, 4, (30, 4))
    X[60:75, 0] = np.nan
    result = cv.classify(table_of(X[np.r_[:30, 60:90]], ["a"] * 30 + [None] * 30), label="kind")
    ax = drawn(result, "acceptance")
    (limit,) = [line.get_xydata() for line in ax.lines if line.get_linestyle() == "--"]
    above = {
        name.name
        for name, (h, q) in zip(*points_of(ax), strict=True)
        if name.is_unknown and q > np.interp(h, *limit.T, right=-1)
    }
    assert 0 < len(above) < 30
    assert above == set(result.rows.filter(verdict="none")["id"])


def test_the_page_of_a_grouping_lists_each_row_with_its_group():
    X, y = apart()
    result = cv.group(table_of(X, y), ignore="kind")
    listed = result.gallery.sections[0].parts[0].rows
    assert [(row[0].name, row[2]) for row in listed] == result.rows["id", "group"].rows()
    assert all((row[1].text == "none of these") == (row[2] is None) for row in listed)


def test_a_ratio_can_be_plotted():
    X, y = apart()
    result = cv.discriminant(table_of(X, y), label="kind", ratio="p:q", plot="p:q,s")
    close(points_of(drawn(result, "p/q s"))[1][:, 0], X[:, 0] / X[:, 1])


def test_the_discriminant_answer_counts_the_axes_that_are_needed(shared_data):
    result = cv.discriminant(shared_data / "vowel" / "vowel.train", label="y")
    assert repr(result).startswith("3 discriminant axes hold 95.8% of the separation")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--plot", "p,Zr", "--report", "r.html"], "cannot draw 'Zr'"),
        (["--plot", "p", "--figures", "paper"], "2 to 6 columns"),
        (["--report", "r.pdf"], "name it r.html"),
        (["--figures", "t.csv"], "is a file"),
        (["--figures", "no/such"], "does not exist"),
    ],
)
def test_a_bad_request_is_explained_and_writes_nothing(run, options, message):
    table_of(*apart(5)).write_csv("t.csv")
    assert message in run("pca", "t.csv", *options, status=2).err
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_figures_do_not_join_a_folder_of_data(run):
    table_of(*apart(5)).write_csv("t.csv")
    assert "another folder" in run("pca", ".", "--figures", ".", status=2).err


SHAPES = {
    "one class": (30, 3, 1),
    "one column": (20, 1, 3),
    "two classes": (20, 2, 2),
    "wide": (4, 60, 3),
    "pairs": (2, 3, 4),
    "many classes": (4, 3, 70),
}


@pytest.mark.parametrize(
    ("command", "shape"),
    [
        *product(["classify"], SHAPES),
        *product(["discriminant", "pca"], ["one column", "wide"]),
        ("discriminant", "pairs"),
    ],
)
def test_every_shape_gets_pictures_from_the_fit_and_from_the_saved_model(run, shape, command):
    quick = ["--cv", 2] * (command == "classify")
    X, y = blobs(*SHAPES[shape])
    new = X[:3] * 9
    new[1, 0] = np.nan
    labels = [*np.char.add("c", y.astype(str)), None, None, None]
    table = pl.DataFrame(np.vstack([X, new]), nan_to_null=True)
    table.with_columns(kind=pl.Series(labels)).write_csv("t.csv")
    run(command, "t.csv", "--label", "kind", "--save", "model", "--report", "first.html", *quick)
    assert "<figure" in Path("first.html").read_text()
    pictures = cv.predict("model", "t.csv").gallery.pictures
    assert figure_of(pictures[0]).axes[0].has_data()


@pytest.mark.parametrize("options", [("--robust",), ("--lines", "2"), ("--by", "track")])
def test_lines_get_pictures(run, options):
    along = np.linspace(0, 9, 60)
    across = np.arange(60) % 2 * along + np.random.default_rng(0).normal(0, 0.02, 60)
    pl.DataFrame({"x": along, "y": across, "track": ["p", "q"] * 30}).write_csv("points.csv")
    run("line", "points.csv", *options, "--report", "report.html")
    assert Path("report.html").read_text().count("<figure") == 2


def test_a_far_reference_is_in_the_same_list_once_and_can_be_found_in_the_pictures():
    X, y = apart()
    y[3], X[40, 2] = "b", 900
    result = cv.classify(
        table_of(X, y).with_columns(id=pl.lit("s")), label="kind", id="id", replicates="none", cv=3
    )
    sections = {section.title: section.parts for section in result.worded_sections()}
    assert "Wild cells" not in sections
    (table,) = sections["References to check"]
    rows = {row[0]: dict(zip(table.header, row, strict=True)) for row in table.rows}
    assert rows.keys() == {"s (4 of 90)", "s (41 of 90)"}
    assert rows["s (41 of 90)"]["farthest value"].startswith("r 900, median ")
    assert sum(finding.text.startswith("Check") for finding in sections["Findings"]) == 1
    assert sorted(row.number for row in result.gallery.scene.worst_first()) == [3, 40]
