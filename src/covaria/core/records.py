"""The schema of model files: which records they hold, under which names and keys."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from importlib import import_module
from typing import NamedTuple, TypeVar, dataclass_transform

Kind = TypeVar("Kind", bound=type)


class Schema(NamedTuple):
    name: str
    kind: type
    attributes: dict[str, str]  # for each key in the file


# Nothing but these is ever built from a file.
SCHEMAS: dict[str, Schema] = {}


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def record(name: str, keys: str, *, eq: bool = False) -> Callable[[Kind], Kind]:
    """Make a frozen dataclass that is saved as `name`, with its fields under the `keys`.

    The name and the space-separated keys are the file format; class and field names are not. Where
    a field's name differs from its key, write `key:field`. A key that a file lacks takes the
    field's default. If the class has a method `to_save`, its result is saved instead. Settings
    compare by value with `eq`; records of arrays compare by identity.
    """

    def register(kind: Kind) -> Kind:
        if "__dataclass_fields__" not in vars(kind):  # One may bring its own options.
            dataclass(kind, frozen=True, eq=eq)
        attributes = {key.split(":")[0]: key.split(":")[-1] for key in keys.split()}
        if name in SCHEMAS or {*attributes.values()} != {each.name for each in fields(kind)}:
            raise TypeError(f"The record {name!r} needs its own name, and a key for each field.")
        SCHEMAS[name] = Schema(name, kind, attributes)
        return kind

    return register


def import_records(*packages: str) -> None:
    """Import every module of these packages, so that their records are known."""
    for package in packages:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
