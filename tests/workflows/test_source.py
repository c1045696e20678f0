"""Streamed tables, here and on a cluster, give the answers of tables held in memory."""

import sys

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster

import covaria as cv
from covaria.tables import dataset
from tests.samples import QDA, blobs, close


@pytest.fixture
def parts(tmp_path, monkeypatch):
    """Five files, sorted by class and far from the origin, which are too large to hold."""
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 2000)
    X, y = blobs(1000, 5)
    X, y = X[y.argsort()] + 1e6, np.array(["a", "b", "c"])[np.sort(y)]
    frame = pl.DataFrame(X).with_columns(kind=y)
    (tmp_path / "parts").mkdir()
    for number, part in enumerate(frame.iter_slices(600)):
        part.write_csv(tmp_path / "parts" / f"{number}.csv")
    frame[::7].drop("kind").write_parquet(tmp_path / "new.parquet")
    return frame.drop("kind"), y


def test_a_streamed_fit_and_its_results_equal_those_in_memory(run, parts):
    X, y = parts
    options = ("--unknown", "new.parquet", "--out", "result.csv", "--save", "model", "--json")
    summary = run("classify", "parts", "--label", "kind", "--method", "qda", *options)
    expected = QDA(priors="equal").fit(X, y)
    close(cv.load("model").covariance_, expected.covariance_)
    assert pl.read_csv("result.csv")["nearest"].to_list() == expected.predict(X[::7]).tolist()
    assert (summary["cv"], np.sum(summary["confusion"])) == (5, 3000)
    assert summary["accuracy"] == pytest.approx(cv.evaluate(expected, X, y).accuracy, abs=0.01)
    variances = run("pca", "parts/*.csv", "--components", "2", "--json")["variances"]
    close(variances, cv.PCA(2).fit(X).explained_variance_)
    assert "too large" in run("classify", "parts", "--label", "kind", "--cv", "loo", status=2).err


@pytest.mark.parametrize("options", [(), ("--method", "prototypes"), ("--pca", "4", "--cv", "2")])
def test_methods_that_read_rows_work_on_a_sample_and_say_so(run, parts, options, monkeypatch):
    monkeypatch.setattr("covaria.models.method.TUNING_ROWS", 100)
    monkeypatch.setattr("covaria.models.prototypes.model.TUNING_ROWS", 100)
    output = run("classify", "parts", "--label", "kind", *options, "--report", "report.html")
    assert "a sample of" in output.err
    assert "95% interval" in " ".join(output.out.split())


def test_a_cluster_gives_the_same_summary(run, parts):
    command = ("classify", "parts", "--label", "kind", "--json")
    local = run(*command, "--save", "here")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster:
        remote = run(*command, "--save", "there", "--scheduler", cluster.scheduler_address)
        assert any("covaria" in prefix for prefix in cluster.scheduler.task_prefixes)
    assert remote["confusion"] == local["confusion"]
    close(cv.load("there").distances(parts[0]), cv.load("here").distances(parts[0]), 1e-8)


def test_a_cluster_without_covaria_is_named(parts, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    classify = cv.classify
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        monkeypatch.setitem(sys.modules, "covaria", None)  # The workers are threads here.
        with pytest.raises(ValueError, match="not installed on 'tcp"):
            classify("parts", label="kind", scheduler=cluster.scheduler_address)


@pytest.mark.parametrize("readings", [1, 3])
def test_streamed_validation_scores_noise_as_chance(monkeypatch, readings):
    """A fit that saw a row, or another reading of its sample, would know it."""
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 100)
    monkeypatch.setattr(dataset, "WIDE_CELLS", 100)
    random, samples = np.random.default_rng(0), np.arange(120).repeat(readings)
    X = random.standard_normal((120, 100))[samples] + 0.01 * random.standard_normal(
        (len(samples), 100)
    )
    frame = pl.DataFrame(X).with_columns(
        kind=samples % 2, sample=np.char.add("s", samples.astype(str))
    )
    options = {"label": "kind", "method": "qda", "replicates": "sample" if readings > 1 else None}
    with pytest.raises(cv.InputError, match="too large"):
        cv.classify(frame, cv="loo", **options)
    assert cv.classify(frame, **options).summary["accuracy"] < 0.65
