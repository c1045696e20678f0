"""Models in safetensors files, as docs/model-format.md describes them."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from covaria.core.errors import InputError
from covaria.store.old_formats import build_from_format_1, build_from_format_2, build_from_format_3
from covaria.store.saved import Saved
from covaria.store.sharing import shareable
from covaria.store.tree import Encoder, build, decoded
from covaria.tables.output import whole_file

FORMAT, VERSION = "covaria", 4
BUILDERS = {1: build_from_format_1, 2: build_from_format_2, 3: build_from_format_3, VERSION: build}
PathLike = str | os.PathLike[str]


def write_model(saved: Saved, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    encoder = Encoder()
    tree = json.dumps(encoder.encode(shareable(saved)), separators=(",", ":"))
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
        if _digest(metadata["model"], tensors) != metadata["sha256"]:
            raise damaged
        saved = decoded(json.loads(metadata["model"]), tensors, BUILDERS[int(metadata["version"])])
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
