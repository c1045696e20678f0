"""Files of format 2 as the records of today's format."""

from typing import Any

from covaria.store.format_3 import build_from_format_3

# What no answer depends on. The boundary's settings are those of the model that holds it.
DROPPED_KEYS = {"auto model": "strays", "boundary": "method", "cleaner": "screen"}


def build_from_format_2(name: str, fields: dict[str, Any]) -> Any:
    if name == "boundary method":
        return None
    fields.pop(DROPPED_KEYS.get(name, ""), None)
    return build_from_format_3(name, fields)
