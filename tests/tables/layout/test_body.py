import numpy as np
import pytest

from covaria.core.errors import InputError
from covaria.tables.formats import delimited
from covaria.tables.table import read_table

BODY = "s1,A,1.5,20.2\ns2,A,2.5,31.4\ns3,A,2.9,33.7\ns4,B,3.5,12.1\ns5,B,0.5,43.3\ns6,B,0.7,41.9\n"
HEADER = "ID,Source,Rb,Sr\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_text(text)
        return read_table(tmp_path / "table.csv", **options)

    return read


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (HEADER, "id,SOURCE,sr,rb\ns9,B,40.5,0.6\n"),
        ("Run,12\n" + HEADER, "Run,13\n" + HEADER + "s9,B,0.6,40.5\n"),
        ("ID,Source,400,410\n", "ID,Source,410,400.0\ns9,B,40.5,0.6\n"),
        ("ID,Source,400,410\n", "ID,Source,400,410\ns9,B,0.6,40.5\n"),
        (",,Rb,Sr\nID,Source,C,C\n", ",,Sr,Rb\nID,Source,C,C\ns9,B,40.5,0.6\n"),
        ("ID,Source,Rb (g),Sr\n", "ID,Source,Rb (mg),Sr\ns9,B,600,40.5\n"),
    ],
)
@pytest.mark.parametrize("size", [10**6, 2 * len(BODY)])
def test_a_later_header_is_matched_by_name_and_unit(read, monkeypatch, first, again, size):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", size)
    table = read(first + BODY * 3 + again)
    assert (len(table), table.row(-1)) == (19, ("s9", "B", 0.6, 40.5))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + BODY + "ID,Source,Rb,Strontium\ns9,B,1,2\n", "no column 'Sr', but 'Strontium'"),
        ("ID,x (cps),y\na,1,2\nb,3,5\nID,x (ppm),y\nc,1,2\n", "'ppm', but it is needed in 'cps'"),
        ("ID,Rb,Unit\na,1,ppm\nb,3,%\n", "line 3, column 'Unit'"),
        ("ID,Rb (ppm),y\na,1,2\nb,3%,4\nc,5,1\n", "'3%' is not a number"),
        ("a,b,c\n1,2,3.5\n4,5,6.5\n7,1,2.5\n\n" + HEADER + BODY, "`header=6`.*`header=1`"),
        (HEADER + BODY + "#U1,1.5,20\n", "line 8 has 3 cells.*`ragged=True`"),
        (HEADER + BODY.replace("s", "#U") + ",1.5,20\n", "line 8 has 3 cells"),
        (HEADER + "Upland,,,\nu1,1.5,20\n", "line 3 has 3 cells"),
        (HEADER + "u1,1.5,20\nu2,2.5,30\n", "line 2 has 3 cells"),
        ('ID,x,y,Note\na,1,2,"p, q"\nb,3,\nc,4,5,\n', "line 3 has 3 cells"),
    ],
)
def test_a_table_with_two_readings_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_line_may_stop_before_a_column_of_notes(read):
    assert read("x,y,Note\n1,2,ok\n3,4\n")["y"].to_list() == [2, 4]


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("Mean,,1.93,30.43\nRSD %,,63.2,40.2\nn,,6,6\n", 0),
        (",,1.9333333,30.4333333\n", 0),
        ("Mean A,,2.3,28.43\nMean B,,1.57,32.43\n", 0),
        ("u1,,1.9333333,30.4333333\n", 1),
        ("Mean,,9.9,9.9\n", 1),
        ("u1,,1.9,30.4\n", 1),
        ("Moyenne,,1.93,30.43\nÉtendue,,3,31.2\n", 0),
        ("Mean,,1.933,30.433\nQ1,,0.9,23\nSD,,1.223,12.243\n", 0),
    ],
)
def test_a_summary_row_is_known_by_its_numbers(read, rows, kept):
    assert len(read(HEADER + BODY + rows)) == 6 + kept


@pytest.mark.parametrize(
    ("name", "kept"), [("Skewness", 0), ("95% CI", 0), ("U1", 1), ("?", 1), ("Unknown", 1)]
)
def test_a_far_row_under_the_summaries_is_one_unless_named_as_a_sample(read, name, kept):
    values = np.random.default_rng(0).normal(50, 5, (9, 3)).round(1)
    rows = {f"s{at}": row for at, row in enumerate(values)}
    rows |= {"Mean": values.mean(axis=0), "Max": values.max(axis=0), name: [0.2, 1.1, 0.7]}
    lines = (f"{name},{','.join(map(str, row))}\n" for name, row in rows.items())
    assert len(read("ID,a,b,c\n" + "".join(lines))) == 9 + kept


def test_a_total_closes_a_table_that_is_read_in_blocks(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    assert len(read(HEADER + BODY * 20 + "Total,,232,3652\n")) == 120


@pytest.mark.parametrize("decimals", [0, 1])
def test_true_rows_are_never_taken_for_summaries(read, decimals):
    """Few columns, few digits and classes that are named like statistics invite a chance match."""
    random = np.random.default_rng(0)
    for _ in range(25):
        values = random.normal(5, 1, (30, random.integers(1, 5))).round(decimals)
        kinds = random.choice(["Average", "N", "Max", "Poor"], 30)
        lines = (f"{k},{','.join(map(str, row))}\n" for k, row in zip(kinds, values, strict=True))
        assert len(read(",".join("kabcd"[: values.shape[1] + 1]) + "\n" + "".join(lines))) == 30
