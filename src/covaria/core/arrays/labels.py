"""Encode labels of any type as sorted classes and a small integer code for each row."""

from typing import Any

import numpy as np

from covaria.core.arrays.blocks import namespace, on_device_of, on_host, to_host
from covaria.core.arrays.inputs import library_of
from covaria.core.arrays.threads import in_parallel, spans
from covaria.core.errors import InputError
from covaria.core.types import Array, Flags, Integers, Labels

BLOCK, SAMPLE, FEW_LABELS = 2**17, 4096, 1000


def code_type(class_count: int) -> np.dtype[Any]:
    """The narrowest type for the codes; NumPy sorts up to 16 bits in linear time."""
    return np.dtype(np.uint8 if class_count < 2**8 else np.int16 if class_count < 2**15 else int)


def encode(labels: Any, count: int) -> tuple[Labels, Integers]:
    """Sorted `classes` and `codes`, such that `classes[codes]` are the labels."""
    if library_of(labels) == "pyarrow":
        import polars as pl

        labels = pl.from_arrow(labels, rechunk=False)
    shape = tuple(labels.shape if hasattr(labels, "shape") else np.asarray(labels).shape)
    if shape not in ((count,), (count, 1)):
        raise InputError(f"Give one label for each of the {count} rows; y has the shape {shape}.")
    library = library_of(labels) if len(shape) == 1 else ""
    if library == "polars" and not labels.dtype.is_numeric() and labels.dtype.to_python() is str:
        return _of_polars_text(labels)
    if library == "pandas" and labels.dtype.kind in "OU":
        return _of_pandas(labels)
    values = to_host(labels).reshape(count)
    if values.dtype.kind in "fmM":
        _refuse_missing(~np.isfinite(values))
    if values.dtype.kind in "iu":
        return _of_integers(values)
    if values.dtype.kind == "O":
        return _of_objects(values)
    if values.dtype.kind == "U" and isinstance(labels, list) and "nan" in values:
        _refuse_missing(np.array([label != label for label in labels]))
    return _by_search(values)


def _refuse_missing(missing: Flags) -> None:
    if missing.any():
        raise InputError(
            f"Row {missing.argmax()} has no label (it is None, NaN or infinity). "
            "Leave unlabelled rows out of the fit."
        )


def _of_polars_text(labels: Any) -> tuple[Labels, Integers]:
    import polars as pl

    if len(labels) < FEW_LABELS:  # Each call to Polars has a fixed cost.
        return _of_objects(labels.to_numpy())
    if labels.null_count():
        _refuse_missing(labels.is_null().to_numpy())
    # Polars sorts on its threads, which deadlocks in a forked child.
    classes = sorted(labels.unique().to_list())
    codes = labels.cast(pl.String).cast(pl.Enum(classes)).to_physical().to_numpy()
    return np.array(classes, object), codes.astype(code_type(len(classes)), copy=False)


def _of_pandas(labels: Any) -> tuple[Labels, Integers]:
    positions, found = labels.factorize()
    _refuse_missing(positions < 0)
    classes, codes = encode(np.asarray(found), len(found))
    return classes, codes.take(positions)


def _of_integers(values: Labels) -> tuple[Labels, Integers]:
    # One pass gives a bound on the labels, which is negative if any of them is.
    bound = int(np.bitwise_or.reduce(values))
    if not 0 <= bound < 2**15:
        return _by_search(values)
    narrow: Integers = values.astype(np.uint8 if bound < 2**8 else np.int16)
    counts: Any = np.bincount(narrow[:SAMPLE], minlength=bound + 1)
    if len(narrow) > SAMPLE and not counts[narrow.min() : int(narrow.max()) + 1].all():
        counts = sum(
            np.bincount(narrow[span], minlength=bound + 1) for span in spans(len(narrow), BLOCK)
        )
    present = counts.nonzero()[0]
    first, kind = int(present[0]), code_type(len(present))
    if present[-1] - first >= len(present):
        narrow = ((counts > 0).cumsum() - 1).astype(kind)[narrow]
    elif first:
        narrow -= first
    return present.astype(values.dtype), narrow.astype(kind, copy=False)


def _of_objects(values: Labels) -> tuple[Labels, Integers]:
    labels = values.tolist()
    found = set(labels)
    absent = {label for label in found if label is None or str(label) == "<NA>" or label != label}
    if absent:
        _refuse_missing(np.array([label in absent for label in labels]))
    try:
        classes = sorted(found)
    except TypeError:
        raise InputError("The labels mix text and numbers. Make them all one type.") from None
    code_of = {label: code for code, label in enumerate(classes)}
    codes = np.fromiter(map(code_of.__getitem__, labels), code_type(len(classes)), len(labels))
    return np.fromiter(classes, object, len(classes)), codes


def _by_search(values: Labels) -> tuple[Labels, Integers]:
    """Look each label up among those of a sample, which is far quicker than sorting them all."""
    classes = np.unique(values[:: max(1, len(values) // SAMPLE)])

    def search(span: slice) -> Labels:
        positions = np.searchsorted(classes[:-1], values[span])
        codes[span] = positions
        return np.asarray(values[span][classes[positions] != values[span]])

    while True:
        codes = np.empty(len(values), code_type(len(classes)))
        missed = np.concatenate(in_parallel(search, spans(len(values), BLOCK)))
        if not len(missed):
            return classes, codes
        classes = np.union1d(classes, missed)


def labels_at(classes: Labels, codes: Array) -> Array:
    """`classes[codes]`: on the device of `codes`, or on the host if it cannot hold them exactly."""
    if not on_host(codes) and classes.dtype.kind in "fiub":
        placed = on_device_of(classes, codes)
        if np.array_equal(to_host(placed), classes):
            return namespace(codes).take(placed, codes, axis=0)
    return classes[to_host(codes)]


def positions_in(known: Labels | None, classes: Labels | None) -> Integers:
    """Each class's index in `known`, or -1. Unlabelled rows count as one class."""
    if known is None or classes is None:
        return np.zeros(1, np.intp)
    position_of = {label: at for at, label in enumerate(known.tolist())}
    return np.array([position_of.get(label, -1) for label in classes.tolist()], np.intp)


def places_of(some: Labels, classes: Labels) -> Integers:
    """Where each of these classes stands among all. Both are sorted."""
    return np.arange(len(some)) if len(some) == len(classes) else classes.searchsorted(some)


def union(first: Labels, second: Labels) -> Labels:
    """The sorted union of two sets of classes. Text and numbers cannot mix, or 1 would be "1"."""
    if isinstance(first[0], str | bytes) != isinstance(second[0], str | bytes):
        raise InputError(
            f"One set of labels is text and the other is not ({first[0]!r}, {second[0]!r}). "
            "Give them the same type."
        )
    return np.union1d(first, second)
