"""Names of columns and classes: cleaning and matching."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from covaria.core.errors import InputError, listing
from covaria.tables import units

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x9f\u00ad\u200b\ufeff]")
_TIDY = re.compile(r"\w[!-~]*(?: [!-~]+)*", re.ASCII)
_ZEROS = re.compile(r"^(\d+)(?:[.,]0*|([.,]\d*[1-9])0*)$")


def clean(text: str) -> str:
    """The text in Unicode NFC, with single spaces and no invisible characters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def key(text: str) -> str:
    """A name's key for matching, which ignores case and spaces."""
    if text.isascii() and text.isprintable():
        return text.lower().replace(" ", "").rstrip(":")
    return unicodedata.normalize("NFKC", clean(text)).casefold().replace(" ", "").rstrip(":")


def column_names(cells: Sequence[str]) -> tuple[str, ...]:
    """Distinct names for a header's cells: `column_3` for an empty one, `Fe_2` for a repeat."""
    if all(map(_TIDY.fullmatch, cells)) and len({*cells}) == len(cells):
        return tuple(cells)
    names: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for number, cell in enumerate(cells, 1):
        base = clean(cell) or f"column_{number}"
        # Polars would read these names as column selectors.
        is_pattern = base == "*" or (base[0], base[-1]) == ("^", "$")
        name = base = f"({base})" if is_pattern else base
        while name in names:
            seen[base] += 1
            name = f"{base}_{seen[base] + 1}"
        names[name] = None
    return tuple(names)


def is_unnamed(name: str) -> bool:
    return name.startswith("column_") and name[7:].isdecimal()


def is_number(name: str) -> bool:
    return name.removeprefix("-").replace(".", "", 1).isdecimal()


def match(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """The column for each wanted name that has one, whatever its case, spaces and unit.

    `Co` and `CO` stay apart if both occur.
    """
    wanted = list(filter(None, wanted))
    found = {name: name for name in filter(set(names).__contains__, wanted)} if wanted else {}
    for form in (key, stem):
        if len(found) < min(len(wanted), len(names)):
            taken = set(found.values())
            spare = {form(name): name for name in reversed(names) if name not in taken}
            for name in wanted:
                if name not in found and form(name) in spare:
                    found[name] = spare.pop(form(name))
    return found


def stem(name: str) -> str:
    """The key of a name without its unit. `400` and `400.0` are one wavelength."""
    bare = key(units.split_name(name)[0])
    return _ZEROS.sub(r"\1\2", bare) if bare.endswith(("0", ".", ",")) else bare


def require(wanted: Iterable[str], names: Sequence[str], where: str, hint: str = "") -> list[str]:
    """The columns with these names, or an error that lists the missing ones."""
    wanted = list(wanted)
    found = match(wanted, names)
    if missing := [name for name in wanted if name not in found]:
        close = difflib.get_close_matches(missing[0], names[:1000], n=1)
        hint = f"Did you mean {close[0]!r}? {hint}" if close else hint
        raise InputError(
            f"{where} has no column {listing(missing)}. "
            f"Its columns are {listing(names, 12)}. {hint}".strip()
        )
    return [found[name] for name in wanted]
