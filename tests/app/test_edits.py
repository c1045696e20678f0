"""Changes by hand, in a browser and without one."""

import zipfile
from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from xlsxwriter import Workbook

import covaria as cv
from covaria.core.errors import InputError
from covaria.store.model_file import read_model
from tests.app.conftest import replayed


def leave_out(visitor, *ids):
    visitor.choose(*ids)
    visitor.click("Leave out")


def test_moving_rows_after_finding_groups_keeps_the_groups(visitor, example, run):
    visitor.drop(example)
    visitor.click("None: find groups")
    found = dict(visitor.rows()["id", "group"].rows())
    moved = ["R61", "R62", "R63", "R64", "R65"]
    visitor.view("Explore")
    offered = visitor.page.eval_on_selector_all("#group-names *", "all => all.map(o => o.text)")
    assert {*offered} == {*found.values(), "unknown"} - {None}
    visitor.put(moved, found["R100"])
    given = dict(visitor.repeats(run, "Groups")["id", "given"].rows())
    assert given == found | dict.fromkeys(moved, found["R100"])
    visitor.put(moved[1:], found["R61"])
    visitor.click("Use these groups as references")
    assert visitor.text("#edits") == f"Changed by hand Put in {found['R100']}: R61. Take back"
    visitor.view("Answer")
    assert "circular" in visitor.text("#answer-view")


def test_a_group_in_components_changes_no_score(visitor, example):
    visitor.drop(example)
    visitor.click("Components")
    before = visitor.rows()
    visitor.put(["R1", "R2", "R3"], "Mine")
    assert "Mine (3)" in visitor.text("#legend")
    assert_frame_equal(visitor.rows(), before)


@pytest.mark.parametrize("has_ids", [True, False])
def test_the_other_rows_keep_their_ids(visitor, example, run, has_ids):
    ids = [f"2019.{n}" if has_ids else str(n) for n in range(1, 136)]
    table = pl.read_csv(example).with_columns(Sample=pl.Series(ids))
    (table if has_ids else table.drop("Sample")).write_csv(example)
    visitor.drop(example)
    visitor.click("Components")
    if has_ids:
        visitor.role("Sample", "id")
    leave_out(visitor, ids[2])
    assert visitor.repeats(run, "Scores")["id"].to_list() == ids[:2] + ids[3:]
    replay = next(visitor.folder.glob("replay-*"))
    assert (replay / "files" / example.name).read_bytes() == example.read_bytes()


def test_a_line_with_a_range_loses_the_row_that_is_named(visitor, run):
    x = np.arange(40.0)
    pl.DataFrame({"x": x, "y": 2 * x + np.sin(x)}).write_csv(path := visitor.folder / "track.csv")
    visitor.drop(path)
    visitor.click("Lines")
    visitor.page.fill("#set-rows", "11-30")
    visitor.page.keyboard.press("Enter")
    visitor.settle()
    leave_out(visitor, "13")
    used = visitor.repeats(run, "Points").filter(inlier="true")
    assert used["x"].cast(float).to_list() == [n for n in range(10, 30) if n != 12]


def test_a_drag_in_a_large_table_takes_every_row(visitor, run):
    values = np.random.default_rng(0).normal(size=(9000, 3))
    is_far = np.random.default_rng(1).random(9000) < 0.5
    values[is_far] += 30
    pl.DataFrame(values, [*"abc"]).write_csv(path := visitor.folder / "large.csv")
    visitor.page.set_input_files("#pick-files", path)
    visitor.settle()
    visitor.click("Components")
    visitor.view("Explore")
    page, first = visitor.page, int(is_far.argmax())
    box, (x, _) = (
        page.locator("#plot canvas").bounding_box(),
        page.evaluate(f"plot.placeOf({first})"),
    )
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 1)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * (x > box["width"] / 2), box["y"] + box["height"])
    page.mouse.up()
    assert visitor.text("#count") == f"{is_far.sum():,} rows chosen"
    visitor.click("Leave out")
    ids = visitor.repeats(run, "Scores")["id"].cast(int)
    assert ids.to_list() == (np.flatnonzero(~is_far) + 1).tolist()


def test_only_the_edits_that_hold_are_listed(visitor, example):
    visitor.classify(example)
    visitor.put(["R1", "R2", "R3"], "Gully")
    visitor.put(["R1"], "Ridge")
    leave_out(visitor, "R2")
    listed = "Changed by hand Put in Gully: R3. Take back Left out: R2. Take back"
    assert visitor.text("#edits") == listed
    visitor.click("Lines")
    assert visitor.text("#edits") == "Changed by hand Left out: R2. Take back"
    visitor.click("Classify")
    visitor.button("Take back").last.click()
    visitor.settle()
    assert visitor.text("#edits") == "Changed by hand Put in Gully: R2 and R3. Take back"


def as_it_is(path):
    return [path], {}


def some_classes(path):
    return [path], {"classes": ["Dome", "Shore"]}


