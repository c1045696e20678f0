from itertools import product

import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.core.errors import InputError
from covaria.tables import dataset
from covaria.workflows.watcher import Watcher


def noise(samples=40, readings=3, seed=0):
    """The labels are noise, and each sample is read several times."""
    random, numbers = np.random.default_rng(seed), np.arange(samples).repeat(readings)
    values = random.standard_normal((samples, 12))[numbers]
    values += 0.1 * random.standard_normal(values.shape)
    table = pl.DataFrame(values, [f"m{at}" for at in range(12)])
    return table.with_columns(kind=np.array(["a", "b"])[numbers % 2]), numbers


def classify(table, **options):
    return cv.classify(table, **{"label": "kind", "method": "qda", "cv": 5, **options})


def words(result):
    return " ".join(result.details.split())


@pytest.mark.parametrize(
    "spelling",
    [
        *("S{n:02}{letter}", "{n}{letter}", "S{n}_{k}", "S-{n}-{k}", "core {n} ({k})", "S{n}r{k}"),
        *("S{n}_rep{k}", "S{n} rep {k}", "S{n}.{k}", "S{n}_{letter}.txt", "{word}-{letter}"),
        *("tree {n}", "{word}", "piece {within}", "Probe{within}{letter}", "S{n}{again}"),
        "S{n}_{k}_raw",
    ],
)
def test_repeat_readings_are_found_however_they_are_named(spelling):
    table, numbers = noise()
    names = [
        spelling.format(
            n=n,
            k=row % 3 + 1,
            again=["", "dup", " trip"][row % 3],
            letter="abc"[row % 3],
            within=n // 2,
            word="x" * (n + 1),
        )
        for row, n in enumerate(numbers)
    ]
    result = classify(
        table.with_columns(tag=pl.Series(names)).sample(len(table), shuffle=True, seed=0)
    )
    assert result.summary["by_reading"]["samples"] == 40
    assert result.summary["interval"][0] < 0.5
    assert result.summary["design"]["samples"] == "tag"


def test_a_remark_on_a_few_samples_is_not_taken_for_their_names():
    table, numbers = noise()
    remarks = pl.Series([f"repolished {'x' * n}" if n < 12 else None for n in numbers])
    table = table.with_columns(remark=remarks, tag=pl.Series([f"T{n}" for n in numbers]))
    assert classify(table).summary["input"]["replicates"] == "tag"


def test_spots_of_a_sample_are_held_out_together():
    table, numbers = noise(30, 6)
    spots = np.random.default_rng(1).normal(0, 0.3, (90, 12)).repeat(2, axis=0)
    names = pl.Series([f"S{n}{'abc'[row // 2 % 3]}" for row, n in enumerate(numbers)])
    table = table.with_columns(pl.col(f"m{at}") + spots[:, at] for at in range(12))
    summary = classify(table.with_columns(tag=names)).summary
    assert (summary["by_reading"]["samples"], summary["accuracy"] < 0.7) == (30, True)


@pytest.mark.parametrize("decimals", [0, 1, 3])
@pytest.mark.parametrize("spread", [1, 8])
def test_an_ignored_measurement_is_not_taken_for_names(decimals, spread):
    random = np.random.default_rng(0)
    values = random.standard_normal((300, 1)) + random.normal(0, 0.2, (300, 4))
    table = pl.DataFrame(values + np.arange(300)[:, None] % 2, [*"wxyz"]).with_columns(
        (50 + spread * pl.col("z")).round(decimals), kind=np.array(["a", "b"])[np.arange(300) % 2]
    )
    summary = classify(table, ignore="z").summary
    assert (summary["by_reading"], summary["by_group"]) == (None, [])


def test_an_ignored_number_of_the_sample_is_found():
    table, numbers = noise()
    summary = classify(table.with_columns(baum=numbers), ignore="baum").summary
    assert summary["by_reading"]["samples"] == 40


def test_a_column_is_not_taken_for_its_name():
    table, _ = noise(120, 1)
    result = classify(table.with_columns(sample=pl.Series([f"S{n // 6}" for n in range(120)])))
    assert (result.summary["by_reading"], result.summary["by_group"]) == (None, [])


