import re
from functools import partial

import numpy as np
import polars as pl
import pytest

import covaria
from benchmarks import mixtures as study
from covaria import InputError
from covaria.workflows.isotopes import element_in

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
    assert 0.87 < found["coverage"] < 0.93
    assert "<b>$x$" not in (tmp_path / "o.html").read_text("utf-8")
    drawn = [path.stem.split("-", 2)[2] for path in sorted(tmp_path.glob("f/figure*.svg"))]
    assert drawn == ["intervals", "shares", "triangle"]
    numbers = pl.read_csv(next(tmp_path.glob("f/figure*intervals.csv")))
    high = numbers.filter(series="field, high")[:, -1]
    assert high.to_list() == pytest.approx((100 * rows["high_field"]).to_list(), abs=1e-3)
    assert rows["answer"].to_list()[2:] == ["100% road", "none of these"]
    assert rows["absent"].to_list()[:3] == ["road", None, "bank and field"]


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
    assert "hide correlations" in found.details
    sediments[1, "Sr"] = 5000
    fewer = covaria.unmix(statistics(soils, *names), label="source", unknown=sediments, ignore="sr")
    assert shares(fewer.rows)[1] == pytest.approx(TRUTH["m2"], abs=0.03)


def test_bad_statistics_are_cited(soils):
    table = statistics(soils)
    with pytest.raises(InputError, match="Sx"):
        covaria.unmix(table, label="source", columns="Ba,Sx")
    table[1, "sd_Sr"] = None
    with pytest.raises(InputError, match="column 'sd_Sr': '' cannot be used"):
        covaria.unmix(table, label="source")


def test_samples_with_their_own_deviations_are_not_statistics(soils, sediments):
    table = soils.with_columns(**{"Sr SD": pl.col("Sr") / 50, "n": 3})
    found = covaria.unmix(table, label="source", unknown=sediments)
    assert found.summary["features"] == COLUMNS
    assert "hide correlations" not in found.details


def test_a_class_of_one_row_is_the_mixture_unless_there_are_others(soils, sediments):
    table = pl.concat([soils, sediments[1].with_columns(source=pl.lit("lake"))], how="diagonal")
    found = covaria.unmix(table, label="source")
    assert shares(found.rows)[0] == pytest.approx(TRUTH["m2"], abs=0.03)
    assert "treated as an unknown: lake" in repr(found)
    with pytest.raises(InputError, match="'lake' has only one"):
        covaria.unmix(table, label="source", unknown=sediments)
    assert (
        len(covaria.unmix(table, label="source", unknown=sediments, classes=[*CENTRES]).rows) == 3
    )


def test_without_unknowns_there_is_the_self_test(soils):
    found = covaria.unmix(soils, label="source")
    assert found.rows.shape == (0, 14)
    assert "There are no unknowns" in repr(found)


def test_the_answer_opens_with_the_shares(soils, sediments):
    one = repr(covaria.unmix(soils, label="source", unknown=sediments[0])).replace("\n", " ")
    assert re.match(
        r"The unknown is (69|70|71)% field \(6\d% to 7\d%\) .* Absent or under 5%: road", one
    )
    many = repr(covaria.unmix(soils, label="source", unknown=sediments))
    assert many.startswith("On average over 3 unknowns, the shares are 50% road, 33% field")


def test_a_parent_gives_a_joint_share(soils, sediments):
    table = soils.with_columns(land=pl.col("source").replace({"bank": "soil", "field": "soil"}))
    found = covaria.unmix(table, label="source", unknown=sediments, parent="land")
    assert found.summary["joint"] == {"road": ["road"], "soil": ["bank", "field"]}
    share, low, high = (found.rows[f"joint_{kind}_soil"] for kind in ("share", "low", "high"))
    assert share.to_list() == pytest.approx([1, 0.5, 0], abs=0.02)
    assert ((low <= pl.Series([1.0, 0.5, 0])) & (high >= pl.Series([1.0, 0.5, 0]))).all()
    with pytest.raises(InputError, match="each class one broader group"):
        covaria.unmix(table, label="source", parent="id")


def test_like_sources_get_a_joint_share_unasked(soils, sediments):
    table = soils.with_columns(
        source=np.repeat(["bank", "field", "meadow", "road"], [20, 10, 10, 20])
    )
    found = covaria.unmix(table, label="source", unknown=sediments)
    assert "cannot tell field from meadow" in repr(found)
    assert found.rows["joint_share_field+meadow"].to_list() == pytest.approx(
        [0.7, 0.3, 0], abs=0.04
    )


@pytest.fixture
def valleys(soils):
    """In the second valley, the bank and the field have changed places."""
    swapped = pl.col("source").replace({"bank": "field", "field": "bank"})
    second = soils.with_columns(swapped, id="t" + pl.col("id"), valley=2)
    return pl.concat([soils.with_columns(valley=1), second])


