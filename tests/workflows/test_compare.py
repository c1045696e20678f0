import numpy as np
import polars as pl
import pytest

import covaria
from benchmarks.mixtures import glass_costs
from covaria import InputError


def readings(names, sources, seed, each=4):
    """Items with these names, from the sources with these numbers."""
    means = np.random.default_rng(0).lognormal(3, 0.5, (400, 3))[np.repeat(sources, each)]
    values = means * np.random.default_rng(seed).normal(1, 0.02, means.shape)
    return pl.DataFrame(values, ["Na", "Mg", "Ca"]).insert_column(
        0, pl.Series("item", [name for name in names for _ in range(each)], pl.String)
    )


@pytest.fixture
def background():
    return readings([f"pane {n}" for n in range(50)], range(50), 1)


@pytest.fixture
def case():
    return readings(["window", "<i>coat", "shoe"], [60, 60, 62], 2)


def test_the_command_gives_each_pair_its_ratio(run, tmp_path, background, case):
    background.write_csv("panes.csv"), case.write_csv("case.csv")
    outputs = "--out", "o.csv", "--report", "o.html", "--figures", "f", "--json"
    found = run("compare", "panes.csv", "--label", "item", "--unknown", "case.csv", *outputs)
    rows = pl.read_csv("o.csv")
    pairs = [("window", "<i>coat"), ("window", "shoe"), ("<i>coat", "shoe")]
    assert rows["first", "second"].rows() == pairs
    assert rows["log10_lr"][0] > 1
    assert rows["log10_lr"][1:].max() < -1
    assert rows["log10_lr"].abs().max() <= np.log10(50) + 1e-6
    assert rows["log10_lr_uncalibrated"].min() < -10
    assert (found["pairs"], found["pairs_same"], found["held_out_items"]) == (3, 1, 50)
    assert found["cllr"] < 0.1
    assert "<i>coat" not in (tmp_path / "o.html").read_text("utf-8")
    assert len([*tmp_path.glob("f/figure*.svg")]) == 2


def test_readings_need_not_stand_together_or_be_whole(background, case):
    plain = covaria.compare(background, label="item", unknown=case).rows
    shuffled = case[np.arange(12).reshape(3, 4).T.ravel()]
    rows = covaria.compare(background, label="item", unknown=shuffled).rows
    assert rows["log10_lr"].to_list() == pytest.approx(plain["log10_lr"].to_list(), abs=1e-4)
    background[5, "Mg"], case[0, "Na"] = None, None
    rows = covaria.compare(background, label="item", unknown=case).rows
    assert rows["log10_lr"].sign().to_list() == [1, -1, -1]


def test_a_row_without_a_label_is_an_item(background, case):
    rows = covaria.compare(background, label="item", unknown=case[[0, 4, 8]].drop("item")).rows
    assert rows["first", "second"].rows() == [("1", "2"), ("1", "3"), ("2", "3")]
    assert rows["log10_lr"].sign().to_list() == [1, -1, -1]


def test_many_items_give_every_pair_once(background):
    many = readings([f"u{n}" for n in range(300)], np.arange(300) // 2 + 100, 3, each=2)
    rows = covaria.compare(background, label="item", unknown=many).rows
    first, second = (rows[side].str.slice(1).cast(int).to_numpy() for side in ("first", "second"))
    assert np.array_equal([first, second], np.triu_indices(300, 1))
    assert ((rows["log10_lr"] > 0).to_numpy() == (first // 2 == second // 2)).mean() > 0.98


def test_without_unknowns_there_is_the_validation(background):
    found = covaria.compare(background, label="item")
    assert found.rows.is_empty()
    assert found.summary["cllr"] < 0.1


def test_what_cannot_be_compared_is_refused(background, case):
    with pytest.raises(InputError, match="2 to 5,000 unknown items, and there are 1"):
        covaria.compare(background, label="item", unknown=case[:4])
    case[[8, 9, 10, 11], "Mg"] = None
    with pytest.raises(InputError, match="'shoe' has no reading of 'Mg'"):
        covaria.compare(background, label="item", unknown=case)


def test_a_fragment_is_never_on_both_sides_whatever_the_order(background):
    """Two readings of each of two fragments, which differ far more than their readings do."""
    fragments = readings(background["item"].unique(maintain_order=True), range(50), 4, each=2)
    noise = np.random.default_rng(0).normal(1, 0.002, (200, 3))
    table = fragments[np.arange(200) // 2].with_columns(
        *(pl.col(name) * noise[:, at] for at, name in enumerate(["Na", "Mg", "Ca"])),
        fragment=np.array(["a", "a", "b", "b"] * 50),
    )
    case = readings(["one", "two"], [60, 60], 5, each=1)[[0, 0, 1, 1]]
    mixed_up = table[np.arange(200).reshape(50, 4)[:, [0, 2, 1, 3]].ravel()]
    ours, plain = (covaria.compare(each, label="item", unknown=case) for each in (mixed_up, table))
    assert ours.summary["cllr"] == pytest.approx(plain.summary["cllr"])
    assert ours.rows["log10_lr"][0] == pytest.approx(plain.rows["log10_lr"][0])


def test_glass_that_is_held_out_costs_what_is_stated(shared_data):
    stated = covaria.compare(shared_data / "glass/glass.csv", label="item").summary
    cllr, *rates = glass_costs()
    assert cllr < 0.25
    assert stated["cllr"] == pytest.approx(cllr, abs=0.04)
    keys = "misleading_same_source", "misleading_different_sources"
    assert [stated[key] for key in keys] == pytest.approx(rates, abs=0.02)


def test_items_of_the_table_get_the_ratios_of_a_second_file(background, case):
    case = case.with_columns(piece=pl.Series([*"aabb"] * 3))
    table = pl.concat([background, case], how="diagonal")
    picked = {"label": "item", "items": ["window", "<i>coat", "shoe"]}
    expected = covaria.compare(background, label="item", unknown=case.drop("piece"))
    assert covaria.compare(table, **picked).rows.equals(expected.rows)
    named = case.with_columns(item=pl.format("{} / {}", "item", "piece")).drop("piece")
    expected = covaria.compare(background, label="item", unknown=named)
    assert covaria.compare(table, **picked, fragments="piece").rows.equals(expected.rows)
    assert covaria.compare(table, label="item", items="shoe").rows.is_empty()
    with pytest.raises(InputError, match="'boot', which the table lacks"):
        covaria.compare(table, label="item", items="shoe,boot")
