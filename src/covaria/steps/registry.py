"""Steps by the names that users give them."""

from collections.abc import Sequence
from typing import TypeAlias

from covaria.core.errors import InputError, listing
from covaria.core.records import SCHEMAS, import_records
from covaria.steps.step import Projection, Step

# Comma-separated names, or a sequence of names and steps.
Steps: TypeAlias = str | Sequence[str | Step | Projection] | None


def steps_of(given: Steps) -> tuple[Step | Projection, ...]:
    items = given.split(",") if isinstance(given, str) else given or ()
    steps = []
    for item in items:
        if isinstance(item, Step | Projection):
            steps.append(item)
        elif (name := str(item).strip().lower()) != "none":
            steps.append(_named(name))
    return tuple(steps)


def _named(name: str) -> Step:
    import_records("covaria.steps")
    kinds = (schema.kind for schema in SCHEMAS.values())
    named = {kind.name: kind for kind in kinds if issubclass(kind, Step) and kind.name}
    named["auto"] = named["scale"]
    if name not in named:
        known = listing(["none", *sorted(named)], 20)
        raise InputError(f"There is no transform {name!r}. There are {known}.")
    return named[name]()
