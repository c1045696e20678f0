"""Records to a JSON tree with tensors beside it, and back."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.core.errors import InputError
from covaria.core.records import SCHEMAS, import_records
from covaria.store.sharing import DERIVED, derived_of


class Encoder:
    def __init__(self) -> None:
        self.tensors: dict[str, NDArray[Any]] = {}
        self._schemas = {schema.kind: schema for schema in SCHEMAS.values()}
        self._stored: dict[int, tuple[NDArray[Any], dict[str, Any]]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if schema := self._schemas.get(type(value)):
            derived = {name: self.encode(part) for name, part in derived_of(value).items()}
            value = value.to_save() if hasattr(value, "to_save") else value
            parts = {
                key: self.encode(getattr(value, field)) for key, field in schema.attributes.items()
            }
            return {"record": schema.name, "fields": parts} | (
                {"derived": derived} if derived else {}
            )
        if isinstance(value, Mapping):
            return {"pairs": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, tuple | list | range):
            return {"list" if isinstance(value, list) else "tuple": [*map(self.encode, value)]}
        if hasattr(value, "__array__"):
            return self._array(np.asarray(value))
        raise InputError(
            f"A model file cannot hold a {type(value).__name__}. Use text or numbers as labels."
        )

    def _array(self, array: NDArray[Any]) -> dict[str, Any]:
        if array.dtype.kind in "OT":
            return {"objects": [*map(self.encode, array.tolist())]}
        if id(array) not in self._stored:
            # The order in memory is kept, since the last digit of a product can depend on it.
            order = np.argsort([-abs(stride) for stride in array.strides], kind="stable")
            kind = array.dtype.newbyteorder("<")  # Safetensors holds no other order.
            tensor = np.ascontiguousarray(array.transpose(order), kind)
            name = str(len(self.tensors))
            entry: dict[str, Any] = {"tensor": name, "axes": order.argsort().tolist()}
            if array.dtype.kind not in "fiub":
                tensor, entry["view"] = tensor.view(np.uint8), kind.str
            self.tensors[name], self._stored[id(array)] = tensor, (array, entry)
        return self._stored[id(array)][1]


def build(name: str, fields: dict[str, Any]) -> Any:
    if name not in SCHEMAS:
        import_records("covaria.core", "covaria.steps", "covaria.models", "covaria.tables.columns")
    schema = SCHEMAS[name]
    return schema.kind(**{schema.attributes[key]: value for key, value in fields.items()})


def decoded(
    tree: Any, tensors: Mapping[str, NDArray[Any]], build: Callable[[str, dict[str, Any]], Any]
) -> Any:
    arrays: dict[str, NDArray[Any]] = {}  # Arrays that were shared stay shared.

    def decode(node: Any) -> Any:
        match node:
            case {"record": name, "fields": parts}:
                built = build(name, {key: decode(part) for key, part in parts.items()})
                for key in node.get("derived", {}).keys() & DERIVED:
                    vars(built)[key] = decode(node["derived"][key])
                return built
            case {"tensor": name, "axes": axes}:
                tensor = tensors[name].view(node.get("view", tensors[name].dtype))
                return arrays.setdefault(name, tensor.transpose(axes))
            case {"objects": items}:
                return np.fromiter(map(decode, items), object, len(items))
            case {"pairs": pairs}:
                return {decode(key): decode(item) for key, item in pairs}
            case {"tuple": items}:
                return tuple(map(decode, items))
            case {"list": items}:
                return list(map(decode, items))
            case dict() | list():
                raise ValueError("unknown node")
        return node

    return decode(tree)
