"""Names of columns and classes: cleaning, matching, and what a name gives away."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from covaria.core.errors import InputError, listing
from covaria.tables import limits
from covaria.tables.columns import units

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x9f\u00ad\u200b\ufeff]")

_TAG = r"(?:id|no|nr|num|numbe?r?|code|name|key|index|#)"
_SAMPLES = "sample|specimen|subject|patient|individual|object|artefact|artifact|sherd|probe"
_RECORDS = "row|record|reading|obs|observation|serial|analysis|scan|spectrum|measurement|test|case"
_GROUPS = "class|label|target|group|cluster|category|species|site|batch|run|replicate|rep|fold"
_SAMPLE_NAME = re.compile(
    rf"(?:{_SAMPLES}) ?{_TAG}?|(?:lab|cat|catalog(?:ue)?|inv|inventory|accession|find) ?{_TAG}"
    r"|(?:an|uu|u)?id|identifier|name"
)
_TAG_NAME = re.compile(
    rf"(?:{_RECORDS}|{_GROUPS}|source|type) ?{_TAG}s?|{_GROUPS}|row|obs|serial|rownames|idx|#"
    r"|.+ id|id [a-z ]+|unnamed 0|index level 0"
)
_COUNT_NAME = re.compile(rf"(?:.+ )?{_TAG}|{_RECORDS}|[ijkn]|seq|sequence|order|item|point")
_DATE_NAME = re.compile(r"(?:.+ )?(?:date|fecha|timestamp|datetime)(?: .+)?|(?:mess)?datum")
# When, where and how a sample was measured. These follow the campaign, and so give the class away.
_CIRCUMSTANCES = {
    "a position": re.compile(
        r"(?:(?:gps|gnss|decimal|site|sample|source|wgs ?84|dd|utm) ?)?"
        r"(?:(?:lat|latitude|lon|long|lng|longitude|easting|northing|elev|elevation|altitude"
        r"|longitud|latitud)(?: (?:deg|degrees?|dd|decimal|dec|wgs ?84|[nesw]|m|ft|a ?s ?l|masl))*)"
        r"|utm(?: .+|[enxy])?|(?:stage|pos|position|coord|coordinate|gps|map) ?[xyz](?: .{1,3})?"
        r"|[xyz] ?(?:stage|pos|position|coord|coordinate|utm)(?: .{1,3})?"
    ),
    "a year": re.compile(
        r"(?!age\b)(?:(?!per\b|\w{1,2}\b)\w+ )?year|year (?:of .+|\w+ed)"
        r"|yr|jahr|a[nñ]o|année|vintage"
    ),
    "a counting time": re.compile(
        r"(?:(?:live|real|dead|dwell|count(?:ing)?|acq(?:uisition)?|exposure|integration|elapsed"
        r"|meas(?:urement|uring)?|analysis|scan|test|shap(?:e|ing)) ?(?:time|duration)|duration"
        r"|messzeit|messdauer)(?: (?:\d|s|sec|secs|seconds|ms|min|total))*"
    ),
    "an instrument's setting": re.compile(r"res|e ?scale|tube (?:voltage|current)(?: .{1,3})?"),
    "a serial number": re.compile(
        rf"(?:.+ )?serial(?: ?{_TAG})?|(?:instrument|device|analy[sz]er)(?: sn| s n| ?{_TAG})?"
        rf"|(?:.+ )?(?:{_SAMPLES}|museum|catalog(?:ue)?|field|lot|bag|voucher) {_TAG}"
    ),
}
_QUANTITY = re.compile(
    r"\d.*|(?:.+ )?(?:age|depth|dose|height|length|width|size|mass|weight|temp(?:erature)?"
    r"|dist(?:ance)?|wave(?:length|number)s?|freq(?:uency)?|pressure|speed|angle|volume|score"
    r"|conc(?:entration)?|[cmnk]m|[mk]g|pp[mb])(?: .+)?"
)
_ELEMENT = re.compile(
    r"(?:A[glsu]|B[aeir]|C[adelorsu]|Dy|E[ru]|Fe|G[ade]|H[fgo]|L[aiu]|M[gno]|N[abdi]|P[bdrt]|Rb"
    r"|S[bceimnr]|T[abhilm]|Yb|Z[nr]|[KPSUVWY])(?:\d?O\d?)?(?:[ _(].*)?"
)
_SPREAD = re.compile(
    r"\+/?-|±|(?:\b[123]|\b[123] (?=si|\u03c3)|(?<![^\W\d_]))"
    r"(?:err(?:or)?|unc(?:ert(?:ainty)?)?|sigma|\u03c3|r?sd"
    r"|std? ?(?:dev|err(?:or)?)|std|sem|(?-i:se|SE)|fehler)(?: ?[123] ?s?)?(?![^\W_])|\b[123]s\b",
    re.IGNORECASE,
)
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%‰°/].*|-+|pp[mbt]|[kcmnuµ\u03bc]?(?:m|g|s|l|v|a|hz|pa|mol)[23²³]?"
    r"|cps|counts?|deg(?:rees)?|min|h|units?|a\.?u\.?",
    re.IGNORECASE,
)
_TYPE = re.compile(
    r"[cd]|continuous|discrete|string|class|meta|ignore|numeric|nominal|real|double|text"
    r"|(?:float|int)\d*|integer|<(?:dbl|chr|int|fct)>"
)
_UNITS = re.compile(r"\(.*?\)|\[.*?\]|\b(?:conc|concentration|pp[mb]|wt|pct)\b", re.IGNORECASE)


def clean(text: str) -> str:
    """Composed accents, single spaces and no invisible characters."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def key(text: str) -> str:
    """What is left of a name when case and spaces do not count."""
    return unicodedata.normalize("NFKC", clean(text)).casefold().replace(" ", "").rstrip(":")