def test_near_twins_without_a_column_are_held_out_together_and_never_averaged():
    table, _ = noise()
    result = classify(table, unknown=table.drop("kind"))
    assert (result.summary["design"]["twins"], result.samples) == (True, None)
    assert result.study.design["twins"]
    independent = classify(table, replicates="none").summary
    assert result.summary["accuracy"] < 0.65 < 0.9 < independent["accuracy"]


@pytest.mark.parametrize("width", [1, 2, 3, 5])
def test_independent_rows_in_few_columns_are_no_twins(width):
    for seed in range(5):
        table = pl.DataFrame(np.random.default_rng(seed).normal(size=(60, width)))
        result = classify(table.with_columns(kind=np.arange(60) % 3), cv=None)
        assert not result.summary["design"]["twins"]


@pytest.mark.parametrize("column", ["Lauf", "run", "when", "Date", "Day"])
@pytest.mark.parametrize("is_real", [False, True])
def test_runs_are_held_out_whole(column, is_real):
    random, runs = np.random.default_rng(1), np.arange(10).repeat(16)
    values = random.standard_normal((160, 12)) + 1.5 * random.standard_normal((10, 12))[runs]
    spelling = {"when": "2024-03-{} 09:{}", "Date": "450{}.{}", "Day": "{}"}.get(column, "L{}")
    values[:, 0] += 30 * is_real * (runs % 2)
    table = pl.DataFrame(values).with_columns(
        pl.Series(
            column, [spelling.format(10 + run, 10 + row % 16) for row, run in enumerate(runs)]
        ),
        kind=np.array(["a", "b"])[runs % 2],
    )
    summary = classify(table, method="lda").summary
    assert not summary["design"]["averaged"]
    assert column in (summary["design"]["batch"], summary["design"]["samples"])
    assert (summary["accuracy"] > 0.75, summary["design"]["confounded"]) == (is_real, [])


def test_several_columns_name_a_sample_within_its_class():
    table, numbers = noise()
    table = table.with_columns(plot=numbers // 10, plant=numbers % 10 // 2)
    for replicates in ("plot,plant", ["plot", "plant"]):
        assert classify(table, replicates=replicates).summary["by_reading"]["samples"] == 40


def test_the_unknowns_go_by_a_named_column_that_the_references_lack():
    table, numbers = noise()
    new = table.drop("kind").with_columns(piece=numbers + 7)
    table = table.with_columns(tag=pl.Series([f"T{n}" for n in numbers]))
    result = classify(table, unknown=new, replicates="piece")
    assert (result.summary["by_reading"]["samples"], len(result.samples)) == (40, 40)


@pytest.mark.parametrize("replicates", [None, "tag"])
def test_a_streamed_table_is_not_read_through_to_find_samples(tmp_path, monkeypatch, replicates):
    table, numbers = noise()
    table.with_columns(tag=numbers).write_csv(tmp_path / "table.csv")
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 10)
    monkeypatch.delattr(dataset.Dataset, "summarise")
    study = cv.Study.of(
        "classify", table=tmp_path / "table.csv", label="kind", replicates=replicates
    )
    with (job := study.kind(study, {}, Watcher(), "")).read() as source:
        assert source.held is None
        assert (job.samples_and_runs.samples is None) == (replicates is None)
        monkeypatch.undo()


def test_spellings_of_a_parent_are_one_parent():
    table, numbers = noise(60, 1)
    regions = pl.Series([["North", "South", "north ", "?"][n % 4] for n in numbers])
    summary = classify(table.with_columns(region=regions), parent="region").summary
    assert summary["parent"]["names"] == ["North", "South"]


def test_rows_of_four_classes_that_share_a_number_are_four_samples():
    table, _ = noise(40, 1)
    kinds, numbers = np.array([*"aabbcd", *"abcd" * 8, *"cd"]), [1] * 6 + [*range(2, 36)]
    table = table.select("m0", "m1", kind=kinds, sample=pl.Series(numbers))
    assert classify(table, replicates="sample").summary["by_reading"]["samples"] == 4 + 34


