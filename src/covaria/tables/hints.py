"""What a column's name suggests. A column is left out only if its values agree."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from covaria.tables import limits

_TAG = r"(?:id|no|nr|num|numbe?r?|nummer|code|name|label|key|index|#)"
_SAMPLES = "sample|specimen|subject|patient|individual|object|artefact|artifact|sherd|proben?"
_SAMPLES += "|muestra|amostra|campione|[eé]chantillon"
_RECORDS = "row|record|reading|obs|observation|serial|analysis|scan|spectrum|measurement|test|case"
_GROUPS = "class|label|target|group|cluster|category|species|site|batch|run|replicate|rep|fold"
_GROUPS += "|plate|tray|session"
_FRAME = "gps|gnss|pos|position|coord|coordinate|location|stage|map|utm"
_PLACE = rf"(?:(?:{_FRAME}|decimal|site|sample|source|wgs ?84|dd) ?)?"
_DEGREES = r"(?: (?:deg|degrees?|dd|decimal|dec|wgs ?84|[nesw]))*"
_LENGTH = rf"(?: ?(?:{_FRAME})| (?:i|[kcmuµ]?m|ft|px|pixels?|a ?s ?l|masl))*"
# Each pattern must match all the words of a name. The first match wins.
_HINTS = {
    "sample": rf"(?:{_SAMPLES}) ?{_TAG}?|(?:an|uu|u)?id|identifier|name"
    rf"|(?:lab|cat|catalog(?:ue)?|inv|inventory|accession|find) ?{_TAG}",
    "tag": rf"(?:{_RECORDS}|{_GROUPS}|source|type) ?{_TAG}s?|{_GROUPS}|row|obs|rownames|idx|#"
    rf"|.+ id|id [a-z ]+|unnamed 0|index level 0|(?:.+ )?serial(?: ?{_TAG})?"
    rf"|(?:instrument|device|analy[sz]er)(?: sn| s n| ?{_TAG})?"
    rf"|(?:.+ )?(?:{_SAMPLES}|museum|catalog(?:ue)?|field|lot|bag|voucher) {_TAG}",
    "date": r"(?:.+ )?(?:date|fecha|timestamp|datetime)(?: .+)?|(?:mess)?datum",
    "year": r"(?:.+ )?year(?: .+)?|yr|jahr|a[nñ]o|année|vintage",
    "setting": r"(?:(?:live|real|dwell|count(?:ing)?|acq(?:uisition)?|exposure|integration|elapsed"
    r"|meas(?:urement|uring)?|analysis|scan|test|shap(?:e|ing)) ?time|(?:.+ )?duration|messzeit"
    r"|messdauer|res|e ?scale|tube (?:voltage|current))(?: .{1,7})?",
    "latitude": rf"{_PLACE}(?:lat|latitude?){_DEGREES}",
    "longitude": rf"{_PLACE}(?:lon|long|lng|longitude?){_DEGREES}",
    "x": rf"{_PLACE}(?:x|easting|east){_LENGTH}|(?:utm|gps) ?e",
    "y": rf"{_PLACE}(?:y|northing|north){_LENGTH}|(?:utm|gps) ?n",
    "z": rf"{_PLACE}z{_LENGTH}",
    "height": rf"{_PLACE}(?:elev|elevation|altitude){_LENGTH}",
    "axis": r"(?:wave ?(?:length|number)s?|(?:raman )?shift|m z|2 ?theta|cm 1|nm)(?: .+)?",
    "variable": r"(?:element|analyte|oxide|isotope|parameter|variable|feature)s?",
    "quantity": r"(?:.+ )?(?:age|depth|dose|height|length|width|size|mass|weight|temp(?:erature)?"
    r"|dist(?:ance)?|freq(?:uency)?|pressure|speed|angle|volume|score|conc(?:entration)?"
    r"|[cmnk]m|[mk]g|pp[mb])(?: .+)?",
    "count": rf"(?:.+ )?{_TAG}|{_RECORDS}|[ijkn]|seq|sequence|order|item|point",
}
NUMBERING = ("sample", "tag", "count")  # Columns with these hints may be row numbers.
_HINT = re.compile("|".join(f"(?P<{hint}>{pattern})" for hint, pattern in _HINTS.items()))
_SURVEYED = re.compile(rf"(?i){_FRAME}|east|north")
_WORD = re.compile(r"[^\W_]+|#")
_JOINT = re.compile(r"[_.]|(?<=[a-z]{2}|[A-Z][a-z])(?=[A-Z]\w)")
_ELEMENT = re.compile(
    r"\d{0,3}(A[glsu]|B[aeir]|C[adelorsu]|Dy|E[ru]|Fe|G[ade]|H[fgo]|L[aiu]|M[gno]|N[abdi]|P[bdrt]"
    r"|Rb|S[bceimnr]|T[abhilm]|Yb|Z[nr]|[KPSUVWY])(?:\d?O\d?[Tt*]?|\d{2,3})?(?:[ _(].*)?"
)
_SPREAD = re.compile(
    r"\+/?-|±|(?:\b[123]|\b[123] (?=si|\u03c3)|(?<![^\W\d_]))"
    r"(?:err(?:or)?|unc(?:ert(?:ainty)?)?|sigma|\u03c3|r?sd"
    r"|std? ?(?:dev|err(?:or)?)|std|sem|(?-i:se|SE)|fehler)(?: ?[123] ?s?)?(?![^\W_])|\b[123]s\b",
    re.IGNORECASE,
)
_UNITS = re.compile(r"\(.*?\)|\[.*?\]|\b(?:conc|concentration|pp[mb]|wt|pct)\b", re.IGNORECASE)
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%‰°/].*|-+|pp[mbt]|[kcmnuµ\u03bc]?(?:m|g|s|l|v|a|hz|pa|mol)[23²³]?"
    r"|cps|counts?|deg(?:rees)?|min|h|units?|a\.?u\.?",
    re.IGNORECASE,
)
# A column's type or role, as some programs write it under its name.
TYPE = re.compile(
    r"[cd]|continuous|discrete|string|class|meta|ignore|numeric|nominal|real|double|text"
    r"|(?:float|int)\d*|integer|<(?:dbl|chr|int|fct)>"
)


def _spaced(name: str) -> str:
    return _JOINT.sub(" ", name[:200])


def _words(name: str) -> str:
    return " ".join(_WORD.findall(_spaced(name).lower()))


@lru_cache(limits.COLUMNS)
def hint(name: str) -> str:
    """The key of `_HINTS` that fits the name, or nothing. `400` is a quantity."""
    if name[:1].isdigit():
        return "quantity"
    found = _HINT.fullmatch(_words(name))
    return (found and found.lastgroup) or ""


def names_tag(name: str) -> bool:
    """Whether the name is that of an id or a code, as `Sample`, `Group code` or `row.names` is."""
    return hint(name) in ("sample", "tag")


def names_place(name: str) -> bool:
    """Whether the name is that of a coordinate, as `Easting` or `Stage X` is, but not `x`."""
    return hint(name) in ("x", "y") and bool(_SURVEYED.search(name))


def names_unit(name: str) -> bool:
    return "nit" in name.lower() and bool(re.fullmatch(r"(?:.+ )?units?(?: \d+)?", _words(name)))


def element_of(name: str) -> str | None:
    """The element's symbol in a name such as `Rb`, `Fe2O3 (%)` or `88Sr`."""
    found = _ELEMENT.fullmatch(name)
    return found and found[1]


