"""Small files in the layouts of real instruments and spreadsheets, through the commands."""

from pathlib import Path

import pytest

import covaria as cv

BASELINE = list("AABBCC")


@pytest.fixture
def cases(shared_data, monkeypatch):
    monkeypatch.chdir(shared_data.parent / "cases")


def classify(table, label="Source", **options):
    return cv.classify(table, label=label, method="lda", cv="none", **options)


def said(result):
    return " ".join(result.details.split())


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


def answer(result):
    return " ".join(map(str, result.worded_sections()[0].parts))


def renamed(table, old, new):
    return cv.read_table(table).rename({old: new})


@pytest.mark.usefixtures("cases")
class TestColumnsAndLabels:
    @pytest.mark.parametrize("name", ["Longitud", "Long", "Res", "Duration (ms)", "Date weight"])
    def test_a_name_alone_leaves_no_column_out(self, name):
        table = renamed("longitud.csv", "Longitud", name)
        summary = cv.classify(table, label="Source", method="lda").summary
        assert (summary["features"][0], summary["accuracy"]) == (name, 1)

    def test_a_sorted_measurement_is_no_counter(self):
        table = cv.read_table("iodine_sorted.csv")
        assert "Iodine number" in classify(table).summary["features"]
        assert classify(table).summary["features"] == classify(table.sort("a")).summary["features"]

    def test_one_count_for_each_class_is_used_if_the_unknowns_have_it(self):
        result = cv.classify("chromosomes.csv", label="Source")
        assert list(result.summary["accuracy_without"]) == ["chromosomes"]
        table = cv.read_table("chromosomes.csv")
        references, unknowns = table.drop_nulls(), table.filter(table["Source"].is_null())
        assert "chromosomes" in classify(references, unknown=unknowns).summary["features"]
        assert classify(references, unknown=references).summary["input"]["doubts"] == [
            "chromosomes"
        ]

    @pytest.mark.parametrize(
        ("table", "columns"),
        [
            ("hash_number.csv", {"Plot"}),
            ("two_give_aways.csv", {"Lab temp", "Standard drift"}),
        ],
    )
    def test_the_accuracy_is_given_without_a_few_columns_that_carry_it(self, table, columns):
        result = cv.classify(table, label="Source")
        [(named, accuracy)] = result.summary["accuracy_without"].items()
        assert set(named.split(",")) == columns
        assert accuracy < 0.7
        assert f"{accuracy:.1%} without" in said(result)

    def test_a_space_between_numbers_tells_classes_apart(self):
        assert classify("trenches.csv").summary["classes"] == [
            "Pit 4",
            "Trench 1 12",
            "Trench 11 2",
        ]

    def test_a_missing_code_may_name_its_column(self):
        table = cv.read_table("ref.csv").with_columns(Rb=0.0, Sr=0.0).with_row_index("row")[:2]
        assert cv.read_table(table, missing="rb=0")["Rb", "Sr"].row(0) == (None, 0)
        with pytest.raises(cv.InputError, match="no column 'Rx'"):
            cv.pca("ref.csv", missing="Rx=0")
        with pytest.raises(cv.InputError, match="Rb=0,Sr=0"):
            cv.pca("ref.csv", missing="Rb,Sr=0")

    def test_pca_asks_about_columns_that_may_keep_the_books(self):
        table, columns = "bookkeeping.csv", "Error Code,Good,dO_SD,dH_SD,n,stdev"
        told = answer(cv.pca(table))
        assert f"`ignore={columns!r}`" in told
        assert f"{cv.pca(table, ignore=columns).model.explained_variance_ratio_[0]:.0%}" in told

    def test_columns_in_doubt_are_named_with_the_figure_both_ways(self):
        told = answer(cv.discriminant("metadata.csv", label="Source"))
        assert "Latitude (a position)" in told
        assert "% right without, and 100.0% right with" in told

    def test_a_sparse_column_still_guards(self):
        assert classify("sparse_adulterant.csv").rows["assigned"][0] is None


@pytest.mark.usefixtures("cases")
class TestLayoutsAndFormats:
    def test_a_spectrum_in_each_file_makes_a_row(self):
        result = classify("one_file_each", "folder", unknown="one_file_unknown.csv")
        assert (result.summary["rows"], len(result.summary["features"])) == (12, 60)
        assert result.rows["id", "nearest"].rows() == [("one_file_unknown", "South")]

    @pytest.mark.parametrize("transpose", [False, True])
    def test_an_axis_is_no_sample(self, transpose):
        assert (
            classify("axis_as_sample/*/*.txt", "folder", transpose=transpose).summary["rows"] == 12
        )

    @pytest.mark.parametrize(
        ("table", "options", "shape"),
        [
            ("txt_folder", {}, (12, 60)),
            ("elements_down.csv", {"transpose": True}, (8, 12)),
            ("elements_down.csv", {"header": 1}, (12, 8)),
            ("statistic_rows.csv", {}, (15, 3)),
            ("type_rows_short.csv", {}, (12, 60)),
            ("settings_above.csv", {}, (60, 4)),
            ("trailing_comma.arff", {}, (24, 3)),
        ],
    )
    def test_the_samples_and_their_columns_are_found(self, table, options, shape):
        summary = cv.pca(table, **options).summary
        assert (summary["rows"], len(summary["features"])) == shape

    def test_elements_down_the_side_are_asked_about(self):
        with pytest.raises(cv.InputError, match=r"chemical elements.*`transpose=True`"):
            cv.pca("elements_down.csv")

    def test_the_sheet_of_unknowns_is_no_class(self):
        result = classify("sheets_and_unknowns.xlsx", "sheet", unknown_sheet="Finds")
        assert (result.summary["rows"], len(result.rows)) == (20, 3)

    def test_a_micro_sign_from_western_excel_is_read(self):
        result = classify("micrograms.csv", unknown="micrograms_unknown.csv")
        assert (result.summary["features"][0], len(result.rows)) == ("Rb (µg/g)", 5)

    def test_a_code_without_a_label_leaves_the_others_theirs(self):
        summary = classify("scores.sav", "grp").summary
        assert {"A", "B", "C"} <= set(summary["classes"])
        assert summary["features"][:3] == ["q0", "q1", "q2"]

    def test_a_track_may_start_with_spaces_and_use_an_undeclared_prefix(self, tmp_path):
        text = Path("leading_space.gpx").read_text().replace("</trkpt>", "<a:hr>9</a:hr></trkpt>")
        (tmp_path / "a.gpx").write_text(text)
        for track in ("leading_space.gpx", tmp_path / "a.gpx"):
            summary = cv.line(track).summary
            assert summary["lines"][0]["bearing"] == pytest.approx(0, abs=1e-6)
            assert summary["input"]["rows"] == 12
