"""The largest input that the reader takes. docs/input.md lists the same figures."""

from covaria.core.errors import InputError

MEGABYTE = 2**20

COLUMNS = 250_000
CLASSES = 100_000
LINE_BYTES = 16 * MEGABYTE
# A workbook or a transposed table cannot be streamed.
HELD_CELLS = 30_000_000
WIDE_CELLS = 100_000_000
HEAD_ROWS = 1000  # The header must be within this many lines.
WORKBOOK_BYTES = 1024 * MEGABYTE
# A gzip file may unpack to the larger of these. Real tables compress about threefold.
GZIP_BYTES = 128 * MEGABYTE
GZIP_RATIO = 200


def check(count: int, limit: int, things: str, where: str, advice: str) -> None:
    """Raise InputError if the count exceeds its limit."""
    if count > limit:
        raise InputError(f"{where} has more than {limit:,} {things}, the limit. {advice}")


def check_columns(count: int, where: str) -> None:
    check(count, COLUMNS, "columns", where, "Store the samples in rows, or keep fewer columns.")


def check_held(cell_count: int, where: str) -> None:
    advice = "Save it as CSV or Parquet with a sample in each row, which has no such limit."
    check(cell_count, HELD_CELLS, "cells", where, advice)