@pytest.mark.parametrize(
    ("name", "column"), [("lettered_readings", "Sample"), ("readings_by_tree", "Tree")]
)
def test_the_cases_of_noise_score_chance(shared_data, name, column):
    result = cv.classify(shared_data.parent / "cases" / f"{name}.csv", label="Source", cv=5)
    assert result.summary["interval"][0] < 0.5
    assert result.summary["input"]["replicates"] == column
    assert result.summary["unknowns"] == 200
    assert result.summary["samples"] is None


def test_the_case_of_batches_gives_the_accuracy_on_a_new_run(shared_data):
    result = cv.classify(shared_data.parent / "cases" / "batches.csv", label="Source")
    assert (result.summary["design"]["batch"], result.summary["accuracy"] < 0.65) == ("Batch", True)


@pytest.mark.parametrize("replicates", [None, "fragment", "item,fragment"])
def test_fragments_of_glass_are_read_within_their_item(shared_data, replicates):
    path = shared_data / "glass" / "glass.csv"
    result = cv.classify(path, label="item", method="lda", cv=2, replicates=replicates)
    assert result.summary["by_reading"]["samples"] == 800


MINES = {"a": [0, 0], "b": [0.7, 0], "c": [0, 9], "d": [0.7, 9]}


def mines(size=40, seed=0):
    values = np.repeat([*MINES.values()], size, axis=0)
    values += np.random.default_rng(seed).standard_normal(values.shape)
    return pl.DataFrame(values, ["u", "v"]).with_columns(
        kind=np.repeat([*MINES], size), region=np.repeat(["north", "south"], 2 * size)
    )


@pytest.mark.parametrize("streamed", [False, True])
def test_the_parent_is_sure_where_the_class_is_not(tmp_path, monkeypatch, streamed):
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 50 if streamed else 10**6)
    mines().write_csv(path := tmp_path / "mines.csv")
    new, files = (
        mines(10, 1),
        {"save": tmp_path / "m.covaria", "out_references": tmp_path / "h.csv"},
    )
    result = classify(path, unknown=new, parent="region", **files)
    rows, summary = result.rows, result.summary
    assert rows["parent"].equals(new["region"])
    north = rows["probability_a"] + rows["probability_b"]
    assert np.allclose(rows["parent_probability"], np.maximum(north, 1 - north))
    assert summary["accuracy"] < 0.8
    assert summary["parent"]["accuracy"] == 1
    assert [sum(row) for row in summary["parent"]["confusion"]] == [80, 80]
    assert summary["test"]["parent"]["accuracy"] == 1
    assert sum(summary["parent"]["settled"]) == rows["assigned"].count()
    assert pl.read_csv(files["out_references"])["parent"].equals(mines()["region"])
    assert cv.predict(files["save"], new).rows.equals(rows)
    assert ("too many for memory" in words(result)) == streamed


def test_each_class_needs_exactly_one_parent():
    table = mines()
    table[0, "region"] = None
    assert classify(table, parent="region", method="sebestyen").summary["parent"]["accuracy"] == 1
    with pytest.raises(InputError, match="none for 'a'"):
        classify(
            table.with_columns(region=pl.when(pl.col("kind") != "a").then("region")),
            parent="region",
        )
    table[0, "region"] = "south"
    with pytest.raises(InputError, match="'a' has 'north'"):
        classify(table, parent="region")


