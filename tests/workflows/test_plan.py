import numpy as np
import polars as pl
import pytest

import covaria as cv


def drawn(means, counts, seed=0, width=None):
    means = np.array(means, float)
    means = np.pad(means, ((0, 0), (0, (width or means.shape[1]) - means.shape[1])))
    codes = np.repeat(np.arange(len(means)), counts)
    values = means[codes] + np.random.default_rng(seed).normal(size=(len(codes), means.shape[1]))
    names = [f"m{at}" for at in range(means.shape[1])]
    return pl.DataFrame(values, names).with_columns(source=np.array([*"ABCD"])[codes])


def plan(table, **keywords):
    return cv.plan(table, **{"label": "source", "method": "lda"} | keywords)


def test_the_command_answers_with_the_accuracy_of_classify(wine, run):
    outputs = "--out", "next.csv", "--figures", "figures"
    out = run("plan", "wine.csv", "--label", "cultivar", *outputs).out
    assert "Twice the" in out
    summary = cv.plan(wine, label="cultivar").summary
    assert summary["accuracy"] == cv.classify(wine, label="cultivar").summary["accuracy"]
    low, high = summary["range_if_doubled"]
    assert low < summary["accuracy"] <= summary["accuracy_if_doubled"] <= high <= 1
    assert pl.read_csv("next.csv").columns == ["class", "samples", "accuracy", "add", "reason"]
    curve = pl.read_csv("figures/figure-1-learning-curve.csv").filter(series="measured")
    np.testing.assert_allclose(curve[:, -1] / 100, summary["learning_curve"]["accuracy"])


def test_classes_that_overlap_are_named_and_not_sampled():
    result = plan(drawn([[0, 0], [0, 0], [9, 0], [0, 9]], [80, 80, 30, 4]))
    assert result.summary["overlapping"] == [["A", "B"]]
    assert result.summary["sample_next"] == ["D"]
    assert result.rows.row(0) == ("D", 4, 1, 6, "too few samples for sharp limits")
    assert "overlap: A with B" in str(result)


def test_errors_that_come_of_few_samples_lead_to_their_classes():
    means = [[0, 0, 0], [3, 0, 0], [0, 12, 0], [0, 0, 12]]
    summary = plan(drawn(means, 15, width=30), method="rda").summary
    assert sorted(summary["sample_next"]) == ["A", "B"]
    assert summary["accuracy_if_doubled"] > summary["accuracy"] + 0.01


def test_the_measurements_that_count_are_found():
    summary = plan(drawn([[0, 0], [4, 0], [0, 4]], 40, width=20)).summary
    assert sorted(summary["fewest_columns"]) == ["m0", "m1"]
    assert summary["accuracy_by_count"]["1"] < 0.8 < summary["accuracy_by_count"]["2"]


def test_a_spectrum_gets_bands():
    axis, random = np.arange(1000, 1600, 4), np.random.default_rng(0)
    peak = np.exp(-(((axis - 1300) / 10) ** 2))
    values = random.normal(size=(60, len(axis))) + np.repeat([0, 8], 30)[:, None] * peak
    table = pl.DataFrame(values, [*map(str, axis)]).with_columns(source=np.repeat([*"AB"], 30))
    result = plan(table, method="rda")
    [(low, high)] = result.summary["fewest_bands"]
    assert 1270 < low <= 1300 <= high < 1330
    assert result.summary["fewest_columns"] == [str(at) for at in axis if low <= at <= high]
    assert "1 band of the spectrum" in str(result)


def test_noise_gets_no_promise_and_its_chosen_measurements_score_chance():
    summaries = [plan(drawn([[0], [0]], 20, seed, 200), method="rda").summary for seed in range(4)]
    for each in summaries:
        assert each["accuracy_if_doubled"] == each["accuracy"]
        assert each["sample_next"] == each["fewest_columns"] == []
    # Chosen outside the folds, they would score over 70%.
    assert np.mean([[*each["accuracy_by_count"].values()] for each in summaries]) < 0.58


def test_readings_of_a_sample_stay_together():
    stones, random = drawn([[0], [0]], 12, width=30), np.random.default_rng(1)
    readings = stones.with_row_index("stone")[np.repeat(np.arange(24), 5)]
    noisy = (pl.col(f"m{at}") + random.normal(0, 0.05, 120) for at in range(30))
    result = plan(readings.with_columns(noisy), replicates="stone", method="rda")
    assert result.rows["samples"].to_list() == [12, 12]
    assert max(result.summary["learning_curve"]["accuracy"]) < 0.75
    assert max(result.summary["accuracy_by_count"].values()) < 0.75


@pytest.mark.parametrize("keywords", [{"method": "auto"}, {"pca": 3}, {"ratio": "m2:m3"}])
def test_gaps_a_lone_sample_and_steps_that_need_their_columns(keywords):
    table = drawn([[9, 9, 9, 9], [15, 9, 9, 9], [9, 15, 9, 9]], [20, 20, 1])
    table[3, "m1"] = None
    summary = plan(table, **keywords).summary
    assert summary["sample_next"][0] == "C"
    assert "m0" in summary["fewest_columns"]
    assert min(summary["accuracy_by_count"].values()) > 0.8


@pytest.mark.parametrize(
    ("counts", "message"), [([30, 0], "2 to 1,000 classes"), ([2, 1], "sample")]
)
def test_too_little_is_refused(counts, message):
    with pytest.raises(cv.InputError, match=message):
        plan(drawn([[0, 0], [5, 5]], counts))


def test_runs_are_held_out_whole_and_their_samples_counted():
    table = drawn([[0, 0], [8, 0]], 30).with_columns(run=np.arange(60) % 3)
    result = plan(table, batch="run")
    assert result.rows["samples"].to_list() == [30, 30]
    assert result.summary["learning_curve"]["samples"] == pytest.approx([20, 40, 40])
    with pytest.raises(cv.InputError, match="3 or more"):
        plan(table.filter(pl.col("run") < 2), batch="run")


@pytest.mark.parametrize(("count", "points"), [(8, True), (40, False)])
def test_classify_points_to_it_where_references_are_few(count, points):
    result = cv.classify(drawn([[0, 0], [8, 0]], count), label="source", method="lda")
    assert ("`plan`" in str(result)) == points
