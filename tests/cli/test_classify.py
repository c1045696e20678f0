import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covaria as cv
from tests.samples import LDA, close

WINE = ("classify", "wine.csv", "--label", "cultivar")
METHODS = ["auto", "sebestyen", "lda", "qda", "grouped", "prototypes"]


@pytest.fixture
def obsidian(shared_data):
    folder = shared_data / "obsidian"
    return (
        "classify",
        folder / "sources.csv",
        "--label",
        "Code",
        "--unknown",
        folder / "artefacts.csv",
    )


@pytest.mark.parametrize(
    ("method", "agreed"), [("sebestyen", 89), ("lda", 89), ("qda", 88), ("auto", 89)]
)
def test_obsidian_artefacts_agree_with_the_analyst(run, obsidian, method, agreed):
    summary = run(*obsidian, "--method", method, "--out", "result.csv", "--json")
    result, analyst = pl.read_csv("result.csv"), pl.read_csv(obsidian[-1])
    assert result["id"].to_list() == analyst["ID"].to_list()
    assert (result["nearest"] == analyst["Code"]).sum() >= agreed
    assert summary["unassigned"] == result["assigned"].null_count()
    assert method == "lda" or {"Zr", "Sr"} & {*summary["common_shift"]}


def test_obsidian_sources_left_out_in_turn(run, obsidian):
    right = [
        run(*obsidian, "--method", name, "--json")["accuracy"] * 113 for name in ("lda", "qda")
    ]
    close(right, [113, 112])
    assert "in the same way" in run(*obsidian).out


def test_olive_oils_are_validated_with_their_pairs_kept_together(run, shared_data):
    table = shared_data / "olive-oil" / "FTIR_Spectra_olive_oils.csv"
    summary = run("classify", table, "--transpose", "--label", "Wavenumbers", "--json")
    assert summary["input"]["replicates_detected"]
    assert len(summary["features"]) == 570
    assert summary["by_reading"]["samples"] == 60
    assert summary["accuracy"] >= 0.9


@pytest.mark.parametrize(
    ("file", "label", "rows", "width"),
    [
        ("pottery/INAA_test.csv", "CORE", 307, 33),
        ("vowel/vowel.train", "y", 528, 10),
        ("pxrf/pxrf_example_data.csv", "NOTE", 30, 40),
    ],
)
def test_real_files_classify_as_they_are(run, shared_data, file, label, rows, width):
    summary = run("classify", shared_data / file, "--label", label, "--json")
    assert (summary["rows"], len(summary["features"])) == (rows, width)
    assert not {"Index", "Reading.No", "row.names", "Fe.Error"} & set(summary["features"])
    assert summary["accuracy"] > 0.85


def test_results_are_the_estimators_with_equal_priors(run, wine):
    summary = run(*WINE, "--method", "lda", "--log", "--out", "result.parquet", "--json")
    result, known = pl.read_parquet("result.parquet"), wine.cultivar != ""
    X, y = np.log(wine.iloc[:, 2:]), wine.cultivar
    model = LDA(priors="equal").fit(X[known], y[known])
    leading = ["id", "answer", "nearest", "probability", "typicality", "verdict", "borderline"]
    assert result.columns[:7] == leading
    assert result["id"].to_list() == wine["sample"][~known].tolist()
    close(result["probability"], model.predict_proba(X[~known]).max(axis=1))
    close(result.select("^distance_.*$"), model.distances(X[~known]))
    assert summary["accuracy"] == cv.evaluate(model, X[known], y[known]).accuracy


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "reduction", [(), ("--pca", "0.9"), ("--components", "2"), ("--select", "5")]
)
def test_a_saved_model_repeats_the_results_from_a_raw_shuffled_table(run, wine, method, reduction):
    unknown = wine[wine.cultivar == ""].iloc[:, ::-1].copy()
    unknown.iloc[1, 0], unknown.iloc[2, 1] = np.nan, 0
    unknown.to_csv("unknown.csv", index=False)
    wine[wine.cultivar != ""].to_csv("wine.csv", index=False)
    options = (
        "--unknown",
        "unknown.csv",
        "--log",
        "--cv",
        "3",
        "--save",
        "model",
        "--out",
        "first.csv",
    )
    assert run(*WINE, "--method", method, *reduction, *options, "--json")["accuracy"] > 0.85
    assert run("predict", "model", "unknown.csv", "--out", "second.csv", "--json")["rows"] == 9
    assert Path("first.csv").read_text() == Path("second.csv").read_text()
    result = pl.read_csv("first.csv")
    assert cv.load("model").assign(unknown).nearest.tolist() == result["nearest"].to_list()
    assert result["empty_cells"].to_list() == [0, 1, *[0] * 7]


