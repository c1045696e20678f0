"""The schema of model files: which records they hold, under which names and keys."""

import pkgutil
from collections.abc import Callable
from dataclasses import fields
from importlib import import_module
from typing import NamedTuple, TypeVar

Kind = TypeVar("Kind", bound=type)


class Schema(NamedTuple):
    name: str
    kind: type
    attributes: dict[str, str]  # for each key in the file


# Nothing but these is ever built from a file.
SCHEMAS: dict[str, Schema] = {}


def record(name: str, keys: str) -> Callable[[Kind], Kind]:
    """Let a dataclass be saved as `name`, with its fields under the space-separated `keys`.

    Names and keys are the file format, and classes and fields are not: where a field is called
    otherwise than its key, write `key:field`. A key that a file lacks takes the field's default.
    If the class has a method `to_save`, what that returns is saved in its place.
    """

    def register(kind: Kind) -> Kind:
        attributes = {key.split(":")[0]: key.split(":")[-1] for key in keys.split()}
        if name in SCHEMAS or {*attributes.values()} != {field.name for field in fields(kind)}:
            raise TypeError(f"The record {name!r} needs its own name, and a key for each field.")
        SCHEMAS[name] = Schema(name, kind, attributes)
        return kind

    return register


def import_records(*packages: str) -> None:
    """Import every module of these packages, so that their records are known."""
    for package in packages:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
