"""JCAMP-DX spectra, by the specification (McDonald and Wilks, Appl. Spectrosc. 42, 151, 1988)."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from covaria.core.errors import InputError
from covaria.core.types import Floats
from covaria.tables import limits

_LABEL = re.compile(r"\n[ \t]*##([^=\n]*)=")
_TOKEN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]\d+)?|[@%A-Za-s][\d.]*|[^\s,;]")
# In the compressed forms, a letter stands for a number's kind, its sign and its first digit.
_VALUE, _DIFFERENCE, _REPEAT = "SQZ", "DIF", "DUP"
_LETTERS = {
    letter: (kind, str(digit))
    for kind, letters in ((_VALUE, "ihgfedcba@ABCDEFGHI"), (_DIFFERENCE, "rqponmlkj%JKLMNOPQR"))
    for digit, letter in enumerate(letters, -9)
}
_LETTERS |= {letter: (_REPEAT, str(digit)) for digit, letter in enumerate("STUVWXYZs", 1)}
_LETTERS["?"] = (_VALUE, "nan")
_NOT_READ = {"NTUPLES": "NTUPLES", "PEAKTABLE": "a peak table", "PEAKASSIGNMENTS": "assignments"}


def read_jcamp(text: bytes, where: str) -> Iterator[tuple[Floats, Floats, str]]:
    """The axis, values and units of each block that holds a spectrum. Lines end in LF."""
    records = _LABEL.split("\n" + re.sub(r"\$\$.*", "", text.decode(errors="ignore")))
    labels = [re.sub(r"[\s/_-]", "", label).upper() for label in records[1::2]]
    if labels.count("END") < labels.count("TITLE"):
        raise ValueError("it has no ##END")
    blocks: list[dict[str, str]] = [{}]
    for label, value in zip(labels, records[2::2], strict=True):
        if label == "TITLE":
            blocks.append({})
        blocks[-1][label] = value.strip()
    if not (spectra := [block for block in blocks if "XYDATA" in block or "XYPOINTS" in block]):
        kind = next((_NOT_READ[label] for label in labels if label in _NOT_READ), "no data")
        raise InputError(f"{where} is JCAMP-DX with {kind}. Only XYDATA and XYPOINTS are read.")
    # Run-length codes let a small file expand to any size.
    stated = sum(abs(float(block.get("NPOINTS", 0))) for block in spectra)
    limits.check(int(stated), limits.HELD_CELLS, "values", where, "Export fewer at once.")
    for block in spectra:
        axis, values = _evenly_spaced(block) if "XYDATA" in block else _points(block)
        if len(values) != float(block.get("NPOINTS", len(values))):
            raise ValueError("it does not hold ##NPOINTS values")
        units = f"{block.get('XUNITS', '')},{block.get('YUNITS', '')}"
        yield axis, values * float(block.get("YFACTOR", 1)), units


def _points(block: Mapping[str, str]) -> tuple[Floats, Floats]:
    cells = re.findall(r"[^\s,;]+", block["XYPOINTS"].partition("\n")[2].replace("?", "nan"))
    axis, values = np.array(cells, float).reshape(-1, 2).T
    return axis * float(block.get("XFACTOR", 1)), values


def _evenly_spaced(block: Mapping[str, str]) -> tuple[Floats, Floats]:
    """Each line starts with the X of its first value, which serves as a check."""
    count, factor = int(float(block["NPOINTS"])), float(block.get("XFACTOR", 1))
    lines = list(filter(str.strip, block["XYDATA"].split("\n")[1:]))
    starts, values = _plain(lines, count) or _compressed(lines, count)
    axis = np.linspace(float(block["FIRSTX"]), float(block["LASTX"]), len(values))
    stated = np.array([*starts.values()]) * factor
    error = abs(stated - axis[[*starts]]).max() / abs(axis[1] - axis[0])
    if len(starts) == count and error > 0.5:  # Some programs write an uneven axis in this form.
        return stated, np.array(values)
    if len(values) == count and error > 2 + abs(factor / (axis[1] - axis[0])):
        raise ValueError("the X values of its lines do not run evenly from ##FIRSTX to ##LASTX")
    return axis, np.array(values)


_Ordinates = tuple[
    dict[int, float], list[float]
]  # The X at each line's first point, and all the Y.


def _plain(lines: list[str], count: int) -> _Ordinates | None:
    """Decode plain numbers between spaces, or give None. Only here is `1E5` one number."""
    starts: dict[int, float] = {}
    values: list[float] = []
    with suppress(ValueError):
        for line in lines:
            starts[len(values)], *own = map(float, line.split())
            values += own
        return (starts, values) if len(values) == count else None
    return None


def _compressed(lines: list[str], count: int) -> _Ordinates:
    starts: dict[int, float] = {}
    values: list[float] = []
    step = None  # The last difference, unless a value has come since.
    for line in lines:
        x, *tokens = _TOKEN.findall(line)
        for at, token in enumerate(tokens):
            kind, digit = _LETTERS.get(token[0], (_VALUE, token[0]))
            number = float(digit + token[1:])
            if kind == _REPEAT:
                if len(values) + number - 1 > count:
                    raise ValueError("it holds more than ##NPOINTS values")
                values += [values[-1] + (step or 0) * times for times in range(1, int(number))]
            elif kind == _DIFFERENCE:
                step = number
                values.append(values[-1] + step)
            elif at == 0 and step is not None:
                # After a line that ends in a difference, the next repeats that point as a check.
                # Some programs close the table with a check of 0.
                is_closing = len(values) == count and number == 0
                if abs(number - values[-1]) > 1e-9 * (1 + abs(number)) and not is_closing:
                    raise ValueError(f"its line at X = {x} fails the check of its first value")
                step = None
            else:
                step = None
                values.append(number)
            if at == 0:
                starts[len(values) - 1] = float(x)
    return starts, values
