"""Atomic file writes, and result tables that are safe to open in a spreadsheet."""

import codecs
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from covaria.core.errors import InputError

if TYPE_CHECKING:
    import polars as pl

PathLike = str | os.PathLike[str]

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384
_CELL_CHARACTERS = 32_767
_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_BEYOND_ASCII = r"[^\x00-\x7f]"
_SIGNED_NUMBER = r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def _real(path: PathLike) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot be written or that is an input, under whatever name."""
    target = _real(path)
    try:
        if target.exists():
            # Standard input may be redirected from a file.
            files = map(_real, [*inputs, "/dev/stdin"])
            if target.is_file() and any(f.exists() and target.samefile(f) for f in files):
                raise InputError(f"{path} is an input and would be overwritten. Name another file.")
            if not target.is_file():
                raise InputError(f"{path} is a folder or a device. Name a file to write.")
        if not target.parent.is_dir():
            raise InputError(f"{path} cannot be written: its folder does not exist.")
        if not os.access(target.parent, os.W_OK):
            raise InputError(f"{path} cannot be written: permission denied.")
        if target.exists():
            # Windows refuses this while a spreadsheet program holds the file.
            target.open("rb+").close()
    except OSError as error:
        raise _unwritable(path, error) from error


def check_results(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """`check_output` for a table of results, whose extension must name a format."""
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"{path} must end in {', '.join(_WRITERS)} to say which format to write.")
    check_output(path, inputs)


def _unwritable(path: PathLike, error: OSError) -> InputError:
    said = f"{path} cannot be written: {error.strerror or error}. It was not changed."
    if isinstance(error, PermissionError):
        said += " If it is open in another program, close it there."
    return InputError(said)


@contextmanager
def whole_file(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no error."""
    check_output(path, inputs)
    target = _real(path)
    draft = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        draft.touch(exist_ok=False)
        mode = (target if target.exists() else draft).stat().st_mode
        draft.chmod(mode)
        yield draft
        # Some writers replace the draft with a private file of their own.
        draft.chmod(mode)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        draft.unlink(missing_ok=True)


def write_results(
    frames: Iterable["pl.DataFrame"], path: PathLike, inputs: Iterable[PathLike] = ()
) -> None:
    """Write frames of the same columns one after another, in the format of the extension."""
    import polars as pl

    inputs = list(inputs)
    check_results(path, inputs)
    with whole_file(path, inputs) as draft:
        rest = iter(frames)
        first = next(rest, pl.DataFrame())
        _WRITERS[Path(path).suffix.lower()](chain([first], rest), draft)


def _defused(text: "pl.Series") -> "pl.Series":
    """Prevent formula injection by an apostrophe before text that a spreadsheet would run."""
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text).alias(text.name)


def _write_text(frames: Iterable["pl.DataFrame"], path: Path) -> None:
    import polars as pl

    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    is_ascii = True
    with path.open("wb") as file:
        for index, frame in enumerate(frames):
            header = _defused(pl.Series(frame.columns, dtype=pl.String))
            if not index and frame.width:
                names = header.to_frame().transpose()
                names.write_csv(file, include_header=False, separator=separator)
            text = frame.select(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String))
            is_ascii &= not any(each.str.contains(_BEYOND_ASCII).any() for each in (header, *text))
            frame = frame.with_columns(map(_defused, text))
            frame.write_csv(file, include_header=False, separator=separator)
    if not is_ascii:
        # Excel needs a byte order mark to read UTF-8. Plain ASCII needs none.
        with whole_file(path) as marked, marked.open("wb") as target, path.open("rb") as source:
            target.write(codecs.BOM_UTF8)
            shutil.copyfileobj(source, target)


def _write_parquet(frames: Iterable["pl.DataFrame"], path: Path) -> None:
    import polars as pl

    # Polars cannot append to a file, but it can stream many into one.
    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        parts = []
        try:
            for index, frame in enumerate(frames):
                parts.append(Path(folder, f"{index}.parquet"))
                frame.write_parquet(parts[-1])
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(path)
        except pl.exceptions.ComputeError as error:
            raise OSError(str(error)) from error  # As Polars reports a full disk.


def _write_string(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    """Truncate text that is too long for a cell, at which XlsxWriter would skip the row's rest."""
    fitting = text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 1] + "\u2026"
    return sheet.write_string(row, column, fitting, *style)


def _write_workbook(frames: Iterable["pl.DataFrame"], path: Path) -> None:
    import polars as pl
    import xlsxwriter

    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": folder}
        book = xlsxwriter.Workbook(path, options | {"use_zip64": True})
        sheet, row = book.add_worksheet("Results"), 1
        # By default, XlsxWriter turns some text into formulas and links.
        sheet.add_write_handler(str, _write_string)
        sheet.freeze_panes(1, 0)
        try:
            for index, frame in enumerate(frames):
                if row + frame.height > _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
                    raise InputError(
                        f"A sheet holds at most {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} "
                        "columns. Write these results to .csv or .parquet."
                    )
                if not index:
                    sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
                floats = pl.col(pl.Float32, pl.Float64)
                for cells in frame.with_columns(floats.fill_nan(None)).iter_rows():
                    sheet.write_row(row, 0, cells)
                    row += 1
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error


_WRITERS = {
    ".csv": _write_text,
    ".tsv": _write_text,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}