@pytest.mark.parametrize("as_means", [False, True])
def test_each_group_has_one_estimate_from_its_own_sources(valleys, sediments, as_means):
    if as_means:
        parts = valleys.partition_by("valley")
        valleys = pl.concat(
            statistics(each).with_columns(valley=each["valley"][0]) for each in parts
        )
    mixtures = sediments[[0, 0, 1]].with_columns(valley=pl.Series([2, 1, 1]))
    found = covaria.unmix(valleys, label="source", unknown=mixtures, by="valley")
    assert found.rows["id"].to_list() == ["2", "1"]
    assert shares(found.rows) == pytest.approx(
        np.array([[0.7, 0.3, 0], [0.25, 0.5, 0.25]]), abs=0.03
    )
    assert found.summary["tracers"] == COLUMNS
    assert found.study.run().rows.equals(found.rows)
    for valley, message in ((3, "no sources for '3'"), (None, "has no 'valley'")):
        mixtures[0, "valley"] = valley
        with pytest.raises(InputError, match=message):
            covaria.unmix(valleys, label="source", unknown=mixtures, by="valley")


def test_a_place_may_lack_a_source_or_share_one(valleys, sediments):
    table = valleys.filter((pl.col("source") != "road") | (pl.col("valley") == 1))
    mixtures = sediments[[0, 1]].with_columns(valley=pl.Series([2, 2]))
    rows = covaria.unmix(table, label="source", unknown=mixtures[0], by="valley").rows
    assert shares(rows)[0] == pytest.approx([0.7, 0.3, 0], abs=0.03)
    table = table.with_columns(pl.when(pl.col("source") != "road").then("valley"))
    rows = covaria.unmix(table, label="source", unknown=mixtures[1], by="valley").rows
    assert shares(rows)[0] == pytest.approx([0.3, 0.2, 0.5], abs=0.03)


def test_a_table_with_no_real_tracer_is_refused(valleys, sediments):
    mixtures = sediments.rename(lambda name: f"new {name}").with_columns(valley=1)
    with pytest.raises(InputError, match=r"No real tracer|has no column"):
        covaria.unmix(valleys, label="source", unknown=mixtures)
    with pytest.raises(InputError, match="No real tracer is left: each of 'valley'"):
        covaria.unmix(valleys[3:], label="source", unknown=mixtures, ignore=COLUMNS)


def test_offsets_shift_and_widen_each_source(soils, sediments):
    offsets = pl.DataFrame({"food": ["Road", "bank", "field"], "Sr": [90, 0, -40], "note": "x"})
    shifted = sediments.with_columns(pl.col("Sr") + np.array([*TRUTH.values()]) @ [0, -40, 90])
    run = partial(covaria.unmix, soils, label="source", unknown=shifted, columns="Sr,Zr,Ba")
    exact, vague = run(offsets=offsets), run(offsets=offsets.with_columns(SDSr=60))
    assert shares(exact.rows) == pytest.approx(np.array([*TRUTH.values()]), abs=0.02)
    assert "left out note" in exact.details
    assert vague.summary["mean_error"] > 1.2 * exact.summary["mean_error"]
    with pytest.raises(InputError, match="exactly one row for 'field'"):
        run(offsets=offsets[:2])
    with pytest.raises(InputError, match="offsets for none of"):
        run(offsets=offsets.rename({"Sr": "Pb"}))


@pytest.fixture
def ores():
    """Two sources, of which one has ten times the strontium; and half of each."""
    random = np.random.default_rng(0)
    table = pl.DataFrame({
        "source": np.repeat(["rich", "poor"], 20),
        "87Sr/86Sr": np.repeat([0.705, 0.72], 20) + random.normal(0, 5e-5, 40),
        "Sr (ppm)": np.repeat([500, 50], 20) * random.lognormal(0, 0.03, 40),
    })  # fmt: skip
    return table, pl.DataFrame({"87Sr/86Sr": [(500 * 0.705 + 50 * 0.72) / 550], "Sr (ppm)": [275]})


def test_a_ratio_beside_its_element_asks_and_then_is_weighted(ores):
    table, half = ores
    with pytest.raises(InputError, match=r"contents='87Sr/86Sr:Sr \(ppm\)'"):
        covaria.unmix(table, label="source", unknown=half)
    table[3, "Sr (ppm)"] = None
    for mixture in (half, half[:, :1]):
        found = covaria.unmix(table, label="source", unknown=mixture, contents="87Sr/86Sr:Sr")
        assert found.summary["tracers"] == mixture.columns
        assert found.rows["share_rich"][0] == pytest.approx(0.5, abs=0.02)
        assert found.study.run().rows.equals(found.rows)
    found = covaria.unmix(table, label="source", unknown=half[:, :1], contents="none")
    assert found.rows["share_rich"][0] == pytest.approx(10 / 11, abs=0.02)
    assert "Equal contents were assumed for 87Sr/86Sr" in " ".join(repr(found).split())


def test_bad_contents_are_cited(ores):
    table, half = ores
    with pytest.raises(InputError, match="takes RATIO:CONTENT"):
        covaria.unmix(table, label="source", contents="87Sr/86Sr")
    table[2, "Sr (ppm)"] = -1
    with pytest.raises(InputError, match="'-1' cannot be a content"):
        covaria.unmix(table, label="source", unknown=half[:, :1], contents="87Sr/86Sr:Sr")


