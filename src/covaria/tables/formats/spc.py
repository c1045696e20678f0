"""Galactic SPC spectra, by the specification in Thermo Galactic's SPC.H."""

import struct
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from covaria.core.errors import InputError
from covaria.core.types import Floats

_SHORT_VALUES, _MULTIFILE, _LABELLED, _OWN_AXES, _LISTED_AXIS = 0x01, 0x04, 0x20, 0x40, 0x80
_FLOATS = -128  # In place of an exponent.
_HEADER = struct.Struct("<BcxbIddIBB188x30s264x")
_SUBHEADER = struct.Struct("<xb14xI12x")
_AXIS_UNITS = {1: "1/cm", 2: "µm", 3: "nm", 13: "1/cm"}
_VALUE_UNITS = {2: "absorbance", 3: "Kubelka-Munk", 4: "counts", 10: "log(1/R)"}
_VALUE_UNITS |= {128: "transmittance", 129: "reflectance"}

_even_axis = lru_cache(np.linspace)  # The files of one instrument share theirs.


def read_spc(content: bytes, where: str) -> Iterator[tuple[Floats, Floats, str]]:
    """The axis, values and units of each subfile."""
    if content[1:2] != b"K":
        kind = "the old format" if content[1:2] == b"M" else "big-endian order"
        raise InputError(f"{where} is SPC in {kind}, which is not read. Export it as JCAMP-DX.")
    flags, _, exponent, count, first, last, subfiles, x, y, labels = _HEADER.unpack_from(content)
    units = [_AXIS_UNITS.get(x, ""), _VALUE_UNITS.get(y, "")]
    if flags & _LABELLED:
        named = [*labels.decode("latin-1").split("\0"), ""]
        units = [label or unit for label, unit in zip(named, units, strict=False)]
    offset, taken = _HEADER.size, 0

    def take(dtype: str, count: int) -> Floats:
        nonlocal offset, taken
        array = np.frombuffer(content, dtype, count, offset)
        offset, taken = offset + array.nbytes, taken + array.nbytes
        if taken > len(content):
            raise ValueError("its subfiles overlap")
        return array.astype(float)

    # Where each subfile has its own axis, the count is the offset of their directory, if any.
    directory = count if flags & _OWN_AXES else 0
    listed = take("<f4", count) if flags & _LISTED_AXIS and not flags & _OWN_AXES else None
    for index in range(subfiles if flags & _MULTIFILE else 1):
        if directory:
            [offset] = struct.unpack_from("<I", content, directory + 12 * index)
        own_exponent, own_count = _SUBHEADER.unpack_from(content, offset)
        offset += _SUBHEADER.size
        if flags & _OWN_AXES:
            count, listed = own_count, take("<f4", own_count)
        # A subfile's exponent counts only in a multifile.
        power = own_exponent if flags & _MULTIFILE and exponent != _FLOATS else exponent
        bits = 16 if flags & _SHORT_VALUES else 32
        if power == _FLOATS:
            values = take("<f4", count)
        else:
            values = take(f"<i{bits // 8}", count) * 2.0 ** (power - bits)
        yield _even_axis(first, last, count) if listed is None else listed, values, ",".join(units)