def crossed_runs(runs=6, seed=0):
    """Twelve specimens of two classes, each read in every run."""
    random, row = np.random.default_rng(seed), np.arange(12 * runs)
    values = random.normal(size=(12, 6))[row % 12] + 0.5 * random.normal(size=(runs, 6))[row // 12]
    table = pl.DataFrame(values + 0.1 * random.normal(size=values.shape))
    return table.with_columns(kind=row % 2, Sample=row % 12, Run=row // 12)


def test_where_samples_cross_runs_the_harder_is_held_out_and_that_is_said():
    result = classify(crossed_runs(), replicates="Sample", batch="Run")
    by_run = classify(crossed_runs(), replicates="none", batch="Run", ignore="Sample")
    assert result.summary["accuracy"] < by_run.summary["interval"][0]
    assert "only the samples are held out" in str(result.sections)


def test_a_streamed_table_holds_named_runs_out(tmp_path, monkeypatch):
    table, numbers = noise(40, 6)
    table.with_columns(Lauf=numbers).write_csv(tmp_path / "table.csv")
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 10)
    by_run = classify(tmp_path / "table.csv", batch="Lauf").summary
    assert (
        by_run["accuracy"]
        < 0.7
        < classify(tmp_path / "table.csv", ignore="Lauf").summary["accuracy"]
    )


@pytest.mark.parametrize(
    "form",
    [
        "2024-03-{d:02} 09:{m:02}",
        "{d:02}.03.2024",
        "3/{d}/2024 1:{m:02} PM",
        "{d}:{m:02}",
        "450{d:02}",
    ],
)
@pytest.mark.parametrize("in_turn", [False, True])
def test_classes_that_were_measured_in_turn_are_confounded_with_time(form, in_turn):
    table, row = noise(60, 1)
    days = 8 + row % 3 + 3 * (row % 2 if in_turn else row // 30)
    times = pl.Series(
        "Date", [form.format(d=day, m=minute) for day, minute in zip(days, row, strict=True)]
    )
    assert (
        classify(table.with_columns(times), cv=None).summary["design"]["confounded"]
        == ["Date"] * in_turn
    )


def test_classes_whose_spectra_have_their_own_axes_are_confounded(tmp_path):
    random = np.random.default_rng(0)
    for kind, step in (("a", 4), ("b", 3)):
        (tmp_path / kind).mkdir()
        for number in range(6):
            axis = np.arange(400, 701, step)
            curve = np.sin(axis / 40) + random.normal(0, 0.05, len(axis))
            np.savetxt(
                tmp_path / kind / f"{kind}{number}.txt", np.column_stack([axis, curve]), "%g"
            )
    summary = cv.classify(tmp_path, label="folder", method="lda").summary
    assert summary["design"]["confounded"] == ["spectrum axis"]


def test_groups_that_are_runs_are_said_to_be():
    table, numbers = noise(2, 40)
    summary = cv.group(table.drop("kind").with_columns(Run=numbers)).summary
    assert (summary["groups"], summary["design"]["confounded"]) == (2, ["Run"])


def test_the_limits_of_components_hold_for_new_specimens():
    flagged, new = {None: 0, "none": 0}, noise(300, 1, seed=100)[0]
    for seed, replicates in product(range(10), flagged):
        table, numbers = noise(12, 10, seed)
        table = table.drop("kind").with_columns(Sample=numbers)
        result = cv.pca(table, components=6, replicates=replicates)
        flagged[replicates] += cv.predict(result, new).summary["flagged"] / 3000
    assert flagged[None] < 0.04 < 0.5 < flagged["none"]


def test_repeat_readings_do_not_make_noise_significant():
    table, numbers = noise(40, 6)
    given = table.with_columns(Sample=numbers)
    p = [
        cv.discriminant(given, label="kind", replicates=each).summary["statistics"]["p_value"][0]
        for each in (None, "none")
    ]
    assert p[0] > 0.01 > p[1]


@pytest.mark.parametrize(
    ("name", "is_used"), [("Lat (dd)", False), ("Elevation", False), ("Sr", True), ("m99", True)]
)
def test_a_lone_place_that_gives_the_class_away_is_left_out_and_a_measurement_is_not(name, is_used):
    table, numbers = noise(80, 1)
    cells = 44 + numbers % 2 + np.random.default_rng(0).normal(0, 0.02, 80)
    result = classify(table.with_columns(pl.Series(name, cells)), method="lda")
    assert (name in result.summary["features"], result.summary["accuracy"] > 0.9) == (is_used,) * 2
    assert "ignore=" not in str(result.sections)
    shuffled = table.with_columns(pl.Series(name, np.random.default_rng(0).permutation(cells)))
    assert name in classify(shuffled, cv=None).summary["features"]
