import struct

import numpy as np
import pytest

import covaria as cv

VALUES = np.array([0.5, 0.25, 0.75, 0.125])
SHORT, MULTIFILE, LABELLED, OWN_AXES, LISTED_AXIS = 0x01, 0x04, 0x20, 0x40, 0x80
AXIS = np.array([400, 410, 420, 450], "<f4")


def header(flags=0, exponent=-128, count=4, subfiles=1, unit=2, labels=b""):
    start = struct.pack("<BcBbIddIBB", flags, b"K", 0, exponent, count, 400, 430, subfiles, 1, unit)
    return (start.ljust(218, b"\0") + labels).ljust(512, b"\0")


def subheader(exponent=0):
    return struct.pack("<Bb14xI", 0, exponent, 4).ljust(32, b"\0")


def fixed(exponent, bits=32):
    return (VALUES * 2 ** (bits - exponent)).astype(f"<i{bits // 8}").tobytes()


FLOATS = VALUES.astype("<f4").tobytes()
WITH_AXIS = subheader(-128) + AXIS.tobytes() + FLOATS


@pytest.mark.parametrize(
    ("content", "rows", "last"),
    [
        (header() + subheader() + FLOATS, 1, "430"),
        (header(exponent=3) + subheader(7) + fixed(3), 1, "430"),
        (header(exponent=3) + subheader(-128) + fixed(3), 1, "430"),
        (header(SHORT, 2) + subheader() + fixed(2, 16), 1, "430"),
        (header(MULTIFILE, 9, 4, 2) + subheader(3) + fixed(3) + subheader(5) + fixed(5), 2, "430"),
        (header(LISTED_AXIS) + AXIS.tobytes() + subheader() + FLOATS, 1, "450"),
        (header(MULTIFILE | OWN_AXES | LISTED_AXIS, 0, 0, 2) + WITH_AXIS * 2, 2, "450"),
        (
            header(MULTIFILE | OWN_AXES | LISTED_AXIS, 0, 512, 1)
            + struct.pack("<IIf", 524, 64, 0)
            + WITH_AXIS,
            1,
            "450",
        ),
    ],
    ids=["floats", "fexp", "fexp, not float", "16 bits", "subexp", "XY", "XYXY", "directory"],
)
def test_each_layout_gives_its_values(tmp_path, content, rows, last):
    (tmp_path / "a.spc").write_bytes(content)
    table = cv.read_table(tmp_path / "a.spc").drop("id")
    assert (table.rows(), table.columns[-1]) == ([tuple(VALUES)] * rows, last)


@pytest.mark.parametrize(
    ("usual", "odd", "cause"),
    [
        (2, header(unit=3) + subheader() + FLOATS, "in Kubelka-Munk, but others in absorbance"),
        (2, header(LABELLED, labels=b"\0%T\0") + subheader() + FLOATS, "in transmittance"),
        (
            128,
            header(unit=128) + subheader() + (100 * VALUES).astype("<f4").tobytes(),
            "in percent, but others in fractions",
        ),
        (2, struct.pack("<Bchfff", 0, b"M", 3, 4, 400, 430).ljust(272, b"\0"), "the old format"),
    ],
    ids=["Kubelka-Munk", "a label", "percent", "0x4D"],
)
def test_the_odd_file_is_named_even_if_it_comes_first(tmp_path, usual, odd, cause):
    (tmp_path / "a.spc").write_bytes(odd)
    for name in "bc":
        (tmp_path / f"{name}.spc").write_bytes(header(unit=usual) + subheader() + FLOATS)
    with pytest.raises(cv.InputError, match=rf"a\.spc is.* {cause}"):
        cv.read_table(tmp_path)
