import operator
import pickle

import numpy as np
import polars as pl
import pytest

from covaria.core.errors import InputError
from covaria.tables import dataset
from covaria.tables.cells import CODED, LOW
from covaria.tables.dataset import Selection, open_dataset, read_unknowns
from covaria.tables.formats import binary, delimited
from covaria.tables.table import ReadOptions

SMALL = """Code,ID,Rb,Sr,Y,Note
A,s1,10,<4,,x
a,s2,12,n.d.,,x
A,s3,,6,1,x
B,s4,20,8,2,x
B,s5,22,0,3,x
?,s6,21,,4,x
B,s7,24,9,5,x
"""


@pytest.fixture
def opened(tmp_path):
    def opened(text, label="Code", unknown=None, **selection):
        (tmp_path / "table.csv").write_text(text)
        if unknown is not None:
            (tmp_path / "unknown.csv").write_text(unknown)
            unknown = tmp_path / "unknown.csv"
        return open_dataset(
            tmp_path / "table.csv", Selection(label, **selection), ReadOptions(), unknown
        )

    return opened


def test_reference_rows_may_have_gaps_and_all_else_is_accounted_for(opened):
    data = opened(SMALL + "C,s8,,,,x\n", ignore=("Y",))
    (batch,), (unknown,), (every,) = data.reference(), data.unknowns(), data.every_row()
    np.testing.assert_equal(
        batch.values, [[10, 2], [12, 3], [np.nan, 6], [20, 8], [22, 0], [24, 9]]
    )
    assert batch.labels.to_list() == list("AAABBB")
    assert data.classes == ["A", "B"]
    assert batch.position.tolist() == [0, 1, 2, 3, 4, 6]
    assert batch.lines.tolist() == [2, 3, 4, 5, 6, 8]
    assert batch.place(5).line == 8
    np.testing.assert_equal(unknown.values, [[21, np.nan]])
    assert unknown.ids.to_list() == ["s6"]
    assert len(every) == 8
    notes = data.notes
    assert list(notes.columns_left_out) == ["ID", "Note", "Y"]
    assert [e.texts for e in notes.ledger.entries if e.fate == "no measurement"] == [("s8",)]
    assert (notes.cells(LOW), notes.merged_labels) == ({"Sr": 2}, {"a": "A"})


def test_codes_count_as_not_measured_here_and_in_new_rows(tmp_path):
    (path := tmp_path / "table.csv").write_text("x;y\n1,5;-999,0\nLost;4\n2,5;7\n")
    data = open_dataset(path, Selection(), ReadOptions(missing="-999,lost"))
    assert data.notes.cells(CODED) == {"x": 1, "y": 1}
    for batch in (*data.reference(), *read_unknowns(path, data.preparation, ReadOptions())):
        np.testing.assert_equal(batch.values, [[1.5, np.nan], [np.nan, 4], [2.5, 7]])


def test_a_models_units_are_compared_with_those_of_new_rows(opened, tmp_path):
    preparation = opened("Code,Rb\n,ppm\nA,100\nB,150\n").preparation
    (tmp_path / "new.csv").write_text("ID,Rb (wt%)\nu1,0.012\n")
    (batch,) = read_unknowns(tmp_path / "new.csv", preparation, ReadOptions())
    np.testing.assert_allclose(batch.values, [[120]])


def test_repeated_names_are_never_matched_by_position(opened):
    with pytest.raises(InputError, match="columns called 'C'"):
        opened("Code,C,C,y\nA,1.5,2,3\nB,2.5,7,1\n", unknown="C,y\n2,3\n")
    with pytest.raises(InputError, match="side by side"):
        opened("Code,x,Code,x\nA,1.5,B,3\nA,2.5,B,1\n")


def test_features_are_the_columns_that_the_unknowns_share(opened):
    data = opened(SMALL, unknown="sr,Code,id\n< LOD,B,u1\n7,A,u2\n")
    assert data.notes.columns_left_out["Rb"] == "not in the table of unknowns"
    _, given = data.unknowns()
    assert (given.values.tolist(), given.ids.to_list()) == ([[3], [7]], ["u1", "u2"])
    assert given.labels is None


