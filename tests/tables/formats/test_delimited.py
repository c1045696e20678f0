import gzip

import pytest

from covaria.core.errors import InputError
from covaria.tables.formats import delimited
from covaria.tables.table import read_table

TEXT = "Code,Rb µg,Sr\nPeñón,1.5,20\nPeñón,2.25,31\nØlst,3.5,12\n"
CLEAN = {"Code": ["Peñón", "Peñón", "Ølst"], "Rb µg": [1.5, 2.25, 3.5], "Sr": [20, 31, 12]}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table [1].txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options).to_dict(as_series=False)

    return read


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace(",", "\t"),
        TEXT.replace(",", "|"),
        TEXT.replace(",", ";"),
        TEXT.replace(",", ";").replace(".", ","),
        TEXT.replace(",", "\t").replace(".", ","),
        TEXT.replace(",", " , "),
        TEXT.replace(",", "    ").replace("\n", "  \n "),
        TEXT.replace(",", " ").replace("Rb µg", '"Rb µg"'),
        TEXT.replace("1.5", '"1,5"').replace("2.25", '"2,25"').replace("3.5", '"3,5"'),
        '"' + TEXT.replace(",", '", "').replace("\n", '"\n"')[:-1],
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\r\r\n"),
        TEXT.strip(),
        *(
            TEXT.encode(encoding)
            for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")
        ),
        gzip.compress(TEXT.encode(), mtime=0),
        gzip.compress(TEXT.encode("utf-16"), mtime=0),
    ],
)
def test_every_dialect_gives_the_same_table(read, content):
    assert read(content) == CLEAN


def test_the_encoding_option_reads_any_code_page(read):
    assert read("c,x\nБайкал,1\n".encode("cp1251"), encoding="cp1251")["c"] == ["Байкал"]  # noqa: RUF001
    assert read("c,x\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["c"] == ["Łódź"]


@pytest.mark.parametrize(
    ("title", "header"), [("", False), ("", True), ("12 May, 2020 survey\n", True)]
)
@pytest.mark.parametrize("delimiter", ["\t", ";", ",", "|", " ", "   "])
@pytest.mark.parametrize(
    "row",
    [
        ["2.4", "2.5"],
        ["120", "345", "678"],
        ["1", "5", "2"],
        ["Site 1", "3", "2"],
        ["a", "1,5", "2,5"],
        ["1,5", "2,5"],
    ],
)
def test_the_delimiter_is_found_whatever_the_cells(read, row, delimiter, title, header):
    lines = [list("pqr"[: len(row)])] * header + [row] * 6
    quoted = ([f'"{cell}"' if delimiter in cell else cell for cell in line] for line in lines)
    table = read(title + "\n".join(map(delimiter.join, quoted)))
    assert len(table) == len(row)
    assert list(table.values())[-1] == [float(row[-1].replace(",", "."))] * 6


def test_one_column_may_have_decimal_commas(read):
    assert read("x\n1,5\n2,25\n3\n") == {"x": [1.5, 2.25, 3]}


@pytest.mark.parametrize("mark", ".,")
def test_an_ambiguous_mark_is_settled_by_the_option(read, mark):
    text = f"a;b\n1{mark}234;5\n987;6\n"
    with pytest.raises(InputError, match="`decimal"):
        read(text)
    assert read(text, decimal=mark)["a"] == [1.234, 987]
    assert read(text, decimal=".,".replace(mark, ""))["a"] == [1234, 987]


def test_an_inch_mark_is_text(read):
    assert read('core,x\n5" a,1\nb,2\n3" c,4\n')["core"] == ['5" a', "b", '3" c']


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("c,x,y\nA,1,2\nA,1,5,2\nB,3,4\n", "line 3 has 4 cells"),
        ('c,x,y\nA,1,2\nA,1,2\n"A,1,5\nB,3,4\n', "line 4 has a quote"),
        ('c,x,y\nA,1,2\n",1,5\n",3,4\nB,3,4\n', "line 3 has a quote"),
        ("c  x  y\nA  1  2\nA     2\nB  3  4\n", "line 3 has 2 cells"),
    ],
)
def test_a_row_that_cannot_be_placed_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("size", [17, 64, 301])
def test_blocks_may_end_anywhere(read, monkeypatch, size):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", size)
    rows = [f'"note\n{i}",{i / 2}\n' if i % 7 == 0 else f"n,{i / 2}\n\n" for i in range(40)]
    assert read("note,x\n" + "".join(rows))["x"] == [i / 2 for i in range(40)]
    with pytest.raises(InputError, match="line 82, column 'x': 'oops'"):
        read("note,x\n" + "".join(rows) + "n,oops\n")
