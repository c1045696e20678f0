import re
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covaria as cv

OFFICIAL = "BRUKAFFN BRUKDIF BRUKER1 BRUKER2 BRUKPAC BRUKSQZ IMSDEMO IMS_TEST1 ISAS_MS2 LABCALC"
OFFICIAL += " PE1800 SPECFILE TEST32 TESTSPEC"


def block(table, count, more="", form="XYDATA=(X++(Y..Y))"):
    head = f"##TITLE=a\n##FIRSTX=0\n##LASTX={count - 1}\n##NPOINTS={count}\n{more}"
    return f"{head}##{form}\n{table}\n##END=\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("jcamp") / "a.jdx"

    def read(text):
        path.write_text(text)
        return cv.read_table(path).drop("id")

    return read


@pytest.mark.parametrize("name", OFFICIAL.split())
def test_an_official_spectrum_matches_its_header(shared_data, name):
    [path] = (shared_data / "jcamp").glob(f"{name}.*")
    labels = re.findall(r"##(\w+)=([-+.\dE ]+)", path.read_text("latin-1"))
    stated = {label: text.replace(" ", "") for label, text in labels}
    values = np.array(cv.read_table(path).row(0)[1:])
    assert len(values) == int(stated["NPOINTS"])
    first = values[0 if float(stated["FIRSTX"]) < float(stated["LASTX"]) else -1]
    for label, value in {"FIRSTY": first, "MINY": values.min(), "MAXY": values.max()}.items():
        if label in stated:  # The header was written before the values were rounded.
            slack = 1.1 * float(stated["YFACTOR"])
            assert value == pytest.approx(float(stated[label]), abs=slack, rel=1e-6)


def test_the_official_forms_of_one_spectrum_agree(shared_data):
    names = ("BRUKAFFN", "BRUKPAC", "BRUKSQZ", "TEST32")
    assert len({cv.read_table(shared_data / f"jcamp/{n}.DX").row(0)[1:] for n in names}) == 1


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "NTUPLES") for name in ("BRUKNTUP", "ISAS_MS3", "TESTFID", "TESTNTUP")]
    + [("ISAS_CDX", "assignments"), ("ISAS_MS1", "a peak table")],
)
def test_other_kinds_are_named_and_not_called_damaged(shared_data, name, kind):
    with pytest.raises(cv.InputError, match=f"is JCAMP-DX with {kind}"):
        cv.read_table(shared_data / f"jcamp/{name}.DX")


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("0A00JJJJJA06J", range(100, 108)),
        ("0 1,2, 3  $$ checked, 9\n$$ more\n3 4", [1, 2, 3, 4]),
        ("0 1E2 1.5e-1 -2E+01", [100, 0.15, -20]),
        ("0+1.5E+01-2+3", [15, -2, 3]),
        ("0E1E2e3", [51, 52, -53]),
        ("0 1 ? 3", [1, None, 3]),
        ("0AJT\n2CUB", [1, 2, 3, 3, 3, 2]),
        ("0A%S1\n11A", [1] * 12),
    ],
)
def test_each_form_of_number_is_read(read, table, values):
    assert read(block(table, len(values))).row(0) == tuple(values)


def difdup(values, per_line):
    def spelled(number, positive, negative):
        digits = str(abs(number))
        return (negative if number < 0 else positive)[int(digits[0])] + digits[1:]

    lines = []
    for start in range(0, len(values), per_line):
        own = values[start : start + per_line + 1]
        lines.append(f"{start}" + spelled(own[0], "@ABCDEFGHI", " abcdefghi"))
        for step, run in groupby(np.diff(own).tolist()):
            lines[-1] += spelled(step, "%JKLMNOPQR", " jklmnopqr")
            if (times := len([*run])) > 1:
                lines[-1] += spelled(times, " STUVWXYZs", "")
    return "\n".join(lines)


@given(
    steps=st.lists(st.sampled_from([0, 0, 1, -55]) | st.integers(-(10**6), 10**6), min_size=2),
    per_line=st.integers(1, 30),
)
def test_compressed_values_come_back(read, steps, per_line):
    values = np.cumsum(steps).tolist()
    assert read(block(difdup(values, per_line), len(values))).row(0) == tuple(values)


def test_labels_ignore_case_spaces_and_dashes(read):
    assert read(block("0 2 4", 2, " ##y Fac-tor = 0.5 $$ half\n")).row(0) == (1, 2)


def test_listed_points_take_both_factors_and_each_block_is_a_row(read):
    points = block("1,2; 2,4\n4,6", 3, "##XFACTOR=10\n##YFACTOR=0.5\n", "XYPOINTS=(XY..XY)")
    table = read(f"##TITLE=both\n##BLOCKS=2\n{points}{points}##END=\n")
    assert table.to_dict(as_series=False) == {"10": [1, 1], "20": [2, 2], "40": [3, 3]}


def test_an_uneven_axis_with_a_point_on_each_line_is_kept(read):
    assert read(block("0 5\n0.1 6\n0.3 7\n3 8", 4)).columns == ["0", "0.1", "0.3", "3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (block("0AJJ\n2DJ", 4), "fails the check"),
        (block("0 1 2 3", 4), "NPOINTS"),
        (block("0As99999999999", 4), "NPOINTS"),
        (block("0As99999999999", 10**12), "the limit"),
        (block("6 1 2 3 4 5 6\n0 1 2 3 4 5 6", 12), "X values"),
        (block("0 1 2 3", 3)[:-7], "cut short"),
    ],
)
def test_a_damaged_table_is_refused(read, text, cause):
    with pytest.raises(cv.InputError, match=cause):
        read(text)
