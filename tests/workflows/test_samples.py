import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix

import covaria as cv
from covaria.core.errors import InputError
from covaria.workflows import unknowns

KINDS = np.array(["a", "b", "c"])


def readings(samples, each, seed, apart=1.5, within=1.0):
    """Samples vary by 0.5 about their class, and readings by `within` about their sample."""
    random, numbers = np.random.default_rng(seed), np.arange(samples).repeat(each)
    centres = apart * np.eye(3, 4)[np.arange(samples) % 3] + random.normal(0, 0.5, (samples, 4))
    values = centres[numbers] + random.normal(0, within, (len(numbers), 4))
    return pl.DataFrame(values, [*"wxyz"]).with_columns(
        kind=KINDS[numbers % 3], sample=pl.Series([f"S{n}" for n in numbers])
    )


def classify(table, unknown, **options):
    settings = {"label": "kind", "method": "lda", "replicates": "sample", "cv": 5, **options}
    return cv.classify(table, unknown=unknown, **settings)


def words(result):
    return " ".join(result.details.split())


@pytest.mark.parametrize("method", ["auto", "lda", "qda"])
def test_more_readings_sharpen_the_answer_and_keep_its_rates(method):
    result = classify(readings(240, 4, 0), None, method=method, alpha=0.05)
    assert result.summary["by_reading"]["within_share"] == pytest.approx(1 / 1.25, abs=0.08)
    accuracies = []
    for each in (1, 2, 4):
        found = cv.predict(result, readings(1500, each, each))
        test, rows = found.summary["test"], found.rows if each == 1 else found.samples
        assert test["own_class_excluded"] == pytest.approx(0.05, abs=0.03)
        assert rows["probability"].mean() == pytest.approx(test["accuracy"], abs=0.04)
        accuracies.append(test["accuracy"])
    assert accuracies == sorted(accuracies)
    assert result.summary["interval"][0] < accuracies[-1] < result.summary["interval"][1]


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_readings_that_only_repeat_each_other_add_nothing(seed):
    result = classify(readings(90, 3, seed, within=1e-4), readings(30, 3, seed + 1, within=1e-4))
    samples, singles = result.samples, result.rows[::3]
    assert result.summary["by_reading"]["within_share"] < 0.03
    assert samples["nearest"].equals(singles["nearest"])
    assert np.allclose(samples["typicality"], singles["typicality"], atol=0.03)
    # The held-out samples may show that the probabilities are too high, but cannot raise them.
    assert (samples["probability"] - singles["probability"]).is_between(-0.1, 0.005).all()


def test_samples_are_written_named_and_saved(tmp_path):
    new = readings(6, 3, 1, apart=12, within=0.2)
    new[4, "w"], new[4, "x"], new[7, "z"] = 12, 0, None
    new = new.sample(len(new), shuffle=True, seed=0).drop("kind")
    table, files = readings(60, 3, 0, apart=12, within=0.2), {"save": tmp_path / "m.covaria"}
    result = classify(
        table, new, replicates=None, alpha=0.003, out_samples=tmp_path / "s.csv", **files
    )
    written = pl.read_csv(tmp_path / "s.csv")
    others = result.rows.drop("answer").columns
    assert written.columns == ["sample", "answer", "readings", *others, "readings_disagree"]
    assert written["sample"].equals(new["sample"].unique(maintain_order=True))
    assert written.sort("sample")["assigned"].to_list() == ["a", None, "c", "a", "b", "c"]
    assert set(written["readings"]) == {3}
    assert result.summary["samples"]["disagreeing"] == ["S1"]
    assert "The readings of S1 disagree" in words(result)
    for model in (files["save"], cv.load(files["save"])):
        assert cv.predict(model, new).samples.equals(result.samples)
    renamed = new.rename({"sample": "find"})
    assert cv.predict(result, renamed).samples is None
    assert cv.predict(result, renamed, replicates="find").samples["readings"].sum() == 18
    with pytest.raises(InputError, match="lacks"):
        cv.predict(result, renamed, replicates="sample")


