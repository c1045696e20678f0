"""In every job, the counts in the text, the tables, the figures and the written rows agree."""

import re
from collections import Counter

import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.report.document import Answer, Headline, Table, Trust, Verdict
from covaria.report.figures import figure_of, numbers_of
from covaria.report.summaries.classify_answer import KINDS
from covaria.workflows.registry import JOBS
from tests.report.test_gallery import apart, table_of
from tests.samples import blobs


class Shown:
    """A job's result as a user meets it."""

    def __init__(self, result, folder):
        result.write(folder / "out.csv")
        self.result, self.out = result, pl.read_csv(folder / "out.csv")
        sections = result._page_sections(result.gallery)
        self.parts = [part for section in sections for part in section.parts]
        self.tables = {part.name: part for part in self.parts if isinstance(part, Table)}
        self.text = " ".join(p.text for p in self.parts if isinstance(p, Answer | Trust))
        assert isinstance(self.parts[0], Answer)
        assert len(repr(result).splitlines()) <= 40

    def count(self, words):
        """The number that the text puts before these words; 0 if it does not have them."""
        found = re.search(rf"([\d,]+) {words}", self.text)
        return int(found[1].replace(",", "")) if found else 0

    @property
    def buttons(self):
        found = {p.label: int(p.value) for p in self.parts if isinstance(p, Headline)}
        return +Counter(found)

    def column(self, table, heading):
        table = self.tables[table]
        return [row[table.header.index(heading)] for row in table.rows]

    def kinds(self, table):
        cells = (cell for row in self.tables[table].rows for cell in row)
        return Counter(cell.word for cell in cells if isinstance(cell, Verdict))

    def figure(self, name):
        (picture,) = [each for each in self.result.gallery.pictures if each.name == name]
        return numbers_of(figure_of(picture))


def study(classes="abc"):
    """References, and labelled unknowns with every kind of answer."""
    (X, y), (new, labels) = apart(), apart(40, seed=1)
    X[60:, -1] -= 9.5
    new[80:, -1] -= 9.5
    new[::4, 0] += np.linspace(0, 6, 30)
    table = table_of(X, y).filter(pl.col("kind").is_in([*classes]))
    return table, table_of(new, labels)


def check_unknowns(shown, figure="scores"):
    out, summary = shown.out, shown.result.summary
    is_one, is_low = out["verdict"] == "one", out["typicality"] < 0.05
    flags = is_one & ~is_low, is_one & is_low, out["verdict"] == "several", out["verdict"] == "none"
    counts = [each.sum() for each in flags]
    words = (
        "clearly match",
        "(?:is a|are) borderline",
        "(?:is|are) unsettled",
        "(?:match\\w* no|do)",
    )
    assert [*map(shown.count, words)] == counts
    assert sum(counts) == shown.count("unknowns") == len(out) == summary["unknowns"]
    assert (
        shown.buttons == shown.kinds("unknowns") == +Counter(dict(zip(KINDS, counts, strict=True)))
    )
    assert [*map(str, shown.column("unknowns", "answer"))] == out["answer"].to_list()
    assert counts[1] == out["borderline"].sum() == summary["borderline"]
    assert counts[1] == out["answer"].str.ends_with("(borderline)").sum()
    assert [counts[3], counts[2], is_one.sum()] == [*summary["verdicts"].values()]
    drawn = Counter(shown.figure(figure)["series"])
    assert (drawn["unknown"], drawn["fits no class"]) == (sum(counts[:3]), counts[3])
    return counts


def classify(shown_of):
    table, new = study()
    shown = shown_of(cv.classify(table, label="kind", unknown=new, method="lda"))
    assert all(check_unknowns(shown))
    out, summary = shown.out.with_columns(new["kind"]), shown.result.summary
    clear = Counter(out.filter(verdict="one", borderline=False)["answer"])
    assert {name: int(n) for name, n in re.findall(r"(\w) \((\d+)\)", shown.text)} == clear
    assert {kind: sum(shown.column("verdicts", kind)) for kind in KINDS} == shown.buttons
    assert shown.count("of 120 labelled") == (out["nearest"] == out["kind"]).sum()
    astray = out.filter((pl.col("nearest") != pl.col("kind")) | (pl.col("verdict") == "none"))
    assert [*map(str, shown.column("test-disagreements", "id"))] == astray["id"].to_list()
    held_out = shown.kinds("references")
    assert f"{1 - held_out['wrong'] / 90:.1%} (95%" in shown.text
    sure = shown.count("that matched one class")
    assert (shown.count("were right") or sure) == held_out["right"]
    assert (
        shown.count("references") == held_out.total() == sum(shown.column("confusion", "samples"))
    )
    cells = [row[3:] for row in shown.tables["confusion"].rows]
    assert (
        cells == summary["confusion"] == shown.figure("confusion")["rows"].reshape((3, 4)).to_list()
    )


def one_class(shown_of):
    table, new = study("b")
    shown = shown_of(cv.classify(table, label="kind", unknown=new))
    check_unknowns(shown, "acceptance")
    typicality, is_genuine = shown.out["typicality"], new["kind"] == "b"
    assert (
        0
        < shown.count("(?:is|are) not ruled out")
        == (typicality.filter(~is_genuine) >= 0.01).sum()
    )
    assert shown.count("are accepted") == (typicality.filter(is_genuine) >= 0.01).sum()
    for limit, sensitivity, specificity in shown.tables["test-limits"].rows:
        assert sensitivity.value == pytest.approx((typicality.filter(is_genuine) >= limit).mean())
        assert specificity.value == pytest.approx((typicality.filter(~is_genuine) < limit).mean())


