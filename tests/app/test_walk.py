"""After any step, every view, every download and the saved study tell of one answer."""

import random

import polars as pl
import pytest

import covaria as cv
from covaria.app.controls import as_control
from covaria.report.document import Answer, Trust
from covaria.store.model_file import read_model


def check(visitor, run):
    """Gives the job, or None where the page asks a question in place of an answer."""
    page = visitor.page
    saved = visitor.fetched("study").rename(visitor.folder / "walk.covaria-study")
    if page.is_visible(".question"):
        assert "failed" not in visitor.text(".question")
        with pytest.raises(cv.InputError):
            cv.Study.load(saved).run()
        return None
    result, rows = cv.Study.load(saved).run(), visitor.rows()
    run("run", saved, "--out", "replayed.csv")
    assert pl.read_csv("replayed.csv", infer_schema=False).equals(rows)

    visitor.view("Answer")
    said = [
        p.text for p in result.worded_sections(as_control)[0].parts if isinstance(p, Answer | Trust)
    ]
    assert page.locator("#answer-view :is(.lede, .trust)").all_text_contents() == said

    points, model = visitor.explored, read_model(visitor.fetched("model")).model
    for edit in result.study.edits_in_force:
        assert points.get(edit.id, "") == edit.group
    assert [*model.moments.names] == [*result.summary["features"]]
    assert model.moments.means == pytest.approx(result.saved.model.moments.means)
    if result.study.kind.finds_classes:
        assert points == dict(rows["id", "group"].rows())
    else:
        assert [name for name, group in points.items() if group is None] == [*rows["id"]]
    if result.study.label:
        counts = [[*points.values()].count(name) for name in model.classes]
        assert model.moments.counts.tolist() == counts
    return result.study.job


@pytest.mark.parametrize("seed", [0, 1])
def test_all_faces_agree_after_each_step_of_a_random_walk(visitor, example, run, seed):
    page, chance = visitor.page, random.Random(seed)
    table = pl.read_csv(example).with_columns(Side=pl.col("Rb") > 145)
    table = table.with_columns(Side=pl.when(pl.col("Source").is_not_null()).then("Side"))
    table[:120:2].write_csv(odd := visitor.folder / "odd.csv")
    table[1:120:2].write_csv(even := visitor.folder / "even.csv")
    table[120:].write_csv(finds := visitor.folder / "finds.csv")
    visitor.classify(odd, even, finds)
    page.click("#method summary")
    page.uncheck("#set-clean")  # Else a row that is moved far would be set aside from the fit.
    visitor.settle()

    def edit(is_move):
        points = visitor.explored
        chosen = chance.sample([*points], 3)
        if is_move:
            return visitor.put(chosen, chance.choice(sorted({*points.values()} - {None})))
        visitor.choose(*chosen)
        return visitor.click("Leave out")

    def press(selector):
        if page.is_visible(selector):
            page.press(selector, "Enter")
            visitor.settle()

    def part():
        name = chance.choice(["odd.csv", "even.csv", "finds.csv"])
        offered = page.locator(f"#files [name='{name}'] :not(:checked)")
        others = {*offered.evaluate_all("all => all.map(each => each.value)")}
        visitor.part(name, chance.choice(sorted(others & {"table", "unknown", ""})))

    def regroup():
        visitor.click("Find groups")
        yield
        edit(is_move=True)
        yield
        press(chance.choice(["#accept", "#adopt"]))
        yield
        visitor.click("Classify")

    deeds = [
        part,
        lambda: visitor.role(
            chance.choice(["Zr", "Nb"]), chance.choice(["left out", "measurement"])
        ),
        lambda: visitor.role(chance.choice(["Side", "Source"]), "label"),
        lambda: edit(is_move=True),
        lambda: edit(is_move=False),
        lambda: press(chance.choice(["#undo", "#redo"])),
    ]
    jobs = []

    def checked():
        jobs.append(check(visitor, run))
        if jobs[-1] is None:
            visitor.click("Undo")

    for deed in chance.sample([*deeds, *deeds, regroup], 13):
        for _ in deed() or ():
            checked()
        checked()
    assert jobs.count("group") >= 2
    assert jobs.count("classify") >= 6
