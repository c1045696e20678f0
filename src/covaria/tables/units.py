"""The units that a header states, and the factors between them."""

import re
import unicodedata

_MEASURES = {
    "share": {
        "% wt% wt.% %wt mass% m% %m/m %w/w pct percent g/100g": 1e-2,
        "mg/g g/kg": 1e-3,
        "ppm mg/kg ug/g g/t": 1e-6,
        "ppb ug/kg ng/g": 1e-9,
    },
    "concentration": {"g/l mg/ml": 1.0, "mg/dl": 1e-2, "mg/l ug/ml": 1e-3, "ug/l ng/ml": 1e-6},
    "length": {"km": 1e3, "m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "in": 0.0254},
    "mass": {"kg": 1e3, "g": 1.0, "mg": 1e-3, "ug": 1e-6},
    # These units are recognised, but convert to no other.
    **{unit: {unit: 1.0} for unit in ("cps", "kcps", "counts", "at%", "mol%", "mmol/l", "‰")},
}
_SIZES = {
    spelling: (measure, size)
    for measure, sizes in _MEASURES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}
_ENDING = re.compile(r"(.+?) ?[(\[]([^()\[\]]+)[)\]]|(.+?),?[ _.]((?:wt\.? ?)?[^ _(\[]+)|(\w+)(%)")


def _plain(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit).replace("\u03bc", "u").replace(" ", "").strip("()[]")
    # A capital M is molar or an X-ray line, not a metre.
    return text if len(text) < 3 and text.endswith(("M", "G")) else text.lower()


def is_known(unit: str) -> bool:
    return _plain(unit) in _SIZES


def split_name(name: str) -> tuple[str, str]:
    """`Rb (ppm)` as `Rb` and `ppm`. A name that ends in no known unit stays whole."""
    if len(name) > 99 or name[-1:].isdigit() or not (found := _ENDING.fullmatch(name)):
        return name, ""
    stem, unit = filter(None, found.groups())
    return (stem, unit) if is_known(unit) and unit != "in" else (name, "")


def factor(stated: str, wanted: str) -> float | None:
    """The factor that converts from the stated unit to the wanted one, if known."""
    if _plain(stated) == _plain(wanted):
        return 1.0
    one, other = _SIZES.get(_plain(stated)), _SIZES.get(_plain(wanted))
    return float(f"{one[1] / other[1]:.12g}") if one and other and one[0] == other[0] else None
