"""Small files in the layouts of real instruments and spreadsheets, through the commands."""

import pytest

import covaria as cv

BASELINE = list("AABBCC")


@pytest.fixture
def cases(shared_data, monkeypatch):
    monkeypatch.chdir(shared_data.parent / "cases")


def classify(table, label="Source", **options):
    return cv.classify(table, label=label, method="lda", cv="none", **options)


def said(result):
    return " ".join(repr(result).split())


@pytest.mark.usefixtures("cases")
class TestCases:
    @pytest.mark.parametrize(
        ("table", "options", "mention"),
        [
            ("two_blocks.csv", {}, "Notes"),
            ("two_blocks.xlsx", {}, "Notes"),
            ("joined.csv", {}, "45 rows"),
            ("hash_ids.csv", {}, "#U1"),
            ("class_means.csv", {}, "6 lines (a summary"),
            ("sd_rows.csv", {}, "6 lines (a summary"),
            ("ref.csv", {"unknown": "unknown_average.csv"}, "6 unknowns"),
            ("ref.csv", {"unknown": "unknown_two_sheets.xlsx"}, "6 unknowns"),
            ("folder", {"unknown": "unknown.csv"}, "45 rows"),
            ("units_ref.csv", {"unknown": "units_unknown.csv"}, "from % to ppm"),
            ("one_workbook.xlsx", {"unknown": "one_workbook.xlsx"}, "'Artefacts'"),
            ("one_workbook.xlsx", {"unknown_sheet": "Artefacts"}, "'Artefacts'"),
        ],
    )
    def test_the_baseline_in_another_form_gives_its_answer(self, table, options, mention):
        result, expected = classify(table, **options), classify("ref.csv", unknown="unknown.csv")
        assert result.summary["rows"] == 45
        assert result.rows["nearest"].to_list() == BASELINE
        assert result.rows["typicality"].to_list() == pytest.approx(expected.rows["typicality"])
        assert mention in said(result)

    @pytest.mark.parametrize(
        ("table", "label", "unknowns"),
        [
            ("merged_labels.xlsx", "Source", ["North"]),
            ("below_zero.csv", "Source", []),
            ("annotation_rows.tab", "Source", []),
            ("section_rows.csv", "Source", []),
            ("sheet_per_source.xlsx", "sheet", ["North"]),
            ("table.sav", "Source", []),
            ("table.arff", "Source", []),
            ("doubled_tabs.txt", "column_4", []),
            ("count_line.data", "column_1", []),
        ],
    )
    def test_twenty_rows_in_three_columns_are_found(self, table, label, unknowns):
        result = classify(table, label)
        assert (result.summary["rows"], len(result.summary["features"])) == (20, 3)
        assert result.rows["nearest"].to_list() == unknowns
        assert bool(result.summary["input"]["below_detection"]) == ("zero" in table)

    def test_a_substitute_in_the_unknowns_is_reported(self):
        result = classify("ref.csv", unknown="unknown_nd.csv")
        assert result.summary["input"]["unknowns"]["below_detection"] == {"Sr": 1}
        assert "1 value among the unknowns below detection" in said(result)

    def test_a_short_line_stops_the_reading(self):
        with pytest.raises(cv.InputError, match=r"line 48 has 5 cells.*`ragged=True`"):
            classify("short_line.csv")
        assert len(classify("short_line.csv", ragged=True).rows) == 6

    def test_an_unread_sheet_and_the_way_to_its_label_are_named(self):
        assert "sheet 'Artefacts'" in said(classify("one_workbook.xlsx"))
        with pytest.raises(cv.InputError, match="`label='sheet'`"):
            classify("sheet_per_source.xlsx")

    def test_genotypes_stay_apart(self):
        assert classify("genotypes.csv").summary["classes"] == ["AA", "Aa", "BB"]

    def test_two_header_rows_make_one_name(self):
        result = classify("two_row_header.csv", unknown="two_row_header_unknown.csv")
        assert result.summary["features"] == ["Sr C", "Zr C"]
        assert result.rows["nearest"].to_list() == ["North"]

    @pytest.mark.parametrize(
        ("table", "width"), [("serial_number.csv", 3), ("stage_positions.txt", 4)]
    )
    def test_serial_numbers_and_positions_are_no_features(self, table, width):
        assert len(cv.pca(table).summary["features"]) == width

    def test_columns_that_give_the_class_away_come_back_only_by_name(self):
        assert classify("metadata.csv").summary["features"] == ["Rb", "Sr", "Zr"]
        assert classify("metadata.csv", columns="year,Rb").summary["features"] == ["year", "Rb"]

    @pytest.mark.parametrize("track", ["no_fix.gpx", "empty_fix.gpx"])
    def test_a_missing_fix_is_named_and_not_fitted(self, track):
        result = cv.line(track)
        (line,) = result.summary["lines"]
        assert line["bearing"] == pytest.approx(90, abs=0.1)
        assert line["length"] == pytest.approx(1362, abs=1)
        assert "point 8" in said(result)

    def test_an_id_with_words_among_its_numbers_is_an_identifier(self):
        read = classify("../data/skeletons/Goldman.csv", "Sex").summary["input"]
        assert (read["reference_rows"], read["columns_left_out"]["ID"]) == (1538, "an identifier")
