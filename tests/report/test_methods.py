import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.report.methods import literature_of, methods_paragraph
from tests.report.test_gallery import apart, table_of

CITATION = re.compile(r"(?:[(;,] ?)([A-Z]\w+(?: and [\w ]+?| et al\.)? (?:19|20)\d\d)(?=[;,)])")


def test_a_method_is_cited_once_and_inside_a_bracket_that_is_open():
    text = "By cross-validation, and cross-validation again (Savitzky-Golay, 5 points)."
    paragraph = methods_paragraph(text)
    assert paragraph == (
        "By cross-validation (Stone 1974), and cross-validation again (Savitzky-Golay; Savitzky "
        f"and Golay 1964, 5 points). The analysis used Covaria {cv.__version__}."
    )
    assert [entry.split(",")[0] for entry in literature_of(paragraph)] == ["Savitzky", "Stone"]


def test_a_plural_is_cited_after_its_last_letter():
    assert methods_paragraph("Mahalanobis distances.").startswith(
        "Mahalanobis distances (Mahalanobis 1936)."
    )


@pytest.mark.parametrize(
    ("job", "settings"),
    [
        (cv.classify, {"cv": 2}),
        (cv.classify, {"method": "qda", "pls": 2, "transform": "clr"}),
        (cv.discriminant, {}),
        (cv.pca, {"components": 2}),
    ],
)
def test_each_citation_has_its_reference_and_no_path_or_flag_is_named(job, settings, tmp_path):
    table_of(*apart()).write_csv(tmp_path / "t.csv")
    paragraph = job(tmp_path / "t.csv", label="kind", **settings).methods_paragraph
    cited = {*CITATION.findall(paragraph)}
    assert len(cited) == len(literature_of(paragraph)) >= 3
    assert not re.search(r"t\.csv|--|`", paragraph)


def test_the_methods_tell_only_of_what_was_done():
    table = table_of(*apart())
    plain = cv.classify(table, label="kind", method="lda", cv="none").methods_paragraph
    table = table.with_columns(pl.col("p").cast(pl.String))
    table[4, "p"], table[9, "q"], table[0, "kind"] = "<2", None, None
    full = cv.classify(table, label="kind", method="lda", log=True).methods_paragraph
    for words in ("logarithms", "below detection", "EM", "cross-validation", "attributed"):
        assert words in full
        assert words not in plain


def test_the_software_can_be_cited():
    lines = (Path(__file__).parents[2] / "CITATION.cff").read_text("utf-8").splitlines()
    assert {"cff-version", "message", "title", "authors"} <= {line.split(":")[0] for line in lines}


def test_the_methods_name_the_variables_the_label_and_the_seed():
    result = cv.classify(table_of(*apart()), label="kind", method="lda", cv=3, seed=7)
    for words in ("labelled by kind", "(p, q, r and s)", "3-fold", "seed 7"):
        assert words in result.methods_paragraph


@pytest.mark.parametrize("components", [2, 4])
def test_outliers_are_credited_to_the_distribution_that_gave_their_p_values(components):
    X = np.random.default_rng(0).normal(size=(300, 4))
    result = cv.pca(pl.DataFrame(X), components=components)
    laws, text = result.saved.model.laws, result.methods_paragraph
    assert ("Hotelling's T-squared" in text) == (laws.t_squared.ranks is None)
    assert ("(Q)" in text) == ("ranks of held-out" in text) == (components == 2)


def test_a_report_holds_no_folder_of_the_users(run, tmp_path):
    (folder := tmp_path / "Ann's files").mkdir()
    table = table_of(*apart(8)).rename({"p": "lab/Zn"})
    for name in ("t.csv", "new.csv"):
        table.write_csv(folder / name)
    job = "classify", folder / "t.csv", f"--unknown={folder}/new.csv", "--label", "kind"
    run(*job, "--method", "lda", "--columns", "lab/Zn,q", "--report", folder / "a.html")
    cv.pca(folder / "t.csv", report=str(folder / "b.html"))
    for name in ("b.html", "a.html"):
        page = (folder / name).read_text("utf-8")
        assert not re.search(rf"s files|{tmp_path.name}", page)
    assert "--unknown=new.csv" in page
    assert "--columns lab/Zn,q" in page
