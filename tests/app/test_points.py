"""Explore, in a browser."""

import math

import numpy as np
import polars as pl
import pytest


def place_of(page, name):
    box = page.locator("#plot canvas").bounding_box()
    x, y = page.evaluate("name => plot.placeOf(plot.rows.ids.indexOf(name))", name)
    return box["x"] + x, box["y"] + y


def test_zoom_pan_hide_and_a_rows_reasons(visitor):
    page = visitor.page
    visitor.click("Try a simulated example")
    visitor.view("Explore")
    at, other = place_of(page, "A15"), place_of(page, "R1")
    page.mouse.move(*at)
    page.mouse.wheel(0, -150)
    page.wait_for_function("() => plot.isZoomed", polling=50)
    assert place_of(page, "A15") == pytest.approx(at, abs=1)
    assert math.dist(at, place_of(page, "R1")) > 1.3 * math.dist(at, other)
    page.mouse.down(button="right")
    page.mouse.move(at[0] + 9, at[1] + 12)
    page.mouse.up(button="right")
    assert place_of(page, "A15") == pytest.approx((at[0] + 9, at[1] + 12), abs=1)
    page.mouse.click(*place_of(page, "A15"))
    reason = page.wait_for_selector("#row p:has-text('fits no class')").bounding_box()
    assert page.inner_text("#row h2").startswith("A15")
    assert 0 < reason["y"] < 800 - reason["height"]
    visitor.click("Dome (30)")
    visitor.click("Add all 105")
    assert visitor.text("#count") == "105 rows chosen"


def test_rows_get_a_group_by_keyboard(visitor):
    page = visitor.page
    visitor.click("Try a simulated example")
    visitor.view("Explore")
    page.focus("#rows")
    for key in ["End", "Shift+ArrowUp", "Shift+ArrowUp", "Tab", "Tab"]:
        page.keyboard.press(key)
    page.keyboard.type("New\n")
    visitor.settle()
    assert visitor.text("#said") == "Put 3 rows in New: A13, A14 and A15."
    page.keyboard.press("Control+z")
    visitor.settle()
    assert "unknowns (15)" in visitor.text("#legend")


def test_a_track_is_drawn_as_a_true_map(visitor, run):
    # At 60 degrees north, a degree east is half as long as a degree north.
    fixes = (f'<trkpt lat="{60 + n / 1e4}" lon="{10 + n / 5e3}"/>' for n in range(20))
    text = f"<gpx><trk><trkseg>{''.join(fixes)}</trkseg></trk></gpx>"
    (path := visitor.folder / "walk.gpx").write_text(text)
    visitor.drop(path)
    visitor.view("Explore")
    right, down = np.subtract(place_of(visitor.page, "20"), place_of(visitor.page, "1"))
    assert math.degrees(math.atan2(right, -down)) == pytest.approx(45, abs=0.2)
    visitor.choose("4")
    visitor.click("Leave out")
    assert visitor.repeats(run, "Points").filter(inlier="false")["id"].to_list() == ["4"]


def test_no_view_scrolls_sideways_on_a_tablet(visitor):
    page = visitor.page
    page.set_viewport_size({"width": 768, "height": 1024})
    visitor.click("Try a simulated example")
    visitor.view("Answer")
    page.wait_for_selector("#answer-view .picture svg")
    for name in ("Answer", "Explore", "Study", "Download", "Report"):
        visitor.view(name)
        assert page.eval_on_selector("#main", "main => main.scrollWidth") <= 768
    assert "by Source" in page.frame_locator("#page").locator("h1").inner_text()
    assert page.locator("#answer-view .picture svg").count() == 1


def test_points_are_coloured_by_the_answer_or_by_any_column(visitor, example):
    table = pl.read_csv(example).with_columns(Day=pl.format("day {}", pl.int_range(135) % 3))
    table.write_csv(example)
    visitor.classify(example)
    visitor.colour("nearest")
    references = dict.fromkeys(table["Sample"][:120])
    assert visitor.explored == references | dict(visitor.rows()["id", "nearest"].rows())
    visitor.colour("Day")
    assert visitor.explored == dict(table["Sample", "Day"].rows())
    visitor.colour("Rb")
    ranges = [[*map(float, name.split(" to "))] for name in visitor.explored.values()]
    assert all(low <= value <= high for value, (low, high) in zip(table["Rb"], ranges, strict=True))
    assert len({*map(tuple, ranges)}) == 6


def test_the_axes_and_the_colour_survive_a_reload(visitor, example):
    visitor.classify(example)
    visitor.colour("Zr")
    visitor.pick("#x", "Sr")
    visitor.page.reload()
    visitor.page.wait_for_selector("#legend button")
    assert visitor.page.evaluate("plot.names") == ["Sr", "LD2"]
    assert " to " in visitor.explored["R1"]


def test_arrows_are_correlations_and_pairs_share_one_choice(visitor, example):
    page = visitor.page
    visitor.drop(example)
    visitor.click("Components")
    scores, table = visitor.rows()["PC2"].cast(float), pl.read_csv(example)
    visitor.view("Explore")
    arrows = dict(zip(*page.evaluate("[plot.rows.columns, plot.rows.loadings.PC2]"), strict=True))
    assert arrows["Zr"] == pytest.approx(np.corrcoef(scores, table["Zr"])[0, 1], abs=1e-4)
    visitor.click("Pairs")
    page.wait_for_function("() => plots[6].box", polling=50)
    pictures = "plots.slice(1).map(each => each.canvas.toDataURL())"
    before, box = page.evaluate(pictures), page.locator("#pairs canvas").last.bounding_box()
    x, y = page.evaluate("plots[6].placeOf(134)")
    page.mouse.click(box["x"] + x, box["y"] + y)
    assert page.wait_for_selector("#row h2").inner_text().startswith("A15")
    assert all(old != new for old, new in zip(before, page.evaluate(pictures), strict=True))


def test_rows_are_collected_over_several_searches(visitor, example):
    page = visitor.page
    visitor.classify(example)
    visitor.view("Explore")
    page.fill("#find", "A1")
    page.select_option("#rows", index=1)
    page.fill("#find", "R12")
    visitor.click("Add all 2")
    page.fill("#find", "R77")
    page.select_option("#rows", index=0)
    visitor.click("Leave out")
    assert visitor.text("#said") == "Left out 4 rows: A10, R12, R120 and R77."


def test_items_to_compare_are_picked_from_the_table(visitor, shared_data, run):
    table = pl.read_csv(shared_data / "glass" / "glass.csv")[: 30 * 12]
    table.write_csv(path := visitor.folder / "glass.csv")
    visitor.drop(path)
    visitor.click("Compare")
    visitor.click("item")
    visitor.choose("1", "13")
    visitor.click("Compare their items")
    assert visitor.rows()["first", "second"].rows() == [("s1", "s2")]
    visitor.role("fragment", "fragments")
    assert visitor.repeats(run, "Likelihood ratios").height == 8 * 7 // 2
    names = [f"{item} / {fragment}" for item, fragment in table[:24, :2].rows()]
    assert [*visitor.explored.values()] == names + [None] * (28 * 12)


def test_a_table_of_means_is_explored_as_its_own_rows(visitor, shared_data):
    visitor.click("Try a simulated example")
    assert len(visitor.explored) == 135
    visitor.drop(shared_data / "sediment" / "example_geo_3s_mean.csv")
    visitor.click("A new study")
    visitor.click("Unmix")
    visitor.click("samples")
    assert [*visitor.explored.values()] == ["Source1", "Source2", "Source3", "Mixture"]
    assert visitor.page.evaluate("plot.x.length") == 4
