"""Tables and spectra that were once misread, or refused for a false reason."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covaria as cv
from covaria.tables.dataset import Selection, open_dataset
from covaria.tables.options import ReadOptions

TABLE = pl.DataFrame({"x": [1.5, 2.5, 4], "y": [7.0, 2, 9]})


@pytest.fixture
def cases(shared_data, monkeypatch):
    monkeypatch.chdir(shared_data.parent / "cases/reading")


def shape(table, **options):
    summary = cv.pca(table, **options).summary
    return summary["rows"], len(summary["features"])


def classify(folder, **options):
    return cv.classify(folder, label="folder", method="lda", cv="none", **options)


@pytest.mark.usefixtures("cases")
class TestCases:
    @pytest.mark.parametrize(
        ("table", "expected"),
        [
            ("summary_with_range.csv", (15, 4)),
            ("file_number.csv", (60, 4)),
            ("headerless_ids.data", (80, 4)),
            ("../headerless_id.data", (40, 3)),
            ("spaced_sep_line.csv", (6, 3)),
            ("typed_rows.tab", (12, 31)),
            ("channels", (6, 200)),
        ],
    )
    def test_the_samples_and_their_measurements_are_found(self, table, expected):
        assert shape(table) == expected

    @pytest.mark.parametrize(
        ("table", "turned"),
        [("map_in_columns.txt", (8, 300)), ("elements_and_errors_down.csv", (9, 8))],
    )
    def test_a_sideways_table_is_asked_about_and_the_option_works(self, table, turned):
        with pytest.raises(cv.InputError, match="`transpose=True`"):
            cv.pca(table)
        assert shape(table, transpose=True) == turned

    def test_spectra_of_four_columns_are_read_once_one_is_chosen(self, tmp_path):
        unknown = "four_columns/PP/PP0.csv"
        with pytest.raises(cv.InputError, match="'Lamp counts'") as asked:
            classify("four_columns")
        answer = dict(asked.value.options[:1])
        result = classify("four_columns", unknown=unknown, save=tmp_path / "model", **answer)
        assert (result.summary["rows"], result.rows["nearest"].to_list()) == (12, ["PP"])
        assert cv.read_table("four_columns", **answer).equals(cv.read_table("headed"))
        with pytest.raises(cv.InputError, match="`signal="):
            cv.predict(tmp_path / "model", unknown)
        with pytest.raises(cv.InputError, match="is in counts, but others in absorbance"):
            cv.predict(tmp_path / "model", unknown, signal="Sample counts")

    def test_the_answer_says_what_was_read(self, tmp_path):
        fitted = cv.pca("summary_with_range.csv", save=tmp_path / "model")
        for result in (fitted, cv.predict(tmp_path / "model", "summary_with_range.csv")):
            said = "Read 15 samples ('moss 0' to 'moss 42') with 4 measurements ('Na' to 'Ca')."
            assert said in " ".join(repr(result).split())

    def test_a_track_without_a_root_is_read(self):
        assert cv.line("no_root.gpx").summary["lines"][0]["bearing"] == pytest.approx(0, abs=1e-6)

    @pytest.mark.parametrize(
        ("unknown", "cause"),
        [
            ("percent_t.csv", "is in transmittance, but others in absorbance"),
            ("peaks_only.csv", "has 4 points from 720 to 1650"),
            ("file_number.csv", "has no column '600'"),
        ],
    )
    def test_an_unknown_unlike_the_spectra_takes_the_blame(self, unknown, cause):
        with pytest.raises(cv.InputError, match=f"^{unknown} {cause}"):
            classify("headed", unknown=unknown)

    def test_a_comment_among_jcamp_values_changes_nothing(self):
        assert classify("jdx_refs", unknown="commented.jdx").rows["id"].to_list() == ["commented"]
        assert cv.read_table("commented.jdx")["750"].item() == pytest.approx(0.0524)


@pytest.mark.parametrize("header", [True, False])
def test_spectra_in_columns_are_known_by_their_values(tmp_path, header):
    values = np.random.default_rng(0).normal(900, 30, (60, 6))
    table = pl.DataFrame(np.c_[np.geomspace(400, 900, 60), values], list("pqrstuv"))
    table.write_csv(tmp_path / "a.csv", include_header=header)
    with pytest.raises(cv.InputError, match=f"runs evenly.*`header={header:d}`"):
        cv.read_table(tmp_path / "a.csv")
    assert cv.read_table(tmp_path / "a.csv", header=int(header)).shape == (60, 7)


@pytest.mark.parametrize("names", ["Depth p q r s", "z2 Rb Sr Zr Nb", "Sample p q r s"])
def test_a_core_or_numbered_samples_are_no_spectra(tmp_path, names):
    values = np.c_[np.arange(0, 120, 2), np.random.default_rng(0).normal(90, 9, (60, 4))]
    pl.DataFrame(values, names.split()).write_csv(tmp_path / "a.csv")
    assert len(cv.read_table(tmp_path / "a.csv")) == 60


def test_measurements_down_the_side_are_known_by_their_scales(tmp_path):
    values = np.random.default_rng(0).lognormal(0, 0.2, (6, 8)) * 10.0 ** np.c_[[0, 2, -1, 3, 1, 0]]
    table = pl.DataFrame(values).insert_column(0, pl.Series("what", ["pH", *"uvwxy"]))
    table.write_csv(tmp_path / "a.csv")
    with pytest.raises(cv.InputError, match="differ in scale"):
        cv.read_table(tmp_path / "a.csv")
    table.transpose(include_header=True, column_names="what").write_csv(tmp_path / "a.csv")
    assert cv.read_table(tmp_path / "a.csv").shape == (8, 7)


def test_a_lock_file_brackets_and_the_home_folder_do_no_harm(tmp_path, monkeypatch):
    (folder := tmp_path / "run [1]").mkdir()
    TABLE.write_excel(folder / "a.xlsx")
    TABLE.write_csv(folder / "t.csv")
    (folder / "~$a.xlsx").write_bytes(b"\x04user".ljust(165))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    for path in (folder / "*.xlsx", folder / "*.csv", "~/t.csv", Path("~/*.csv")):
        assert cv.read_table(path).equals(TABLE)
    with pytest.raises(cv.InputError, match="would be overwritten"):
        cv.pca("~/t.csv", out="~/t.csv")


@pytest.mark.parametrize("folder", ["panel", "check"])
def test_real_tables_keep_every_row_and_column(shared_data, folder):

    for path in (shared_data / folder).glob("*.gz"):
        rows, columns = pl.read_csv(path, infer_schema=False).shape
        notes = open_dataset(path, Selection("label"), ReadOptions()).notes
        assert (notes.reference_rows, len(notes.features)) == (rows, columns - 1), path