@pytest.mark.parametrize(
    ("name", "element"),
    [
        *[("d13C", "C"), ("δ15N (‰)", "N"), ("d13C_C26", "C"), ("delta 34S", "S")],
        *[("87Sr/86Sr", "Sr"), ("X206Pb.204Pb", "Pb"), ("Pb206_204", "Pb")],
        *[("D50um", None), ("Sr", None), ("137Cs", None), ("C18_1", None)],
    ],
)
def test_isotope_ratios_are_known_by_name(name, element):
    assert element_in(name) == element


@pytest.fixture
def case(shared_data):
    """Unmix files of `cases/mixtures`."""

    def run(table, unknown=None, **options):
        folder = shared_data.parent / "cases/mixtures"
        given = unknown and folder / f"{unknown}.csv"
        return covaria.unmix(folder / f"{table}.csv", label="source", unknown=given, **options)

    return run


def holds(rows, names, truth):
    low, high = (
        rows.select(f"{end}_{name}" for name in names).to_numpy() for end in ("low", "high")
    )
    return (low <= truth) & (truth <= high)


def test_blends_of_two_among_eight_sources(case):
    rows, truth = case("eight_sources", "eight_sources_blends").rows, 0.7 * np.eye(8)
    assert holds(rows, "ABCDEFGH", truth).diagonal().sum() >= 6
    main = rows.select("^share_.*$").to_numpy().diagonal()
    assert main == pytest.approx(0.7, abs=0.1)


def test_contents_that_are_named_so_are_used(case):
    found = case("isotopes_and_contents")
    assert holds(found.rows, ["Forest", "Maize"], 0.5).all()
    assert found.rows["share_Forest"][0] == pytest.approx(0.5, abs=0.02)
    assert found.study.run().rows.equals(found.rows)


FOODS = ["Algae", "Reeds", "Worms"]
DIETS = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.2, 0.2, 0.6], [0.4, 0.4, 0.2]])


def test_each_eater_has_the_sources_of_its_bay(case):
    found = case("means_by_bay", "eaters_by_bay")
    assert holds(found.rows, FOODS, DIETS).all()
    assert found.rows.select("^share_.*$").to_numpy() == pytest.approx(DIETS, abs=0.07)
    assert (found.summary["tracers"], found.summary["place"]) == (["d13C", "d15N"], "Bay")
    assert case("means_by_bay", "eaters_by_bay", by="Bay").rows["id"].to_list() == [*"123"]
    assert case("means_by_bay").summary["tracers"] == ["d13C", "d15N"]
    with pytest.raises(InputError, match="has no 'Bay'"):
        case("means_by_bay", "eaters")


@pytest.mark.parametrize("name", ["glued_means", "means_zero_sd"])
def test_means_are_read_as_the_field_writes_them(case, name):
    shares = case(name, "eaters").rows.select("^share_.*$").to_numpy()
    assert shares == pytest.approx(DIETS, abs=0.02)


def test_every_column_of_a_table_of_means_is_accounted_for(case):
    found = case("means_conc", "eaters")
    assert found.summary["contents"] == {"d13C": "conc_d13C", "d15N": "conc_d15N"}
    assert [*found.summary["input"]["columns_left_out"]] == ["conc_d13C", "conc_d15N"]
    assert len(found.summary["input"]["columns"]) == 8
    with pytest.raises(InputError, match="column called n"):
        case("means_no_n", "eaters")


@pytest.mark.filterwarnings("error")
def test_with_one_tracer_every_mixture_has_a_verdict(case):
    rows = case("one_tracer", "one_tracer_mixtures").rows
    assert rows["typicality"].count() == rows["answer"].count() == 40


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("animal", "label", "by", "count", "food", "first"),
    [
        ("geese", "Sources", "Group", 8, "Zostera", 0.72),  # as by brute force
        ("wolves", "column_1", "Region", 3, "Deer", 0.8),
        ("snail", "Source", None, 58, "C3", 0.99),
    ],
)
def test_diets_run_in_one_command(run, shared_data, animal, label, by, count, food, first):
    sources, eaters, offsets = (
        shared_data / f"diets/{animal}_{part}.csv"
        for part in ("sources", "consumer", "discrimination")
    )
    more = "--offsets", offsets, "--out", "o.csv", "--json", *(["--by", by] if by else [])
    found = run("unmix", sources, "--label", label, "--unknown", eaters, *more)
    assert found["explained"] + found["unexplained"] == found["unknowns"] == count
    assert pl.read_csv("o.csv")[f"share_{food}"][0] == pytest.approx(first, abs=0.02)


def test_repeat_readings_keep_the_rate_for_new_specimens():
    figures = []
    for seed in range(6):
        known, mixtures, truth = study.nested(5, seed)
        rows = covaria.unmix(known, label="label", unknown=mixtures, replicates="specimen").rows
        figures.append(study.scores(rows, truth))
    _, coverage, _, _, main_coverage = np.mean(figures, axis=0)
    assert 0.83 < coverage < 0.97
    assert 0.83 < main_coverage < 0.97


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
