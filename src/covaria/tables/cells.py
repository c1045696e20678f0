"""Parsing cells: each is a number, a missing value (gap), below detection, or text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import hints, names
from covaria.tables.units import factor

# An INEXACT cell, such as ">100" or "(3.2)", is an error, but its column counts as numeric.
# A CODED cell holds one of the user's missing-value codes. LOW is below detection.
KINDS = NUMBER, GAP, CODED, LOW, WORD, INEXACT = range(6)

# These patterns serve both Python and Polars, on stripped text in lower case.
_GAP = (
    r"|na|n/a|n\.a\.?|-?nan|<na>|null|none|missing|n\.?m\.?|not measured|[?.]|[-\u2013\u2014]+"
    r"|#(?:n/a|nv|div/0!|value!|wert!|num!|ref!|name\?|null!)"
)
_LOW = (
    r"(?:<=?|\u2264|below) ?(?:[lm]o?[dq]l?|d\.?l\.?|l\.o\.d\.?|lld|rl|detection(?: limit)?)"
    r"|<|n\.? ?d\.?|n/d|b\.?d\.?(?:l\.?)?|b?lo[dq]|bql|not detected"
)
_BELOW = r"(?:<=?|\u2264) ?(?:lo[dq] ?[:=]? ?)?"
_DIGITS = r"[-+\u2212\u2013]?[.,]?\d[\d.,'\u2019 ]*(?:[ed][-+\u2212]?\d+)?%?"
_INEXACT = rf"\({_DIGITS}\)|{_DIGITS}[-*]|(?:>=?|[~\u2265\u2248]) ?{_DIGITS}"
_CODE = r"(?:[ac-zAC-Z]|[bB][^eE])[^0-9]*[0-9].*"  # An id such as s12, but not "below 5".
_AMBIGUOUS = r"^[^\d.,]*[1-9]\d{0,2}%s\d{3}[^\d.,e]*$"
_DATE = r"\d+[-/.]\d+[-/.]\d{2}(?:\d\d)?(?:[ t].*)?|\d\d?:\d\d.*|\d\d?[ -][a-z]{3,9}[ -]\d+"


def _style(point: str, thousands: str) -> str:
    """The regular expression for a number with these decimal and thousands separators."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}'\u2019 ]\d{{3}})+"
    return rf"[-+\u2212\u2013]?(?:{grouped}|\d*)(?:[{point}]\d*)?(?:[ed][-+\u2212]?\d+)?"


_POINT, _COMMA = _style(".", ","), _style(",", ".")
_KINDS = re.compile(
    rf"({_GAP})|({_LOW}|{_BELOW}{_DIGITS})|((?={_DIGITS}$)(?:{_POINT}|{_COMMA}) ?%?|{_INEXACT})"
)


def kind_of(cell: str) -> int:
    """The kind of one cell, without parsing it: enough to find the header and the delimiter."""
    if cell.removeprefix("-").replace(".", "", 1).isdecimal():
        return NUMBER
    if cell.strip() in ("Na", "Nd"):  # Sodium and neodymium.
        return WORD
    match = _KINDS.fullmatch(" ".join(cell.lower().split())) if len(cell) < 200 else None
    return (WORD, GAP, LOW, NUMBER)[match.lastindex or 0] if match else WORD


def is_dates(text: pl.Series) -> bool:
    """Whether most of the first cells are dates or times of day."""
    first = text.drop_nulls().head(20).to_list()
    return 2 * sum(bool(re.fullmatch(_DATE, cell.lower())) for cell in first) > len(first)


