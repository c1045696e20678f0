import numpy as np
import polars as pl
import pytest

import covaria
from benchmarks import mixtures as study
from covaria import InputError

COLUMNS = ["Ba", "Sr", "Zr", "Rb", "N"]
CENTRES = {
    "bank": [300, 400, 200, 70, 9],
    "field": [500, 200, 220, 40, 9],
    "road": [310, 250, 90, 95, 4],
}
TRUTH = {"m1": [0.3, 0.7, 0], "m2": [0.2, 0.3, 0.5], "pure": [0, 0, 1]}


@pytest.fixture
def soils():
    values = np.repeat([*CENTRES.values()], 20, axis=0)
    values = values * np.random.default_rng(0).lognormal(0, 0.03, values.shape)
    names = {"id": [f"s{row}" for row in range(60)], "source": np.repeat([*CENTRES], 20)}
    return pl.DataFrame(names).hstack(pl.DataFrame(values, COLUMNS))


@pytest.fixture
def sediments():
    values = np.array([*TRUTH.values()]) @ np.array([*CENTRES.values()])
    return pl.DataFrame(values, COLUMNS).insert_column(0, pl.Series("id", [*TRUTH]))


def shares(rows, kind="share"):
    return rows.select(f"{kind}_{name}" for name in CENTRES).to_numpy()


def statistics(soils, mean="mean_{}", deviation="sd_{}"):
    return soils.group_by("source", maintain_order=True).agg(
        *(pl.col(name).mean().alias(mean.format(name)) for name in COLUMNS),
        *(pl.col(name).std().alias(deviation.format(name)) for name in COLUMNS),
        n=pl.len(),
    )


def test_the_command_writes_shares_intervals_and_figures(run, tmp_path, soils, sediments):
    stranger = sediments[1].with_columns(id=pl.lit("<b>$x$"), Sr=2000.0)
    soils.write_csv("soils.csv"), pl.concat([sediments, stranger]).write_csv("new.csv")
    outputs = "--out", "o.csv", "--report", "o.html", "--figures", "f", "--json"
    found = run("unmix", "soils.csv", "--label", "source", "--unknown", "new.csv", *outputs)
    rows, truth = pl.read_csv("o.csv"), np.array([*TRUTH.values()])
    assert shares(rows[:3]) == pytest.approx(truth, abs=0.04)
    assert ((shares(rows[:3], "low") <= truth) & (truth <= shares(rows[:3], "high"))).all()
    assert (rows["typicality"] < 0.01).to_list() == [False, False, False, True]
    assert rows["outside"].to_list() == [None, None, None, "Sr high"]
    assert (found["explained"], found["unexplained"], found["confused"]) == (3, 1, [])
    assert found["mean_error"] < 0.03
    assert 0.87 < found["coverage"] < 0.96
    assert "<b>$x$" not in (tmp_path / "o.html").read_text("utf-8")
    drawn = [path.stem.split("-", 2)[2] for path in sorted(tmp_path.glob("f/figure*.svg"))]
    assert drawn == ["shares", "triangle"]


def test_gaps_are_taken_in_both_tables(soils, sediments):
    soils[[3, 25, 44], "Zr"] = None
    sediments[1, "Ba"] = None
    rows = covaria.unmix(soils, label="source", unknown=sediments).rows
    assert shares(rows) == pytest.approx(np.array([*TRUTH.values()]), abs=0.05)


@pytest.mark.parametrize("names", [("mean_{}", "sd_{}"), ("{}", "{} SD"), ("{} (mean)", "{}.std")])
def test_means_deviations_and_counts_serve_as_references(soils, sediments, names):
    found = covaria.unmix(statistics(soils, *names), label="source", unknown=sediments)
    whole = covaria.unmix(soils, label="source", unknown=sediments)
    assert shares(found.rows) == pytest.approx(shares(whole.rows), abs=0.01)
    assert "hide correlations" in repr(found)
    sediments[1, "Sr"] = 5000
    fewer = covaria.unmix(statistics(soils, *names), label="source", unknown=sediments, ignore="sr")
    assert shares(fewer.rows)[1] == pytest.approx(TRUTH["m2"], abs=0.03)


def test_bad_statistics_are_cited(soils):
    table = statistics(soils)
    with pytest.raises(InputError, match="Sx"):
        covaria.unmix(table, label="source", columns="Ba,Sx")
    table[1, "sd_Sr"] = None
    with pytest.raises(InputError, match="'field' has no usable 'sd_Sr'"):
        covaria.unmix(table, label="source")


def test_samples_with_their_own_deviations_are_not_statistics(soils, sediments):
    table = soils.with_columns(**{"Sr SD": pl.col("Sr") / 50, "n": 3})
    found = covaria.unmix(table, label="source", unknown=sediments)
    assert found.summary["features"] == COLUMNS
    assert "hide correlations" not in repr(found)


def test_a_class_of_one_row_is_the_mixture_unless_there_are_others(soils, sediments):
    table = pl.concat([soils, sediments[1].with_columns(source=pl.lit("lake"))], how="diagonal")
    found = covaria.unmix(table, label="source")
    assert shares(found.rows)[0] == pytest.approx(TRUTH["m2"], abs=0.03)
    assert "cannot be a source: lake" in repr(found)
    with pytest.raises(InputError, match="'lake' has only one"):
        covaria.unmix(table, label="source", unknown=sediments)
    assert (
        len(covaria.unmix(table, label="source", unknown=sediments, classes=[*CENTRES]).rows) == 3
    )


def test_without_unknowns_there_is_the_self_test(soils):
    found = covaria.unmix(soils, label="source")
    assert found.rows.shape == (0, 12)
    assert "There are no unknowns" in repr(found)


@pytest.mark.parametrize("name", ["raw", "mean"])
def test_the_sediment_is_outside_its_sources_in_strontium(shared_data, name):
    found = covaria.unmix(shared_data / f"sediment/example_geo_3s_{name}.csv", label="samples")
    assert found.rows["outside"].to_list() == ["Sr high"]


@pytest.mark.usefixtures("shared_data")
@pytest.mark.parametrize("name", study.TABLES)
def test_real_blends_of_two_and_of_all_sources_are_covered(name):
    table, figures = study.sources(name), []
    for seed in range(4):
        known, mixtures, truth = study.mixed(table, seed)
        rows = covaria.unmix(known, label="label", unknown=mixtures).rows
        usual = study.usual_error(known, mixtures[: study.MIXTURES], truth[: study.MIXTURES])
        figures.append([*study.scores(rows, truth), usual])
    error, coverage, _, _, main_coverage, usual = np.mean(figures, axis=0)
    assert error < usual
    assert 0.85 <= coverage <= 0.96
    assert main_coverage >= 0.82
