"""Spectra, one to a file: two columns of text, JCAMP-DX, Galactic SPC and Bruker OPUS."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.core.types import Floats
from covaria.core.wording import Option
from covaria.tables import hints, limits
from covaria.tables.chunk import reading
from covaria.tables.formats import files
from covaria.tables.formats.jcamp import read_jcamp
from covaria.tables.formats.spc import read_spc
from covaria.tables.formats.text_stream import TextStream, count_lines

LEAST_POINTS = 10
_MOST_BYTES, _SETTINGS_BYTES, _BATCH = 64 * limits.MEGABYTE, 2**16, 100
_BOUNDARY = -1.2345e-300  # A sentinel before each file's numbers.

# Two numbers on a line. A comma is either their separator or their decimal mark.
_NUMBER = rb'"?(?:[-+]?(?:\d+%b?\d*|%b\d+)(?:[eE][-+]?\d+)?|NaN|nan)"?'
_POINTED, _EITHER = _NUMBER % (rb"\.", rb"\."), _NUMBER % (b"[.,]", b"[.,]")
_PAIR = rb"%b *(,)[ \t]*%b|%b[ \t;|]+%b" % (_POINTED, _POINTED, _EITHER, _EITHER)
_BODY = re.compile(rb"^(?:[ \t]*(?:%b)[ \t,;]*\n(?:[ \t,;]*\n)*){3}" % _PAIR, re.MULTILINE)
_PAIR_OR_BLANK = re.compile(rb"\s*(?:%b)?[\s,;]*" % _PAIR)
_FAULTY = re.compile(rb"\s*\d[\d.]*[,;\s]+\S+\s*(?:\n|$)")
_ROWS_OF_NUMBERS = re.compile(rb'(?m)^(?:[ \t"]*[-+.]*\d[-+\d.,;|"eE \t]*\n){3}')
# A translation table: delimiters become line ends, and non-numeric characters "?".
_MARKED = re.sub(rb"[^\d+\-.,eEnNaA\n]", b"?", re.sub(rb'[ \t;|"]', b"\n", bytes(range(256))))
# The first pattern that matches the header wins.
_AXIS_UNITS = (
    ("1/cm", r"cm\W{0,3}[1¹]|1/cm|wave ?number|raman ?s|\bwn\b"),
    ("nm", r"(?<![a-z])nm\b|nanomet"),
    ("µm", r"[µ\u03bc]m\b|\bum\b|micro(?:met|n)|\bmi\b"),
)
_VALUE_UNITS = (
    ("Kubelka-Munk", r"kubelka|\bk-?m\W*$|\bf\(r\)"),
    ("absorbance", r"absorb|\babs\b|\blog\W*(?:1/)?r"),
    ("transmittance", r"transmi|% ?t\b"),
    ("reflectance", r"reflec|% ?r\b"),
    ("counts", r"\bcounts?\W*$"),
)
# In order of preference: OPUS's ratioed spectra, then the sample's single channel.
_OPUS_BLOCKS = ("a", "atr", "t", "r", "km", "logr", "ra", "e", "pas", "pw", "sm")


class Spectrum(NamedTuple):
    axis: Floats  # Rising.
    values: Floats
    units: tuple[str, str, str]  # Of the axis, of the values, and their scale; empty if unknown.


class _Text(NamedTuple):
    above: str  # The lines of settings.
    cells: bytes  # One number per line, so that one parser handles any delimiter.
    lines: int  # The number of data lines in the file, including faulty ones.


# Each axis, its values, and the text that states their units.
Decoded = list[tuple[Floats, Floats, str]]


def read_spectra(paths: Sequence[Path], least: int) -> Iterator[list[Spectrum]]:
    """Each file's spectra, usually one. A text file with fewer than `least` points has none."""
    # Polars' overhead per call exceeds the cost of one file, so files are parsed in batches, on a
    # thread, while the next are opened.
    with ThreadPoolExecutor(1) as pool:
        batches = (paths[at : at + _BATCH] for at in range(0, len(paths), _BATCH))
        opened = ({path: _open(path) for path in batch} for batch in batches)
        for batch, job in [(batch, pool.submit(_numbers, batch.values())) for batch in opened]:
            numbers = iter(job.result())
            for path, each in batch.items():
                if isinstance(each, _Text):
                    each = _pairs(each, next(numbers), path, least)
                yield [spectrum_of(*parts, path) for parts in each]


def check_no_data(path: Path) -> None:
    """Refuse a file among spectra that is empty, or holds numbers that are not read as one."""
    start = _plain(_content(path)[:_SETTINGS_BYTES])
    if not start.strip() or _ROWS_OF_NUMBERS.search(start):
        raise InputError(
            f"{path} is not a spectrum as the other files are: two columns of numbers, the axis "
            "first. Export it again, or move it away."
        )


