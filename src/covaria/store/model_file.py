"""Models in safetensors files: arrays as tensors, and the records that hold them as JSON.

docs/model-format.md describes the format. Records are stored by class and field name, so renaming
either needs a new `VERSION` and a migration.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from covaria.core.arrays.rows import Rows
from covaria.core.covariance.law import HeldOut, Tail
from covaria.core.covariance.metric import Metric
from covaria.core.covariance.space import Frame
from covaria.core.errors import InputError
from covaria.core.moments.moments import Moments
from covaria.core.moments.span import RowSpan
from covaria.core.scoring.kernel import Linear
from covaria.core.types import Labels
from covaria.models.classifier import Classifier, Recipe
from covaria.models.gaussian import Gaussian
from covaria.models.pca.components import PCARecipe, PrincipalComponents
from covaria.models.registry import METHODS
from covaria.tables.columns.plan import Preparation
from covaria.tables.output import whole_file

FORMAT, VERSION = "covaria", 1
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Saved:
    """`model` is None for bare moments, and for a stream that cannot be solved yet."""

    recipe: Recipe | PCARecipe | None
    moments: Moments
    model: Classifier | PrincipalComponents | None
    preparation: Preparation | None = None
    classes: Labels | None = None  # announced to `partial_fit`, whether seen yet or not


def _family(base: type) -> Iterator[type]:
    children: list[type] = base.__subclasses__()
    for child in children:
        if child.__module__.startswith("covaria."):
            yield child
            yield from _family(child)


# Nothing but these is ever built from a file.
RECORDS: dict[str, type] = {
    record.__name__: record
    for record in (
        *(Saved, Preparation, Moments, Rows, RowSpan, Frame, Metric, HeldOut, Tail, Linear),
        *(PCARecipe, PrincipalComponents, *(method.recipe for method in METHODS.values())),
        *_family(Recipe),
        *_family(Classifier),
    )
}


def write_model(saved: Saved, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    encoder = _Encoder()
    tree = json.dumps(encoder.encode(saved), separators=(",", ":"))
    digest = _digest(tree, encoder.tensors)
    metadata = {"format": FORMAT, "version": str(VERSION), "model": tree, "sha256": digest}
    with whole_file(path, inputs) as draft:
        try:
            save_file(encoder.tensors, draft, metadata)
        except SafetensorError as error:
            raise OSError(str(error)) from error


def read_model(path: PathLike) -> Saved:
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}.")
    damaged = InputError(f"{path} is cut short or damaged, or is no Covaria model. Save it again.")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise InputError(f"{path} is a safetensors file, but not a Covaria model.")
            if int(metadata["version"]) > VERSION:
                raise InputError(
                    f"{path} has format version {metadata['version']}, and this Covaria reads up "
                    f"to {VERSION}. Upgrade to a newer Covaria."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (
            int(metadata["version"]) < 1
            or _digest(metadata["model"], tensors) != metadata["sha256"]
        ):
            raise damaged
        saved = _decode(json.loads(metadata["model"]), tensors)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    except (
        SafetensorError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RecursionError,
    ) as error:
        raise damaged from error
    if not isinstance(saved, Saved):
        raise damaged
    return saved


def _digest(tree: str, tensors: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(tree.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


class _Encoder:
    def __init__(self) -> None:
        self.tensors: dict[str, NDArray[Any]] = {}
        self._stored: dict[int, tuple[NDArray[Any], dict[str, Any]]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Gaussian):
            value = replace(value, saved_tail=value.tail)
        if is_dataclass(value) and RECORDS.get(type(value).__name__) is type(value):
            parts = {field.name: self.encode(getattr(value, field.name)) for field in fields(value)}
            return {"record": type(value).__name__, "fields": parts}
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
            tensor, name = np.ascontiguousarray(array.transpose(order)), str(len(self.tensors))
            entry: dict[str, Any] = {"tensor": name, "axes": order.argsort().tolist()}
            if array.dtype.kind not in "fiub":
                tensor, entry["view"] = tensor.view(np.uint8), array.dtype.str
            self.tensors[name], self._stored[id(array)] = tensor, (array, entry)
        return self._stored[id(array)][1]


def _decode(tree: Any, tensors: Mapping[str, NDArray[Any]]) -> Any:
    arrays: dict[str, NDArray[Any]] = {}  # What records shared when saved, they share again.

    def decode(node: Any) -> Any:
        match node:
            case {"record": name, "fields": parts}:
                return RECORDS[name](**{key: decode(part) for key, part in parts.items()})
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
