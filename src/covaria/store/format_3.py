"""Files of format 3 as the records of today's format."""

from typing import Any

from covaria.store.tree import build


def build_from_format_3(name: str, fields: dict[str, Any]) -> Any:
    """A vote held the parts of a discriminant, and perhaps a curve that it guided."""
    if name == "description":
        del fields["is_spectrum"]  # The model's metric holds its effect.
    if name == "vote":
        parts = {key: fields.pop(key) for key in ("gaussian", "odds", "offsets")}
        discriminant, curve = build("discriminant", parts), fields.pop("curve")
        fields |= {"boundary": curve or discriminant, "guide": curve and discriminant}
    return build(name, fields)