def test_names_that_restart_in_each_class_join_only_neighbours():
    table, new = (
        readings(count, 3, count, apart=12, within=0.2)
        .with_columns(sample=pl.int_range(pl.len()) // 9)
        .sort("kind", maintain_order=True)
        for count in (60, 12)
    )
    assert classify(table, new).summary["samples"]["count"] == 12
    merged = classify(table, new.with_columns(sample=1))
    assert merged.summary["samples"] is None
    assert "each row is judged alone" in words(merged)


def test_too_many_unknowns_for_samples_are_said_to_be(monkeypatch, tmp_path):
    monkeypatch.setattr(unknowns, "KEPT_FIGURES", 500)
    monkeypatch.setattr(unknowns, "RESULT_VALUES", 1)
    table, new = readings(30, 3, 0), readings(30, 3, 1)
    result = classify(table, new)
    assert (result.samples, result.summary["test"]["rows"]) == (None, 90)
    assert "each reading is judged alone" in words(result)
    with pytest.raises(InputError, match="was not written"):
        classify(table, new, out_samples=tmp_path / "s.csv")


def test_labelled_unknowns_are_scored_and_their_labels_change_nothing(monkeypatch):
    monkeypatch.setattr(unknowns, "RESULT_VALUES", 200)
    table, new = readings(90, 1, 0), readings(200, 1, 1)
    new = new.with_columns(
        pl.col("z") + 4 * (pl.int_range(pl.len()) < 30),
        kind=pl.Series([*["other"] * 30, *["?"] * 10, *new["kind"][40:]]),
    )
    result = classify(table, new)
    assert result.rows.equals(classify(table, new.drop("kind")).rows)
    test, truth = result.summary["test"], new["kind"].to_numpy()
    assigned = result.rows["assigned"].fill_null("other").to_numpy()
    right = int((result.rows["nearest"] == new["kind"]).sum())
    table = confusion_matrix(truth, assigned, labels=[*KINDS, "other"])
    assert (test["rows"], test["strangers"], test["strangers_caught"]) == (190, 30, table[3, 3])
    assert test["accuracy"] == right / 160
    assert np.allclose(test["interval"], binomtest(right, 160).proportion_ci(method="wilson"))
    assert test["confusion"] == table[:3].tolist()
    for code, kind in enumerate(KINDS):
        assert test["sensitivity"][code] == pytest.approx(np.mean(assigned[truth == kind] == kind))
        others = assigned[(truth != kind) & (truth != "?")]
        assert test["specificity"][code] == pytest.approx(np.mean(others != kind))
    assert cv.predict(result, new).summary["test"] == test


@pytest.mark.parametrize(
    ("references", "unknown", "label"),
    [
        ("obsidian/sources.csv", "obsidian/artefacts.csv", "Code"),
        ("vowel/vowel.train", "vowel/vowel.test", "y"),
        ("oregano/Target_Train.csv", "oregano/Target_Test.csv", "Class"),
        ("oregano/Target_Train.csv", "oregano/NonTarget_Non_Or.csv", "Class"),
    ],
)
def test_public_test_sets_are_scored_as_by_hand(shared_data, references, unknown, label):
    result = cv.classify(
        shared_data / references, label=label, unknown=shared_data / unknown, cv=None
    )
    truth, rows = pl.read_csv(shared_data / unknown, infer_schema=False)[label], result.rows
    test, is_member = result.summary["test"], truth.is_in(result.summary["classes"])
    assert test["rows"] == len(truth)
    assert test["accuracy"] == (rows["nearest"] == truth).filter(is_member).mean()
    assert test["strangers_caught"] == (rows["verdict"].filter(~is_member) == "none").sum()


def test_the_true_glass_is_seldom_ruled_out_for_a_new_fragment(shared_data):
    glass = pl.read_csv(shared_data / "glass" / "glass.csv")
    is_reference = pl.col("fragment").is_in(["f1", "f2"])
    result = cv.classify(
        glass.filter(is_reference), label="item", unknown=glass.remove(is_reference)
    )
    truth = glass.remove(is_reference)["item"].gather_every(3)
    candidates = result.samples["candidates"].fill_null("").str.split("; ")
    listed = np.mean([item in each for item, each in zip(truth, candidates, strict=True)])
    assert listed == result.summary["test"]["own_class_listed"] >= 0.93
    assert result.summary["test"]["own_class_excluded"] <= 0.03
    assert result.summary["test"]["accuracy"] > result.summary["test"]["by_reading"]["accuracy"]


def test_the_rows_of_a_result_are_not_scored_again(monkeypatch):
    model, scored = classify(readings(30, 1, 0), None), []
    evidence = type(model.saved.model).evidence
    monkeypatch.setattr(
        type(model.saved.model), "evidence", lambda *given: scored.append(1) or evidence(*given)
    )
    assert len(cv.predict(model, readings(50, 1, 1).drop("sample")).rows) == 50
    assert len(scored) == 1
