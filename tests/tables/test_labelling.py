import numpy as np
import polars as pl
import pytest

from covaria.core.errors import InputError
from covaria.tables.dataset import Selection, open_dataset
from covaria.tables.options import ReadOptions

TABLE = "ID,x,y\ns1,1.5,7\ns2,2.5,3\ns3,0.5,4\ns4,3.5,9\n"


@pytest.fixture
def labels(tmp_path, monkeypatch):
    """The labels of every row, from files with these texts."""
    monkeypatch.chdir(tmp_path)

    def labels(files, table="table.csv", **selection):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        labels.data = open_dataset(table, Selection(**selection), ReadOptions())
        return next(labels.data.every_row()).labels.to_list()

    return labels


def test_labels_of_their_own_are_matched_by_the_shared_column(labels):
    files = {"table.csv": TABLE, "l.csv": "kind,id\nB,s3\nA,s1\nC,s9\nA,s2\n"}
    assert labels(files, label="kind", labels="l.csv") == ["A", "A", "B", None]
    unused = [e.lines for e in labels.data.notes.ledger.entries if e.fate == "a label for no row"]
    assert unused == [(4,)]
    assert labels.data.preparation.features == ("x", "y")


@pytest.mark.parametrize("text", ["kind\nA\nA\nB\nB\n", "A\nA\nB\nB\n"])
def test_a_single_column_of_labels_goes_row_by_row(labels, text):
    files = {"table.csv": TABLE, "l.txt": text}
    assert labels(files, label="kind", labels="l.txt") == list("AABB")


def test_arrays_and_frames_may_hold_the_labels(labels):
    np.save("X.npy", np.random.default_rng(0).normal(size=(4, 2)))
    np.save("y.npy", [1, 1, 0, 0])
    assert labels({}, "X.npy", label="kind", labels="y.npy") == list("1100")
    assert labels({}, "X.npy", label="k", labels=pl.DataFrame({"k": list("abab")})) == list("abab")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind\nA\nB\n", "2 labels, but table.csv has 4 rows"),
        ("ID,kind\ns1,A\ns1,B\n", "more than one label to 's1'"),
        ("name,kind\ns1,A\ns2,B\n", "shares no column"),
    ],
)
def test_labels_that_cannot_be_matched_are_refused(labels, text, cause):
    with pytest.raises(InputError, match=cause):
        labels({"table.csv": TABLE, "l.csv": text}, label="kind", labels="l.csv")


def test_a_label_may_be_made_of_two_columns(labels):
    text = "site,layer,x\nA,1,1.5\nA,2,2.5\nB,,0.5\n?,1,3.5\n"
    assert labels({"table.csv": text}, label="site,layer") == ["A / 1", "A / 2", "B", None]
    assert labels.data.preparation.features == ("x",)


def test_each_file_may_be_a_class(labels):
    files = {"d/oak.csv": TABLE, "d/unknowns.csv": "y,x\n1,2.5\n", "d/notes.txt": "Hello"}
    assert labels(files, "d", label="file") == [*["oak"] * 4, None]
    assert list(labels.data.notes.unread) == ["d/notes.txt"]
    with pytest.raises(InputError, match="`label='file'`"):
        labels({}, "d", label="kind")


def test_only_the_classes_asked_for_are_used(labels):
    kinds = ["AA", "Aa", "Mule Creek", "mule creek", "Mule Creek", "unassigned"]
    files = {"table.csv": "k,x\n" + "".join(f"{kind},{i}.5\n" for i, kind in enumerate(kinds))}
    assert labels(files, label="k", classes=["AA", "mule creek"]) == [
        "AA",
        *["Mule Creek"] * 3,
        None,
    ]
    assert labels.data.notes.ledger.count("another class") == 1
    assert next(labels.data.unknowns()).ids.to_list() == ["6"]
    with pytest.raises(InputError, match="no class 'BB'"):
        labels(files, label="k", classes=["AA", "BB"])