def column_names(cells: Sequence[str]) -> tuple[str, ...]:
    """Distinct names for a header's cells: `column_3` for an empty one, `Fe_2` for a repeat."""
    names: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for number, cell in enumerate(cells, 1):
        base = clean(cell) or f"column_{number}"
        # Polars would take these names for patterns that select other columns.
        is_pattern = base == "*" or (base[0], base[-1]) == ("^", "$")
        name = base = f"({base})" if is_pattern else base
        while name in names:
            seen[base] += 1
            name = f"{base}_{seen[base] + 1}"
        names[name] = None
    return tuple(names)


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"column_\d+", name))


def match(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """The column for each wanted name that has one, whatever its case, spaces and unit.

    `Co` and `CO` stay apart if both occur.
    """
    wanted, present = list(wanted), set(names)
    found = {name: name for name in wanted if name in present}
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
    return re.sub(r"^(\d+)(?:[.,]0*|([.,]\d*[1-9])0*)$", r"\1\2", key(units.split_name(name)[0]))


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


def _spaced(name: str) -> str:
    return re.sub(r"[_.]|(?<=[a-z]{2}|[A-Z][a-z])(?=[A-Z]\w)", " ", name[:200])


@lru_cache(limits.COLUMNS)
def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+|#", _spaced(name).lower()))


def names_sample(name: str) -> bool:
    """`ID`, `Sample no.`: the column says which sample a row is."""
    return bool(_SAMPLE_NAME.fullmatch(_words(name)))


def names_tag(name: str) -> bool:
    """`Sample`, `Group code`, `row.names`: whole numbers under this name are no measurement."""
    return names_sample(name) or bool(_TAG_NAME.fullmatch(_words(name)))


def may_name_counter(name: str) -> bool:
    """`No`, `Index`, `Ray number`: a counter or a measurement, as the values show."""
    return bool(_COUNT_NAME.fullmatch(_words(name)))


def names_quantity(name: str) -> bool:
    """`Depth`, `Dose (mg)`, `400`: a measurement, even if it rises in even steps."""
    return bool(_QUANTITY.fullmatch(_words(name)))


def names_element(name: str) -> bool:
    return bool(_ELEMENT.fullmatch(name))


def circumstance(name: str) -> str | None:
    """What `Latitude`, `Year` or `Live time` is, if the name is of that kind."""
    words = _words(name)
    return next((what for what, form in _CIRCUMSTANCES.items() if form.fullmatch(words)), None)


def is_spread(name: str) -> bool:
    return bool(_SPREAD.search(_spaced(name)))


def names_unit(name: str) -> bool:
    return "nit" in name.lower() and bool(re.fullmatch(r"(?:.+ )?units?(?: \d+)?", _words(name)))


def names_type(cell: str) -> bool:
    """`continuous`, `class`: a column's type or role, as some programs write under its name."""
    return bool(_TYPE.fullmatch(cell))


def names_date(name: str) -> bool:
    return bool(_DATE_NAME.fullmatch(_words(name)))


def unit_of(name: str) -> str:
    """The unit that ends a name such as `Length (cm)` or `Rb ppm`, or nothing."""
    last = re.search(r"[(\[]([^()\[\]]+)[)\]]$|[ _]([^ _(\[]+)$", name[-40:])
    return last[1] or (last[2] if UNIT.fullmatch(last[2]) else "") if last else ""


def uncertainties(names: Sequence[str]) -> dict[str, str]:
    """The columns that hold an uncertainty, each with the column that it belongs to, if any."""
    spaced = list(map(_spaced, names))
    marked = [bool(_SPREAD.search(name)) for name in spaced]
    if not any(marked):
        return {}
    stems = [_words(_UNITS.sub(" ", _SPREAD.sub(" ", name))) for name in spaced]
    owners = {stem: name for stem, name, mark in zip(stems, names, marked, strict=True) if not mark}
    bare = [i for i, stem in enumerate(stems) if marked[i] and re.fullmatch(r"\d*|value", stem)]
    found = {
        name: owners[stem]
        for name, stem, mark in zip(names, stems, marked, strict=True)
        if mark and stem and stem in owners
    }
    repeats = Counter(spaced[i].rstrip("0123456789 ") for i in bare)
    for i in bare:
        # One column called "error" or "sigma" may be a measurement in its own right.
        if stems[i] == "value" and found:
            found[names[i]] = ""
        elif i and (repeats[spaced[i].rstrip("0123456789 ")] > 1 or re.search("[+±]", names[i])):
            found[names[i]] = names[i - 1]
    return found