def with_notes(path):
    lines = path.read_text().splitlines()
    lines[31:31] = ["", "Mean,,120,40,24,110,52", lines[0]]
    path.write_text("\n".join(["Run of 3 May,,,,,,", *lines, "Values in ppm"]))
    return [path], {}


def three_files(path):
    table, others = pl.read_csv(path), [path.with_name("new.csv"), path.with_name("newer.csv")]
    table[:125].write_csv(path)
    table[125:130].drop("Source").write_csv(others[0])
    table[130:].drop("Source").write_csv(others[1])
    return [path, *others], {}


def two_sheets(path):
    table = pl.read_csv(path)
    with Workbook(path := path.with_suffix(".xlsx")) as book:
        table[120:].drop("Source").write_excel(book, "Unknowns")
        table[:120].write_excel(book, "Joe's")
    return [path], {}


@pytest.mark.parametrize("saved", [as_it_is, some_classes, with_notes, three_files, two_sheets])
def test_exactly_the_chosen_rows_are_changed(study, example, saved, run, tmp_path):
    files, settings = saved(example)
    study.open(*files, label="Source", method="lda", cv="none", **settings)
    for gone in (["R70", "A2"], ["R100", "A14"]):
        before = study.ids
        study.change(gone)
        assert study.ids == [name for name in before if name not in gone]
    study.change(["A11", "R61"], "Dome")
    assert "A11" not in study.result.rows["id"]
    groups = dict(study.work.points.rows["id", "group"].rows())
    assert (groups["A11"], groups["R61"], groups["R62"]) == ("Dome", "Dome", "Shore")
    rows = study.written("out.csv")
    folder = replayed(study.written("command"), run, tmp_path / "replay")
    assert (folder / "verdicts.csv").read_bytes() == rows.read_bytes()


def test_edits_give_the_answer_of_a_table_that_was_changed_likewise(study, example):
    study.open(example, label="Source")
    study.change(["R5", "A1"])
    study.change(["R40"], "Ridge")
    table = pl.read_csv(example).filter(~pl.col("Sample").is_in(["R5", "A1"]))
    source = pl.when(Sample="R40").then(pl.lit("Ridge")).otherwise("Source")
    expected = cv.classify(table.with_columns(Source=source), label="Source")
    assert_frame_equal(study.result.rows, expected.rows)


def test_a_label_that_only_edits_made_goes_with_them(study, example):
    study.open(example)
    study.job("pca")
    study.change(["R1"], "Mine")
    study.restore("Mine")
    study.job("classify")
    assert study.study.lacks == "label"


def test_a_table_keeps_a_row(study, example):
    study.open(example, label="Source", method="lda")
    with pytest.raises(InputError, match="no row"):
        study.change(study.ids)


def test_without_ids_a_corrected_file_drops_its_edits_and_found_groups(study, example):
    pl.read_csv(example).drop("Sample", "Source").write_csv(example)
    study.open(example)
    study.job("group")
    study.change(["7"], "1")
    study.change(["9"])
    assert study.result
    pl.read_csv(example).reverse().write_csv(example)
    study.open(example)
    study.place("correct", example.name)
    assert "Dropped 2 changes by hand" in study.said
    assert "groups that were found are dropped" in study.said
    assert len(study.ids) == 135


def test_moved_sherds_stay_where_they_were_put_until_a_proposal_is_accepted(
    visitor, shared_data, run
):
    visitor.drag(shared_data / "pottery" / "INAA_test.csv")
    visitor.click("None: find groups")
    found = visitor.explored
    (first, _), (second, _) = Counter(filter(None, found.values())).most_common(2)
    moved = [name for name, group in found.items() if group == first][:5]
    visitor.put(moved, second)
    expected = found | dict.fromkeys(moved, second)
    assert visitor.explored == expected
    assert dict(visitor.repeats(run, "Groups")["id", "group"].rows()) == expected
    model = read_model(visitor.fetched("model")).model
    sizes = Counter(filter(None, expected.values()))
    assert dict(zip(model.classes, model.moments.counts, strict=True)) == sizes
    with zipfile.ZipFile(visitor.fetched("figures")) as files:
        drawn, table = (
            pl.read_csv(files.read(n), infer_schema=False)
            for n in ("figure-1-scores.csv", "table-rows.csv")
        )
    assert drawn.filter(pl.col("id").is_in(moved))["series"].to_list() == [second] * 5
    assert dict(table["id", "group"].rows()) == expected
    visitor.view("Study")
    visitor.page.click("#accept")
    visitor.settle()
    assert {visitor.explored[name] for name in moved} == {first}


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_group_with_a_space_in_its_name_becomes_a_class(visitor, example, run, has_ids):
    pl.read_csv(example).drop("Source", *([] if has_ids else ["Sample"])).write_csv(example)
    visitor.drop(example)
    visitor.click("None: find groups")
    found = visitor.explored
    members = [name for name, group in found.items() if group == [*found.values()][100]]
    visitor.put(members, "Kiln 2")
    visitor.click("Use these groups as references")
    assert visitor.explored == found | dict.fromkeys(members, "Kiln 2")
    assert visitor.study["job"] == "classify"