def is_spread(name: str) -> bool:
    return not name[:1].isdigit() and bool(_SPREAD.search(_spaced(name)))


def unit_of(name: str) -> str:
    """The unit that ends a name such as `Length (cm)` or `Rb ppm`, or nothing."""
    last = re.search(r"[(\[]([^()\[\]]+)[)\]]$|[ _]([^ _(\[]+)$", name[-40:])
    return last[1] or (last[2] if UNIT.fullmatch(last[2]) else "") if last else ""


def uncertainties(names: Sequence[str]) -> dict[str, str]:
    """The columns that hold an uncertainty, each with the column that it belongs to, if any."""
    # One search of all the names is a quick exit for wide tables.
    if not re.search(r"[+±\u03c3]|err|unc|sig|s[dte]|[123]s|fehl", " ".join(names).lower()):
        return {}
    spaced = list(map(_spaced, names))
    marked = {at for at, name in enumerate(spaced) if _SPREAD.search(name)}
    stems = [_words(_UNITS.sub(" ", _SPREAD.sub(" ", name))) for name in spaced] if marked else []
    owners = {stem: names[at] for at, stem in enumerate(stems) if stem and at not in marked}
    found = {names[at]: owners[stems[at]] for at in sorted(marked) if stems[at] in owners}
    bare = [at for at in sorted(marked) if re.fullmatch(r"\d*|value", stems[at])]
    repeats = Counter(spaced[at].rstrip("0123456789 ") for at in bare)
    for at in bare:
        # One column called "error" or "sigma" may be a measurement in its own right.
        is_repeated = repeats[spaced[at].rstrip("0123456789 ")] > 1
        if stems[at] == "value" and found:
            found[names[at]] = ""
        elif at and (is_repeated or re.search("[+±]", names[at])):
            found[names[at]] = names[at - 1]
    return found