def test_new_rows_get_the_stored_preparation_in_any_column_order(opened, tmp_path):
    preparation, path = opened(SMALL, ignore=("Y",)).preparation, tmp_path / "new.csv"
    path.write_text("Sr;other;Rb\nn.d.;5;100\n")
    (batch,) = read_unknowns(path, preparation, ReadOptions())
    np.testing.assert_allclose(batch.values, [[100, 3]])
    for text, cause in [("Sr,Zr\n1,2\n", "no column 'Rb'"), ("Sr,Rb\n1,2\n1,lost\n", "line 3")]:
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            list(read_unknowns(path, preparation, ReadOptions()))


def test_unknowns_without_a_header_are_never_matched_to_shifted_columns(opened):
    text = "A,1,5,2\nA,2,7,1\nB,9,3,3\n"
    for unknown in ("4,6,8\n", "?,4,6,8\n"):
        assert next(opened(text, "column_1", unknown).unknowns()).values.tolist() == [[4, 6, 8]]
    with pytest.raises(InputError, match="no column 'column_3'"):
        next(opened(text, "column_1", "4,6\n").unknowns())


def test_named_columns_override_the_rules_and_hide_faults_elsewhere(opened):
    text = "Code,No,x,y\nA,1,5,1\nA,2,oops,7\nB,3,4,2\nB,4,2,2\n"
    assert opened(text, columns=("y", "no")).preparation.features == ("y", "No")
    assert opened(text, ignore=("x",)).preparation.features == ("y",)


@pytest.mark.parametrize(
    ("text", "selection", "cause"),
    [
        ("Code,x\n?,1\n,2\n", {}, "no labelled row"),
        ("Code,No\nA,1\nB,2\n", {}, "'No' is a row counter"),
        ("Code,x,y\nA,NA,\nB,NA,\n,3,4\n", {"columns": ("x", "y")}, "no reference row"),
        (SMALL, {"label": "Cod"}, "Did you mean 'Code'"),
        (SMALL, {"ignore": ("Zr",)}, "no column 'Zr'"),
        (SMALL, {"columns": ("Code", "Rb")}, "is the label"),
        (SMALL, {"columns": ("Note",)}, "line 2, column 'Note'"),
    ],
)
def test_a_table_that_cannot_be_used_says_why(opened, text, selection, cause):
    with pytest.raises(InputError, match=cause):
        opened(text, **selection)


@pytest.mark.parametrize(
    ("file", "label", "shape"),
    [
        ("obsidian/sources.csv", "Code", (113, 5)),
        ("pottery/INAA_test.csv", "CORE", (307, 33)),
        ("vowel/vowel.train", "y", (528, 10)),
        ("pxrf/pxrf_example_data.csv", "NOTE", (30, 40)),
        ("olive-oil/FTIR_Spectra_olive_oils.csv", "Wavenumbers", (120, 570)),
    ],
)
def test_public_tables_read_as_they_are(shared_data, file, label, shape):
    options = ReadOptions(transpose="olive" in file)
    data = open_dataset(shared_data / file, Selection(label), options)
    assert next(data.reference()).values.shape == shape
    unlabelled = open_dataset(shared_data / file, Selection(), options)
    assert unlabelled.preparation.features == data.preparation.features


def rows_of(batch):
    return list(zip(batch.position.tolist(), batch.labels, map(bytes, batch.values), strict=True))


def shipped(function, pieces):
    """Run each piece on copies, as a cluster does."""
    return [operator.call(*pickle.loads(pickle.dumps((function, piece)))) for piece in pieces]


def large_table(twist="none"):
    """Sorted by class, with a twist that its first rows do not show."""
    row, generator = pl.int_range(pl.len()), np.random.default_rng(0)
    frame = pl.DataFrame(generator.uniform(5, 9, (900, 3)).round(4), schema=["a", "b", "c"])
    frame = frame.with_columns(kind=pl.Series(np.repeat(["x", "y", "z"], 300)), lfd=row)
    changed = {
        "none": {},
        "sparse": {"b": pl.when(row < 150).then("b")},
        "filled": {"b": pl.when(row > 100).then("b")},
        "low": {
            "a": pl.when(row == 3).then(pl.lit("n.d.")).when(row == 800).then(1).otherwise("a")
        },
        "copy": {"c": row // 300},
        "spelling": {"kind": pl.when(row < 100).then(pl.lit("X")).otherwise("kind")},
        "unknowns first": {"kind": pl.when(row > 200).then("kind")},
        "word": {"b": pl.when(row == 850).then(pl.lit("oops")).otherwise("b")},
    }
    return frame.with_columns(**changed[twist])


@pytest.fixture
def streamed(monkeypatch):
    def streamed(path, **arguments):
        monkeypatch.setattr(dataset, "MEMORY_CELLS", 100)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 2500)
        monkeypatch.setattr(binary, "CHUNK_CELLS", 400)
        data = open_dataset(path, Selection("kind"), ReadOptions(), **arguments)
        assert not data.in_memory
        return data

    return streamed