def predict(shown_of):
    table, new = study("bc")
    fitted = cv.classify(table, label="kind", method="lda", cv="none")
    assert all(check_unknowns(shown_of(cv.predict(fitted, new)), "distances"))
    shown = shown_of(cv.predict(cv.pca(table, components=2), new))
    assert 0 < shown.count("are outliers") == len(outliers_in(shown.out))


def outliers_in(out):
    return {*out.filter(pl.min_horizontal("t_squared_p", "q_p") < 0.01)["id"]}


def pca(shown_of):
    X, y = apart()
    X[[5, 50], 0] += 9
    shown = shown_of(cv.pca(table_of(X, y), components=2))
    assert shown.count("samples") == len(shown.out) == len(shown.figure("scores"))
    assert {*map(str, shown.column("outliers", "id"))} == outliers_in(shown.out)
    assert shown.count("are outliers") == len(outliers_in(shown.out))
    assert shown.count("principal") == len(shown.tables["variances"].rows) == 2
    assert f"hold {shown.column('variances', 'cumulative')[-1]}" in shown.text


def discriminant(shown_of):
    shown = shown_of(cv.discriminant(table_of(*apart()), label="kind"))
    assert (
        shown.count("axes")
        == len(shown.tables["features"].rows)
        == shown.out.select("^LD.*$").width
    )
    assert (
        f"hold {shown.column('features', 'cumulative')[shown.count('discriminant') - 1]}"
        in shown.text
    )
    assert Counter(shown.figure("scores")["series"]) == Counter(shown.out["label"])
    assert shown.count("classes") == shown.out["label"].n_unique()


def group(shown_of):
    X, y = apart()
    X[60:, -1] -= 8
    X[0, 0] += 6
    shown = shown_of(cv.group(table_of(X, y), ignore="kind", groups=3))
    out = shown.out
    grouped = out.drop_nulls("group")
    doubtful = (grouped["probability"] < 0.9).sum()
    counts = [len(grouped) - doubtful, doubtful, len(out) - len(grouped)]
    assert [*map(shown.count, ("clearly", "(?:is|are) unsettled", "fits? none"))] == counts
    assert shown.buttons == shown.kinds("rows")
    assert [*shown.buttons.values()] == counts
    sizes = dict(
        zip(shown.column("groups", "group"), shown.column("groups", "samples"), strict=True)
    )
    assert sizes == Counter(grouped["group"].cast(str))
    assert Counter(shown.figure("scores")["series"]) == {**sizes, "fits no group": counts[2]}


def unmix(shown_of):
    X, y = apart(12)
    new = (X[:8] + X[12:20]) / 2
    new[-2:, 0] += 30
    shown = shown_of(cv.unmix(table_of(X, y), label="kind", unknown=table_of(new, [None] * 8)))
    misfits = (shown.out["answer"] == "none of these").sum()
    assert 2 <= misfits == shown.count("other unknowns") == shown.buttons["fits none"]
    assert shown.count("unknowns") + misfits == len(shown.out) == shown.buttons.total()
    (name,) = [name for name in shown.tables if name.startswith("shares")]
    assert shown.buttons == shown.kinds(name)
    assert [cell.value for cell in shown.column(name, "a %")] == pytest.approx(shown.out["share_a"])


def compare(shown_of):
    X, y = blobs(4, 3, 60)
    table = pl.DataFrame(X + 2 * np.sin(y[:, None] * [1, 2, 3])).with_columns(item=y)
    shown = shown_of(cv.compare(table.filter(y >= 12), label="item", unknown=table.filter(y < 12)))
    ratios, answers = 10 ** shown.out["log10_lr"], shown.out["answer"]
    counts = [(ratios >= 2).sum(), ratios.is_between(0.5, 2, "none").sum(), (ratios <= 0.5).sum()]
    assert all(counts)
    assert [*map(shown.count, ("supports? the same", "gives? no", "supports? different"))] == counts
    assert [*shown.buttons.values()] == counts
    assert shown.buttons == shown.kinds("pairs")
    assert shown.count("pairs") == len(ratios) == len(shown.figure("pairs"))
    assert Counter(map(str, shown.column("pairs", "answer"))) == Counter(answers)
    is_capped = np.isclose(shown.out["log10_lr"].abs(), np.log10(48))
    assert is_capped.any()
    assert answers.str.starts_with("at least moderate").to_list() == is_capped.tolist()
    assert {*answers.filter(ratios.is_between(2, 9.9))} == {"weak support for the same source"}


def line(shown_of):
    along = np.linspace(0, 9, 60)
    across = along + np.random.default_rng(0).normal(0, 0.02, 60) + 5 * (np.arange(60) % 20 == 7)
    shown = shown_of(cv.line(pl.DataFrame({"x": along, "y": across}), robust=True))
    on_line = shown.out["inlier"].sum()
    assert (
        50 < on_line == shown.count("of the 60 points") == shown.column("lines", "points")[0] < 60
    )
    assert shown.figure("rotated")["id"].count() in (on_line, 60)


def plan(shown_of):
    shown = shown_of(cv.plan(study()[0], label="kind", method="lda"))
    assert shown.count("references") == shown.out["samples"].sum()
    for heading in ("class", "samples", "add"):
        assert shown.column("classes", heading) == shown.out[heading].to_list()
    for name, add in shown.out.filter(pl.col("add") > 0)["class", "add"].rows():
        assert f"{name} ({add} more)" in shown.text


@pytest.mark.parametrize("job", [*JOBS, "one_class"])
def test_the_counts_agree(job, tmp_path):
    globals()[job](lambda result: Shown(result, tmp_path))