def test_components_classify_on_so_many_axes(run, shared_data, vowel):
    tables = (shared_data / "vowel/vowel.train", "--unknown", shared_data / "vowel/vowel.test")
    run(
        "classify",
        *tables,
        "--label",
        "y",
        "--method",
        "lda",
        "--components",
        "2",
        "--out",
        "r.csv",
    )
    assert (pl.read_csv("r.csv")["nearest"].to_numpy() != vowel[3]).sum() == 227


@pytest.mark.parametrize("options", [("--select", "3"), ("--components", "1"), ("--pca", "5")])
def test_features_chosen_on_noise_do_not_flatter_the_accuracy(run, options):
    accuracies = []
    for X in np.random.default_rng(0).standard_normal((5, 40, 300)):
        pl.DataFrame(X).with_columns(kind=np.arange(40) % 2).write_csv("noise.csv")
        summary = run(
            "classify", "noise.csv", "--label", "kind", "--method", "lda", *options, "--json"
        )
        accuracies.append(summary["accuracy"])
    assert np.mean(accuracies) < 0.62


def test_a_measurement_is_refused_as_the_label(run):
    values = np.random.default_rng(0).random((3000, 2))
    table = pl.DataFrame(values.round(3), ["a", "b"])
    table.write_csv("table.csv")
    assert "a measurement" in run("classify", "table.csv", "--label", "a", status=2).err


def test_priors_by_name_and_in_order(run, wine):
    for name, priors in [("named", "c=0,a=1,b=1"), ("ordered", "1,1,0")]:
        run(*WINE, "--priors", priors, "--cv", "none", "--out", f"{name}.csv")
        assert set(pl.read_csv(f"{name}.csv")["nearest"]) == {"a", "b"}


def test_names_from_the_table_stay_text(run, wine):
    wine["cultivar"] = wine.cultivar.map({"a": "[bold]\x1b[31ma", "b": "=1+1", "c": "c", "": ""})
    wine.to_csv("wine.csv", index=False)
    shown = run(*WINE, "--out", "result.csv").out
    assert "\x1b" not in shown
    assert "[bold]" in shown
    assert "'=1+1" in pl.read_csv("result.csv")["nearest"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*WINE[:3], "cultivr"), "cultivar"),
        ((*WINE[:3], "sample"), "identifier"),
        (WINE[:2], "--label"),
        ((*WINE, "--method", "svm"), "sebestyen"),
        ((*WINE, "--cv", "1"), "--cv"),
        ((*WINE, "--select", "0"), "--select"),
        ((*WINE, "--replicates", "cultivar"), "samples and not classes"),
        ((*WINE, "--alpha", "2"), "alpha"),
        ((*WINE, "--seed", "-1"), "seed"),
        ((*WINE, "--pca", "many"), "--pca"),
        ((*WINE, "--pca", "99"), "at most 13"),
        ((*WINE, "--components", "3"), "at most 2"),
        ((*WINE, "--pooling", "2"), "pooling"),
        ((*WINE, "--priors", "a=1"), "leave out"),
        ((*WINE, "--out", "wine.csv"), "is an input"),
        ((*WINE, "--out", "r.csv", "--save", "r.csv"), "same name"),
        ((*WINE, "--unknown", "absent.csv", "--save", "model"), "absent.csv"),
        (("predict", "wine.csv", "wine.csv"), "no Covaria model"),
    ],
)
def test_bad_input_exits_with_two_and_writes_nothing(run, wine, arguments, message):
    output = run(*arguments, status=2)
    assert message in output.err
    assert not output.out
    assert [path.name for path in Path().iterdir()] == ["wine.csv"]


def test_the_command_line_never_imports_scikit_learn(wine, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "covaria", *WINE, "--save", "model"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "polars" in done.stderr
    assert not any(name in done.stderr for name in ("sklearn", "matplotlib", "pandas"))


@pytest.mark.parametrize("gap", [0, 5])
def test_the_answer_says_when_guessing_would_do_as_well(run, gap):
    y = np.arange(60) % 3
    X = np.random.default_rng(0).standard_normal((60, 4)) + gap * y[:, None]
    pl.DataFrame(X).with_columns(kind=pl.Series(np.array(["a", "b", "c"])[y])).write_csv("t.csv")
    assert ("do not show" in run("classify", "t.csv", "--label", "kind").out) == (gap == 0)
    assert run("classify", "t.csv", "--label", "kind", "--json")["chance"] == pytest.approx(1 / 3)


def test_the_answer_names_a_class_of_one_row(run, wine):
    assert "only one" not in run("classify", "wine.csv", "--label", "cultivar").out
    wine.loc[3, "cultivar"] = "aa"
    wine.to_csv("wine.csv", index=False)
    assert "reference for 'aa'" in run("classify", "wine.csv", "--label", "cultivar").out
