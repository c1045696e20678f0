import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.metrics import adjusted_rand_score

import covaria as cv
from benchmarks.groups import KNOWN
from covaria import group
from covaria.estimators.mixture import GaussianMixture
from covaria.tables import dataset

COLUMNS = ["Rb", "Sr", "Zr", "Nb"]


def sherds(sizes=(50, 40, 30), seed=0):
    """Three sources, each high in one element."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    logs = np.random.default_rng(seed).normal(4, 0.1, (len(y), 4)) + np.eye(4)[y]
    table = pl.DataFrame(np.exp(logs), COLUMNS, orient="row")
    return table.insert_column(0, pl.Series("sherd", [f"s{row}" for row in range(len(y))])), y


def test_names_the_groups_their_columns_and_the_strays():
    table, y = sherds()
    table = table.vstack(
        pl.DataFrame([["odd", 150.0, 150.0, 150.0, 20.0]], table.schema, orient="row")
    )
    result = group(table)
    summary, rows = result.summary, result.rows
    assert summary["groups"] == 3
    assert [columns[0] for columns in summary["set_apart_by"].values()] == [
        "high Rb",
        "high Sr",
        "high Zr",
    ]
    assert min(summary["stability"].values()) > 0.95
    assert [count["groups"] for count in summary["evidence"]][:4] == [1, 2, 3, 4]
    assert rows.columns[:4] == ["id", "group", "probability", "typicality"]
    assert rows["group"][-1] is None
    assert rows["group"].null_count() == summary["unassigned"] <= 5
    assert adjusted_rand_score(y, rows["nearest"][:-1]) == 1
    assert "odd" in result.details
    assert "accura" not in repr(result).lower()
    found = GaussianMixture().fit_predict(table.select(COLUMNS))
    assert rows["nearest"].to_list() == [f"G{code + 1}" for code in found]


def test_a_row_with_a_wild_cell_is_in_no_group_and_one_with_a_gap_keeps_its_own():
    table = sherds()[0]
    table[7, "Nb"], table[60, "Zr"] = 7e4, None
    result = group(table)
    assert result.rows["group"].gather([7, 60]).to_list() == [None, "G2"]
    assert result.rows["nearest"].n_unique() == 3


def test_one_even_composition_is_one_group(shared_data):
    assert group(shared_data.parent / "cases/flat_composition.csv").summary["groups"] == 1


@pytest.mark.parametrize(("size", "width"), [(150, 3), (400, 4), (600, 6)])
def test_closure_neither_makes_groups_nor_hides_them(size, width):
    random = np.random.default_rng(0)
    shares = 100 * random.dirichlet(np.ones(width), size)
    units = np.geomspace(1, 1e4, width)
    table = np.c_[shares.round(2) * units, random.normal(7, 0.5, size)]
    assert GaussianMixture().fit(table).n_components_ == 1
    y = np.arange(size) % 3
    parts = np.exp(random.normal(0, 0.2, (size, width)) + np.eye(width)[y])
    found = GaussianMixture().fit_predict(parts / parts.sum(axis=1, keepdims=True))
    assert adjusted_rand_score(y, found) > 0.95


def test_skewed_groups_too_small_for_deep_valleys_are_found():
    random, y, counts = np.random.default_rng(0), np.repeat(np.arange(6), 20), []
    for _ in range(5):
        logs = 3.9 * np.eye(6)[y] + random.normal(size=(120, 6))
        counts.append(GaussianMixture().fit(np.exp(logs / 3)).n_components_)
    assert counts.count(6) >= 4


def test_the_evidence_bears_out_the_count_and_a_close_second_is_named():
    random, seconds = np.random.default_rng(0), []
    for gap in [*np.linspace(3, 4.5, 12), 8]:
        values = random.normal(size=(70, 3))
        values[:35, 0] += gap
        result = group(pl.DataFrame(values))
        summary, text = result.summary, " ".join(result.details.split())
        [row] = [row for row in summary["evidence"] if row["groups"] == summary["groups"]]
        if summary["groups"] > 1 and "chosen by shape" not in text:
            is_bimodal = row["valley"] > 1.8 and row["bimodality"] > row["bimodality_needed"]
            assert row["valley"] > row["needed"] or is_bimodal
        seconds.append(summary["runner_up"])
        assert ("would fit almost as well" in text) == (summary["runner_up"] is not None)
    assert {1, 2} & {*seconds}
    assert seconds[-1] is None


def test_groups_that_only_their_shapes_part_are_said_to_be_so():
    random, y = np.random.default_rng(0), np.repeat([0, 1], 200)
    X = random.normal(size=(400, 2)) * np.array([[4, 0.5], [0.5, 4]])[y] + [0, 6] * y[:, None]
    result = group(pl.DataFrame(X))
    assert result.summary["groups"] > 1
    assert "chosen by shape" in result.details
    assert "skewed cloud" in result.methods_paragraph
    assert "skewed cloud" not in group(sherds()[0]).methods_paragraph


def test_a_dozen_wide_rows_with_gaps_are_not_taken_for_strays():
    random = np.random.default_rng(1)
    for _ in range(8):
        values = random.normal(size=(212, 60))
        values[random.random(values.shape) < 0.2] = np.nan
        assert group(pl.DataFrame(values[:12], orient="row")).summary["unassigned"] <= 2


def test_the_rows_keep_their_samples_as_they_were_written():
    table, y = sherds()
    table = table.with_columns(piece=pl.format("p{}", pl.int_range(120) // 2), source=y)
    assert group(table, label="source", replicates="piece").rows["piece"].equals(table["piece"])


def test_typicality_is_held_out():
    values = np.random.default_rng(0).normal(size=(90, 20))
    values[:45] += 3
    result = group(pl.DataFrame(values))
    fitted = result.model.typicality(values).max(axis=1)
    assert result.rows["typicality"].mean() == pytest.approx(0.5, abs=0.1)
    assert fitted.mean() > result.rows["typicality"].mean()


def test_a_row_is_given_the_group_that_a_fit_without_it_finds_likeliest(wine):
    rows = group(wine.drop(columns="cultivar")).rows
    assert rows["probability"].min() > 1 / rows["nearest"].n_unique()


def test_a_count_can_be_asked_for_and_stability_shows_a_false_one():
    cloud = pl.DataFrame(np.random.default_rng(0).normal(size=(120, 5)))
    assert group(cloud).summary["groups"] == 1
    summary = group(cloud, groups=4).summary
    assert summary["groups"] == 4
    assert max(summary["stability"].values()) < 0.75


def test_refines_given_groups():
    table, y = sherds()
    labels = np.array(["north", "south", "east"], object)[y]
    labels[[0, 1, 2]], labels[[60, 61]] = "south", None
    odd = [["odd", 150.0, 150.0, 150.0, 20.0], ["lost", 20.0, 20.0, 20.0, 200.0]]
    table = table.vstack(pl.DataFrame(odd, table.schema, orient="row"))
    result = group(table.with_columns(source=pl.Series([*labels, "east", None])), label="source")
    verdicts = {row[0]: row[1:] for row in result.rows.select("id", "proposal", "group").rows()}
    assert [verdicts[f"s{row}"] for row in (0, 1, 2)] == [("move", "north")] * 3
    assert verdicts["s60"] == verdicts["s61"] == ("admit", "south")
    assert (verdicts["odd"], verdicts["lost"]) == (("remove", None), (None, None))
    assert result.summary["proposals"]["move"] == 3
    assert result.summary["proposals"]["remove"] <= 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"groups": "many"}, "auto or a count"), ({"groups": 2, "label": "sherd"}, "Leave one out")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(cv.InputError, match=message):
        group(sherds()[0], **settings)


def test_from_no_labels_to_references_a_model_and_a_report(run, tmp_path):
    sherds()[0].write_csv(tmp_path / "sherds.csv")
    sherds(seed=1)[0].write_csv(tmp_path / "new.csv")
    outputs = ["--out", "groups.csv", "--save", "groups.covaria", "--report", "groups.html"]
    assert run("group", "sherds.csv", *outputs, "--json")["groups"] == 3
    assert (tmp_path / "groups.html").read_text("utf-8").count("<figure") >= 3
    summary = run("classify", "groups.csv", "--label", "group", "--method", "lda", "--json")
    assert summary["features"] == COLUMNS
    run("predict", "groups.covaria", "new.csv", "--out", "new-groups.csv")
    assert (
        pl.read_csv("new-groups.csv")["nearest"].to_list()
        == ["G1"] * 50 + ["G2"] * 40 + ["G3"] * 30
    )


@pytest.mark.parametrize("label", [None, "source"])
def test_a_streamed_table_gives_the_groups_of_one_in_memory(label, tmp_path, monkeypatch):
    table, y = sherds((2000, 1000, 60))
    y[:5] = 1
    table.with_columns(source=np.array(["a", "b", "c"])[y]).write_csv(tmp_path / "sherds.csv")
    held = group(tmp_path / "sherds.csv", label=label)
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 1000)
    streamed = group(tmp_path / "sherds.csv", label=label)
    assert streamed.summary["groups"] == 3
    assert streamed.rows["nearest"].equals(held.rows["nearest"])
    # A member is left out with the probability alpha. On Gaussian rows a Pareto tail is cautious.
    for result in (held, streamed):
        count = result.summary["unassigned"]
        assert binomtest(count, len(y), 0.01, "greater").pvalue > 0.01
        assert binomtest(count, len(y), 0.005, "less").pvalue > 0.01
    assert not label or streamed.summary["proposals"]["move"] == 5


def test_agrees_with_the_known_classes_of_real_tables(shared_data):
    indices = []
    for path, label in KNOWN.values():
        known = pl.read_csv(path, infer_schema_length=None)[label]
        indices.append(adjusted_rand_score(known, group(path, ignore=[label]).rows["nearest"]))
    assert np.mean(indices) > 0.78


def test_groups_of_few_samples_are_not_torn_apart(shared_data):
    summary = group(shared_data / "toolstone/sources.csv", label="Locality").summary
    assert summary["proposals"]["move"] < 0.05 * summary["rows"]


def test_the_order_of_columns_with_gaps_changes_no_group():
    random = np.random.default_rng(1)
    X = random.normal(size=(75, 5)) + np.repeat(random.normal(size=(3, 5)) * 3, 25, axis=0)
    X[random.random(X.shape) < 0.1] = np.nan
    table = pl.DataFrame(X, ["Fe", "Mn", "Rb", "Sr", "Zr"]).fill_nan(None)
    one, other = (group(each).rows for each in (table, table[:, ::-1]))
    assert one["group"].equals(other["group"])
    assert np.allclose(one["typicality"], other["typicality"])


def test_kept_groups_are_fitted_as_given_and_changes_are_only_proposed():
    table, y = sherds()
    given = np.array([*"ABC"], object)[y]
    given[:2] = "B", None
    result = group(table.with_columns(kiln=pl.Series([*given])), label="kiln", keep=True)
    assert result.rows["group"].to_list() == [*given]
    assert result.rows["proposal", "proposed"][:2].rows() == [("move", "A"), ("admit", "A")]
    assert result.summary["sizes"] == {"A": 48, "B": 41, "C": 30}
    assert result.saved.model.moments.counts.tolist() == [48, 41, 30]


@pytest.mark.parametrize("label", [None, "given"])
def test_a_code_counts_as_a_value_without_cleaning(label):
    values = np.random.default_rng(0).normal(50, 1, (80, 3)) + np.arange(80)[:, None] % 2 * 10
    values[:4, 0] = -999
    table = pl.DataFrame(values, [*"abc"]).with_columns(given=np.array([*"AB"] * 40))
    cleaned, kept = (
        cv.group(table, label=label, columns="a,b,c", clean=clean) for clean in (True, False)
    )
    assert cleaned.rows["typicality"][:4].min() > 0.01
    assert not kept.rows["typicality"][:4].equals(cleaned.rows["typicality"][:4])