def as_text(column: pl.Series) -> pl.Series:
    """Stripped text with null for an empty cell. A stored 7.0 reads as 7."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String).str.strip_chars()
    return text.replace("", None) if (text == "").any() else text


def text_columns(frame: pl.DataFrame) -> list[str]:
    typed = zip(frame.columns, frame.dtypes, strict=True)
    return [name for name, dtype in typed if type(dtype) is pl.String]


def flatten(frame: pl.DataFrame) -> pl.Series:
    """All cells as one series in column order, so that one Polars call handles any width."""
    text = frame if len(text_columns(frame)) == frame.width else frame.cast(pl.String)
    return pl.concat(text.get_columns(), rechunk=False)


@dataclass(frozen=True)
class Numbers:
    """Cells as numbers. A value is NaN unless it is a number or half of a stated limit."""

    values: NDArray[np.float64]
    kinds: NDArray[np.int8]

    def take(self, columns: Sequence[int]) -> "Numbers":
        """Some columns, in their order."""
        if len(columns) == self.values.shape[1]:
            return self
        return Numbers(self.values[:, columns], self.kinds[:, columns])


def read_numbers(frame: pl.DataFrame, decimals: Mapping[str, str]) -> Numbers:
    """Read every cell. `decimals` has the decimal mark of the columns where it is known."""
    groups: dict[str | None, list[int]] = {}
    text, stored = set(text_columns(frame)), frame.columns
    # Polars selects columns much faster by name than by index or expression.
    for index, name in enumerate(stored):
        groups.setdefault(decimals.get(name, "") if name in text else None, []).append(index)
    if len(groups) == 1:
        return _read_alike(frame, *groups)
    whole = Numbers(np.empty(frame.shape, order="F"), np.empty(frame.shape, np.int8, order="F"))
    for mark, columns in groups.items():
        part = _read_alike(frame[[stored[at] for at in columns]], mark)
        whole.values[:, columns], whole.kinds[:, columns] = part.values, part.kinds
    return whole


def mark_codes(frame: pl.DataFrame, numbers: Numbers, codes: Sequence[str]) -> None:
    """Mark missing-value codes as CODED. `-999` matches `-999.0`; `Rb=0` applies to Rb only."""
    text = None
    if (is_odd := numbers.kinds >= LOW).any():
        text = flatten(frame).str.strip_chars().str.to_lowercase()
    for column, _, code in (each.rpartition("=") for each in codes):
        value = pl.Series([code.strip()]).cast(pl.Float64, strict=False).to_numpy()
        # A code that was stored in single precision has lost digits.
        with np.errstate(over="ignore"):
            is_coded = np.isin(numbers.values, np.append(value, value.astype(np.float32)))
        is_coded &= numbers.kinds == NUMBER
        if text is not None:
            spelled = text.eq_missing(code.strip().lower()).to_numpy()
            is_coded |= is_odd & spelled.reshape(frame.shape, order="F")
        if column:
            own = names.match([column], frame.columns).get(column)
            is_coded[:, [name != own for name in frame.columns]] = False
        numbers.values[is_coded], numbers.kinds[is_coded] = np.nan, CODED


def _read_alike(frame: pl.DataFrame, mark: str | None) -> Numbers:
    """Read columns that are all stored as numbers (no `mark`) or all as text."""
    if mark is None:
        values = np.require(frame.to_numpy(order="fortran"), np.float64, ("F", "W")).ravel("F")
    else:
        text = flatten(frame)
        plain = text
        if mark == ",":
            plain = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        values = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
    kinds = np.zeros(len(values), np.int8)
    finite = np.isfinite(values)
    if not finite.all():
        odd = np.flatnonzero(~finite)
        if mark is None:
            kinds[odd], values[odd] = np.where(np.isnan(values[odd]), GAP, WORD), np.nan
        else:
            values[odd], kinds[odd] = _read_odd(_without_units(frame, text, odd), mark)
    return Numbers(values.reshape(frame.shape, order="F"), kinds.reshape(frame.shape, order="F"))


def _without_units(frame: pl.DataFrame, cells: pl.Series, places: NDArray[np.intp]) -> pl.Series:
    """The cells at `places`, without the unit in their column's name: `12 cm` becomes `12`."""
    text, columns = cells.gather(places), places // max(frame.height, 1)
    units = [hints.unit_of(name) for name in frame.columns]
    if not any(units):
        return text
    # A percentage is invalid in a column whose unit is, say, ppm.
    is_other = [factor(unit, "%") not in (1, None) for unit in units]
    text = text.str.replace("%", "%?").zip_with(pl.Series(is_other).gather(columns), text)
    bare = text.str.strip_chars().str.strip_suffix(pl.Series(units).gather(columns))
    return bare.zip_with(bare.str.contains(r"\d\s*$").fill_null(False), text)