def _content(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        content = file.read() if os.fstat(file.fileno()).st_size <= _MOST_BYTES else b""
    if content.startswith((b"\x1f\x8b", b"\xff\xfe", b"\xfe\xff")):  # Packed, or UTF-16.
        return next(TextStream.open(path, str(path), None).blocks(_MOST_BYTES), (b"",))[0]
    return content


def _plain(text: bytes) -> bytes:
    """The text with LF line ends and ASCII minus signs."""
    if b"\r" not in text and text.isascii():
        return text
    text = text.removeprefix(b"\xef\xbb\xbf").replace("\u2212".encode(), b"-")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _open(path: Path) -> Decoded | _Text:
    with reading(str(path), "a spectrum"):
        content = _content(path)
        form = files.form_of(content)
        if form not in files.SPECTRA:
            return _text(_plain(content)) if form == files.TEXT else []
        read = {"JCAMP-DX": read_jcamp, "SPC": read_spc, "OPUS": _read_opus}[form]
        with np.errstate(all="ignore"):
            found = list(read(_plain(content) if form == "JCAMP-DX" else content, str(path)))
        if not found or any(not 1 < len(axis) == len(values) for axis, values, _ in found):
            raise ValueError("its values do not match its axis")
        return found


def _numbers(opened: Iterable[Decoded | _Text]) -> list[Floats]:
    """The numbers of each text file, all read in one call."""
    texts = (each.cells for each in opened if isinstance(each, _Text))
    joined = (b"\n%r\n" % _BOUNDARY).join([b"0", *texts])
    cells = pl.read_csv(joined, has_header=False, schema={"x": pl.Float64}, ignore_errors=True)
    numbers = cells.to_series().drop_nulls().to_numpy()
    return [part[1:] for part in np.split(numbers, np.flatnonzero(numbers == _BOUNDARY))[1:]]


def spectrum_of(axis: Floats, values: Floats, words: str, where: Path) -> Spectrum:
    order = slice(None, None, 1 if axis[0] < axis[-1] else -1)
    axis, values = np.asarray(axis[order], float), np.asarray(values[order], float)
    is_sound = 1 < len(axis) == len(values) and abs(axis).max() < 1e30
    if not (is_sound and np.diff(axis).min() > 1e-30):
        raise InputError(
            f"{where} is not one spectrum: its axis repeats or turns back. Correct the file or, "
            f"if it is a table of samples, give its {Option('header')}."
        )
    axis_unit, unit, scale = _unit(words, _AXIS_UNITS), _unit(words, _VALUE_UNITS), ""
    if axis_unit and not unit and (symbol := re.search(r"\b([ATR])\W*$", words)):
        unit = {"A": "absorbance", "T": "transmittance", "R": "reflectance"}[symbol[1]]
    if unit in ("transmittance", "reflectance"):
        # Files seldom state the scale. Fractions are rarely above 2, even with noise.
        scale = "percent" if "%" in words or (values > 2).mean() > 0.1 else "fractions of 1"
    return Spectrum(axis, values, (axis_unit, unit, scale))


@lru_cache
def _unit(words: str, signs: tuple[tuple[str, str], ...]) -> str:
    return next((unit for unit, sign in signs if re.search(sign, words.lower())), "")


def _text(text: bytes) -> Decoded | _Text:
    """Split a text file into the settings above and its numbers, dropping any settings below."""
    if not (first := _BODY.search(text, 0, _SETTINGS_BYTES)):
        return []
    above, body = text[: first.start()], text[first.start() :]
    cells = body.translate(_MARKED.replace(b",", b"\n" if first[1] else b"."))
    if (other := cells.find(b"?")) >= 0:
        end = body.rfind(b"\n", 0, other) + 1
        cells = cells[:end]
        # Settings may follow the numbers. A faulty point is kept, so that it is reported.
        if not (_FAULTY.match(body, end) or _BODY.search(body, end)):
            body = body[:end]
    return _Text(above.decode(errors="ignore"), cells, count_lines(body.rstrip()))


def _pairs(text: _Text, numbers: Floats, where: Path, least: int) -> Decoded:
    """The spectrum, if the first column is an axis. Raises InputError at a faulty line."""
    above, first = text.above.split("\n"), numbers[: 2 * LEAST_POINTS : 2].tolist()
    names = next((line for line in reversed(above) if line.strip()), "")
    is_axis = len({*first}) == len(first) >= least and sorted(first) in (first, first[::-1])
    # Samples that are numbered in order, with one measurement, are a table.
    corner = re.sub(r"(?i).*(?:channel|pixel).*", "", re.split(r"[,;\t]", names)[0])
    if not is_axis or hints.hint(corner) in hints.NUMBERING:
        return []
    faults = []
    # A line above the numbers that continues their axis is a faulty point, not a setting.
    before = re.match(r"\s*\d+\.?\d*(?=[,;\s])", names)
    if before and abs(float(before[0]) - first[0]) < 1.5 * abs(first[1] - first[0]):
        faults = [len(above) - 1]
    elif len(numbers) != 2 * text.lines:
        body = _plain(_content(where)).split(b"\n")[len(above) - 1 :][: text.lines]
        lines = enumerate(body, len(above))
        faults = [number for number, line in lines if not _PAIR_OR_BLANK.fullmatch(line)]
    if faults:
        raise InputError(f"{where}, line {faults[0]} is not two numbers, as the rest of it is.")
    stated = [line for line in above if re.match(r"(?i)\W*(?:[xy]\W*(?:axis\W*)?)?unit", line)]
    return [(numbers[::2], numbers[1::2], " ".join([*stated, names]))]


def _read_opus(content: bytes, where: str) -> Decoded:
    """Only the blocks of data are parsed. The library's `read_opus` is slowed by all the others."""
    from brukeropus.file import block, data, parse

    _, start, most_blocks, _ = parse.parse_header(content)
    directory = parse.parse_directory(content[start : start + 12 * most_blocks])
    blocks = [block.FileBlock(content, *entry) for entry in directory]
    blocks = [each for each in blocks if each.is_data() or each.is_data_status()]
    for each in blocks:
        each.parse()
    # Of blocks of one kind, the library lists the latest first.
    pairs = {
        pair[0].get_data_key(): pair for pair in block.pair_data_and_status_blocks(blocks)[::-1]
    }
    found = [data.Data(*pairs[key], key, vel=0) for key in _OPUS_BLOCKS if key in pairs]
    if pairs and not found:
        raise InputError(f"{where} is OPUS with no spectrum of a sample. Export one from it.")
    return [(each.x, each.y, f"{each.dxu} {each.label}") for each in found[:1]]
