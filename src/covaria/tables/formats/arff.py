"""Weka's ARFF, which declares its columns and then lists its rows, in full or sparse."""

import re

import numpy as np
import polars as pl

from covaria.core.errors import InputError
from covaria.tables import limits
from covaria.tables.chunk import Chunk, HeldPart, no_rows
from covaria.tables.formats.text_stream import TextStream
from covaria.tables.header import Header
from covaria.tables.ledger import FOUND, Ledger

_MOST_BYTES = 256 * limits.MEGABYTE
# As in Weka, any run of commas and white space separates values, and % starts a comment.
_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|[%'"].*|[^\s,{{}}%]+|[{{}}]""")
_NUMERIC = ("numeric", "real", "integer")


def open_arff(stream: TextStream) -> HeldPart:
    where, lines = stream.where, stream.whole(_MOST_BYTES).removesuffix("\n").split("\n")
    names, zeros, numeric, is_data, is_weighted = list[str](), list[str](), [], False, False
    rows: dict[int, list[str | None]] = {}
    for number, line in enumerate(lines, 1):
        if not (tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]):
            continue
        try:
            if is_data:
                if tokens[-1] == "}" and tokens[1:][-3:-2] == ["{"]:
                    tokens, is_weighted = tokens[:-3], True
                rows[number] = _row(tokens, zeros)
            elif tokens[0].lower() == "@attribute":
                if tokens[2].lower() in _NUMERIC:
                    numeric.append(len(names))
                names.append(_text(tokens[1]) or "")
                # The value of a cell that a sparse row omits: the first class, or 0.
                zeros.append(tokens[3] if tokens[2] == "{" else "0")
            elif not (is_data := tokens[0].lower() == "@data") and tokens[0].lower() != "@relation":
                raise ValueError
        except (ValueError, LookupError):
            raise InputError(f"{where}, line {number} is not valid ARFF. Correct it.") from None
        limits.check_held(len(rows) * len(names), where)
    if not rows or not names:
        raise no_rows(where, named=bool(names))
    header = Header.of(names, numeric)
    text = [name for name in header.names if name not in header.numeric]
    frame = pl.DataFrame([*rows.values()], dict.fromkeys(header.names, pl.String), orient="row")
    others = sorted({*range(1, len(lines) + 1)} - {*rows})
    ledger = Ledger.of(where, "line", FOUND, len(lines)) + stream.ledger
    ledger += Ledger.listing(where, "line", "the header, empty, or a comment", others)
    chunk = Chunk(frame, np.array([*rows], np.int64), where, ledger=ledger)
    if is_weighted:
        chunk = chunk.remarking(f"{where}: the weights of its rows are not used.")
    return HeldPart.of(header.setting_aside(text, "declared as non-numeric"), chunk)


def _row(tokens: list[str], zeros: list[str]) -> list[str | None]:
    if (tokens[0], tokens[-1]) == ("{", "}"):
        given = dict(zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True))
        tokens = [given.pop(at, zero) for at, zero in enumerate(zeros)] + [*given.values()]
    if len(tokens) != len(zeros):
        raise ValueError
    return list(map(_text, tokens))


def _text(token: str) -> str | None:
    if token[0] in "'\"":
        if token[1:][-1:] != token[0]:
            raise ValueError
        return re.sub(r"\\[ntr]|\\(.)", lambda escape: escape[1] or " ", token[1:-1])
    return None if token == "?" else token