def _read_odd(text: pl.Series, mark: str) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
    """Parse the cells that are not plain numbers. Cheap tests go first, on the most cells."""
    text = text.fill_null("").str.strip_chars()
    values, kinds = np.full(len(text), np.nan), np.full(len(text), WORD, np.int8)
    if mark != ",":
        values = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
        values[np.isinf(values)] = np.nan
        kinds[~np.isnan(values)] = NUMBER
    rest = np.flatnonzero((kinds == WORD) & ~_matches(text, _CODE))
    text = text.gather(rest)
    if not text.str.len_bytes().equals(text.str.len_chars()):
        text = text.str.replace_all(r"[\u00b2\u00b3\u00b9\u2070-\u209f]", "^").str.normalize("NFKC")
    text = text.str.to_lowercase()
    kinds[rest[_matches(text, _GAP)]] = GAP
    kinds[rest[_matches(text, _LOW)]] = LOW
    kinds[rest[_matches(text, _INEXACT)]] = INEXACT
    numeric = _matches(text, f"(?:{_BELOW})?{_DIGITS}")
    if numeric.any():
        rest, text = rest[numeric], text.filter(numeric)
        below = _matches(text, f"{_BELOW}.*")
        read = _read_digits(text.str.replace(f"^{_BELOW}", ""), mark)
        good = np.isfinite(read) & ~(below & (read < 0))
        # A limit that was rounded to `<0.000` is treated as `< LOD`.
        limits = np.where(read > 0, read / 2, np.nan)
        values[rest[good]] = np.where(below, limits, read)[good]
        kinds[rest[good]] = np.where(below, LOW, NUMBER)[good]
    return values, kinds


def _matches(text: pl.Series, pattern: str) -> NDArray[np.bool_]:
    return text.str.contains(f"^(?:{pattern})$").fill_null(False).to_numpy()


def _plain(text: pl.Series) -> pl.Series:
    """The text without percent signs, with an ASCII minus, and `e` for Fortran's `d`."""
    text = text.str.strip_chars(" %").str.replace_many(["\u2212", "\u2013"], ["-", "-"])
    return text.str.replace(r"(\d)d([-+]\d\d)$", "${1}e${2}")


def _read_digits(text: pl.Series, mark: str) -> NDArray[np.float64]:
    """Parse numbers with either decimal mark. Only `1,234` and `1.234` depend on `mark`."""
    text = _plain(text)
    as_point, as_comma = _matches(text, _POINT), _matches(text, _COMMA)
    if not mark:
        unsettled = text.str.contains(_AMBIGUOUS % ",").to_numpy()
        as_point, as_comma = as_point & ~unsettled, as_comma & ~unsettled
    as_comma = as_comma & (~as_point | (mark == ","))
    swapped = text.str.replace_many([",", "."], [".", ""]).zip_with(pl.Series(as_comma), text)
    values = swapped.str.replace_all(r"[,'\u2019 ]", "").cast(pl.Float64, strict=False)
    return np.where(as_point | as_comma, values.to_numpy(), np.nan)


def decimals_of(
    frame: pl.DataFrame, where: str, given: str | None = None, *, semicolons: bool = False
) -> dict[str, str]:
    """Each column's decimal mark: as given, or from its first cells, or from other columns."""
    if given:
        return dict.fromkeys(frame.columns, given)
    sample = frame[text_columns(frame)]
    sample = sample.head(max(100, 200_000 // max(sample.width, 1)))
    if sample.is_empty():
        return {}
    text = flatten(sample)
    if not semicolons and not text.str.contains(r"\d,\d").any():
        return {}
    text = _without_units(sample, text, np.arange(len(text)))
    text = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    text = _plain(text.str.replace(f"^{_BELOW}", ""))
    as_point, as_comma = _matches(text, _POINT), _matches(text, _COMMA)
    # In a file separated by semicolons, the point in 1.234 may be a thousands separator.
    unclear = _matches(text, _AMBIGUOUS % ("[.,]" if semicolons else ","))
    unclear = unclear.reshape(sample.width, -1)
    points = (as_point & ~as_comma).reshape(sample.width, -1).sum(axis=1)
    commas = (as_comma & ~as_point).reshape(sample.width, -1).sum(axis=1)
    overall, decimals = _majority(int(points.sum()), int(commas.sum())), {}
    for at, name in enumerate(sample.columns):
        decimals[name] = _majority(points[at], commas[at]) if points[at] + commas[at] else overall
        if not decimals[name] and unclear[at].any():
            cell = sample[int(unclear[at].argmax()), at].strip()
            raise InputError(
                f"{where}, column {name!r}: in {cell!r} the mark may be a decimal mark or a "
                f"thousands separator. Name the decimal mark: {Option('decimal', ',')} or "
                f"{Option('decimal', '.')}"
            )
    return decimals


def _majority(points: int, commas: int) -> str:
    return "." if points > 9 * commas else "," if commas > 9 * points else ""
