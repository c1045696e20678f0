"""Unknowns that a model's own columns or features could not tell from members."""

import numpy as np
import polars as pl
import pytest

import covaria as cv
from tests.samples import close

NAMES = ["Fe", "Mn", "Zn", "Rb", "Sr", "Zr"]


def sources(count, seed=0, gaps=0.0):
    random, y = np.random.default_rng(seed), np.arange(count) % 3
    centres = np.random.default_rng(9).normal(4, 0.6, (3, len(NAMES)))
    X = np.exp(centres[y] + random.normal(size=(count, len(NAMES))) / 15)
    X[random.random(X.shape) < gaps] = np.nan
    return pl.DataFrame(X, NAMES).fill_nan(None).with_columns(kind=np.array([*"abc"])[y])


def classify(table, unknown=None, **options):
    return cv.classify(table, label="kind", unknown=unknown, cv="none", **options)


@pytest.mark.parametrize(
    ("below", "expected"), [("<2", [None, "Au", None]), ("<LOD", [None, "Au", "Au"])]
)
def test_an_element_that_no_reference_holds_makes_a_misfit(below, expected, tmp_path):
    table, path = sources(45).with_columns(Au=pl.lit(below)), tmp_path / "model"
    new = sources(3, seed=1).drop("kind").with_columns(Au=pl.Series([below, "5000", "2.5"]))
    beside, inside = (
        classify(table, new, save=path),
        classify(pl.concat([table, new], how="diagonal")),
    )
    for result in (beside, inside, cv.predict(path, new)):
        assert result.rows["misfit_columns"].to_list() == expected
        assert (result.rows["verdict"] == "none").to_list() == [*map(bool, expected)]
    assert "none" not in classify(table, new, ignore="Au").rows["verdict"]


@pytest.mark.parametrize("options", [{"pca": 2}, {"pls": 2}, {"components": 1}], ids=str)
def test_a_row_far_off_the_features_fits_no_class(options, tmp_path):
    table, path = sources(60).with_columns(Sn=7.0), tmp_path / "model"
    fitted = classify(table, save=path, **options).saved.model
    members = sources(60, seed=1).drop("kind").with_columns(Sn=7.0).to_numpy()
    # These moves leave the features as they are.
    features = fitted.projection.rows[:, :-1]
    aside = np.append(np.linalg.svd(features)[2][-1], 0)
    new = np.vstack([members[0] + 300 * aside, members[:2] + 90 * np.eye(7)[6], members])
    new[2, 0] = np.nan
    rows = cv.predict(path, pl.DataFrame(new, [*NAMES, "Sn"]).fill_nan(None)).rows
    assert rows["verdict"][:3].to_list() == ["none"] * 3
    assert rows["misfit_columns"][1:3].to_list() == ["Sn"] * 2
    assert (rows["verdict"][3:] == "none").sum() <= 3


@pytest.mark.parametrize("transform", ["clr", "snv"])
def test_a_gap_in_a_row_that_is_scaled_as_a_whole_makes_no_misfit(transform):
    rows = classify(sources(90), sources(90, 1, 0.1).drop("kind"), transform=transform).rows
    assert (rows["verdict"] == "none").sum() <= 5


def test_the_order_of_columns_with_gaps_changes_nothing():
    table, new = sources(45, gaps=0.15), sources(9, seed=1).drop("kind")
    one, other = (
        classify(table.select("kind", *names), new).rows for names in (NAMES, NAMES[::-1])
    )
    close(one["typicality"], other["typicality"], 1e-6)


def test_references_that_cannot_judge_an_unknown_are_refused():
    with pytest.raises(ValueError, match="nothing shows how much a class varies"):
        classify(sources(3))
    with pytest.raises(ValueError, match=r"only one class, 'a'.*leave out.*`pca`"):
        classify(sources(30).filter(kind="a"), pca=2)
    with pytest.raises(ValueError, match="samples and not classes"):
        classify(sources(12).with_columns(piece="kind"), replicates="piece")
    with pytest.raises(ValueError, match="Of 3 reference rows"):
        cv.classify(sources(9).filter(kind="a"), label="kind")


def test_a_chance_detection_near_the_instruments_limits_makes_no_misfit():
    trace = pl.Series(["<LOD", "4", "5", "6", "7"] * 9)
    table = sources(45).with_columns(Au=pl.lit("<LOD"), Pb=trace)
    new = sources(2, seed=1).drop("kind").with_columns(Au=pl.Series([9, 5000]), Pb=5)
    assert classify(table, new).rows["misfit_columns"].to_list() == [None, "Au"]