@pytest.mark.parametrize("mapper", [None, shipped])
@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(
    "twist", ["none", "sparse", "filled", "low", "copy", "spelling", "unknowns first"]
)
def test_a_streamed_table_gives_what_a_held_one_does(tmp_path, streamed, twist, form, mapper):
    getattr(large_table(twist), f"write_{form}")(tmp_path / "table")
    held = open_dataset(tmp_path / "table", Selection("kind"), ReadOptions())
    data = streamed(tmp_path / "table")
    assert held.in_memory
    assert data.summarise(rows_of, operator.add, mapper) == held.summarise(rows_of, operator.add)
    assert data.notes.columns_left_out == held.notes.columns_left_out
    np.testing.assert_array_equal(data.preparation.substitutes, held.preparation.substitutes)
    assert sum(map(len, data.unknowns())) == sum(map(len, held.unknowns()))


def test_a_clean_stream_is_parsed_once(tmp_path, streamed):
    large_table().write_csv(tmp_path / "table.csv")
    progress = []
    data = streamed(tmp_path / "table.csv", progress=lambda *now: progress.append(now))
    assert data.summarise(len, operator.add) == data.notes.reference_rows == 900
    assert not list(data.unknowns())
    assert progress == sorted(set(progress))
    assert progress[-1] == ((tmp_path / "table.csv").stat().st_size,) * 2


def test_empty_lines_do_not_shift_positions_between_pieces(tmp_path, streamed):
    (tmp_path / "table.csv").write_text(large_table().write_csv().replace("0\n", "0\n\n"))
    rows = streamed(tmp_path / "table.csv").summarise(rows_of, operator.add, shipped)
    assert [row[0] for row in rows] == list(range(900))


@pytest.mark.parametrize("mapper", [None, shipped])
def test_a_word_deep_in_a_stream_is_found(tmp_path, streamed, mapper):
    large_table("word").write_csv(tmp_path / "table.csv")
    with pytest.raises(InputError, match="line 852, column 'b': 'oops'"):
        streamed(tmp_path / "table.csv").summarise(len, operator.add, mapper)


def test_the_unknowns_alone_may_have_repeat_readings(opened):
    data = opened(SMALL, unknown="Find,Rb\nf1,3\nf1,4\n", replicates="Find")
    assert list(data.unknowns())[-1].text("Find").to_list() == ["f1", "f1"]
    with pytest.raises(InputError, match="no column 'Fund'"):
        opened(SMALL, unknown="Find,Rb\nf1,3\n", replicates="Fund")


def test_other_columns_and_the_unknowns_own_labels_stay_at_hand(opened, tmp_path):
    text = "Code,Run,No,x\nA,01,1,1.5\nA,01,1,2.5\nA,01,2,2.5\nB,01,1,7.5\nB,,1,8.5\n"
    data = opened(text, unknown="x,Code\n1,A.\n2,?\n3,Other\n", replicates="Run,No")
    (batch,) = data.reference()
    assert batch.text("run").to_list() == ["01"] * 4 + [None]
    assert batch.replicates.unique_counts().to_list() == [2, 1, 1, 1]
    again = read_unknowns(tmp_path / "unknown.csv", data.preparation, ReadOptions())
    for (batch,) in (data.unknowns(), again):
        assert batch.own_labels("Code", data.classes).to_list() == ["A", None, "Other"]


@pytest.mark.parametrize(("count", "is_held"), [(400, True), (600, False)])
def test_a_wide_table_is_held_up_to_a_number_of_rows(tmp_path, monkeypatch, count, is_held):
    monkeypatch.setattr(dataset, "MEMORY_CELLS", 500 * 260)
    values = np.random.default_rng(0).normal(size=(count, 400))
    frame = pl.DataFrame(values).with_columns(kind=pl.Series(["A", "B"] * (count // 2)))
    frame.write_csv(path := tmp_path / "wide.csv", float_precision=3)
    assert open_dataset(path, Selection("kind"), ReadOptions()).in_memory == is_held
