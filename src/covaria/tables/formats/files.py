"""Expanding paths, folders and globs to files, and detecting formats by their first bytes."""

import atexit
import glob
import gzip
import os
import re
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeAlias

from covaria.core.errors import InputError
from covaria.core.wording import natural_order
from covaria.tables.chunk import reading

# A path, a pandas or Polars frame, or a tuple of `Input`.
TableLike: TypeAlias = Any

_TABLES = r"(?:csv|tsv|tab|arff)(?:\.gz)?|parquet|pq|xls[xm]?|ods|z?sav|dta"
TABLE_FILE = re.compile(rf"(?i).*\.(?:{_TABLES})")
_SPECTRA = r"(?:txt|dat|asc|prn|xy|dpt|jdx|jcm|dx|spc|\d+)(?:\.gz)?"
READ_FILE = re.compile(rf"(?i).*\.(?:{_TABLES}|{_SPECTRA})")


def is_path(table: TableLike) -> bool:
    return isinstance(table, str | os.PathLike)


def expanded(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder, as in a shell. Excel's `~$a.xlsx` stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def find_files(path: Path) -> list[Path]:
    """The files in the order of their names, with part-2 before part-10."""
    with reading(str(path := expanded(path)), "a table"):
        if path.is_dir():
            files, skip = [], len(str(path))
            for folder, _, inside in os.walk(path):
                if not re.search(r"[/\\][._~]", folder[skip:]):
                    files += [folder + os.sep + name for name in inside if name[0] not in "._~"]
        elif path.exists():
            return [path]
        else:
            # The name of an existing folder, such as "run [1]", is not a glob pattern.
            root = next(filter(Path.is_dir, path.parents), Path())
            found = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
            files = [str(root / name) for name in found if not Path(name).name.startswith("~$")]
        files = list(filter(os.path.isfile, files))
    if not files:
        raise InputError(f"There is no table at {path}. Check the name and the folder.")
    return [Path(files[at]) for at in natural_order(files)]


def seekable(path: Path, where: str) -> Path:
    """A pipe can be read only once, so it is copied to a temporary file."""
    if str(path) != "-" and path.is_file():
        return path.absolute()
    with reading(where, "a table"), tempfile.NamedTemporaryFile(delete=False) as copy:
        atexit.register(Path(copy.name).unlink, missing_ok=True)
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as pipe:
            shutil.copyfileobj(pipe, copy)
    return Path(copy.name)


WORKBOOK, TEXT, SPECTRA = "a workbook", "text", ("JCAMP-DX", "SPC", "OPUS")
_READ = {
    rb"PAR1[\x15\0\x80-\xff]|PAR1PAR1": "Parquet",
    rb"\x93NUMPY": "npy",
    rb"PK\x03\x04|\xd0\xcf\x11": WORKBOOK,
    rb"\$FL[23]@": "SPSS",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0": "Stata",
    rb"(?i:(?:\s*%[^\n]*\n)*\s*@relation\s)": "ARFF",
    rb"(?i:(?:\s|\$\$.*+)*+##(?:TITLE|JCAMP.?DX) *=)": "JCAMP-DX",
    rb"\n\n\xfe\xfe": "OPUS",
    # Flags, the version, and then the kind of experiment or, in the old format, an exponent.
    rb"(?s:.(?:[KL][\0-\x0e]|M.[\0\xff])(?=.{0,64}\0\0))": "SPC",
}
_NOT_READ = {
    rb"%PDF-|\{\\rtf": "a PDF or RTF document",
    rb"\x89HDF|CDF[\x01\x02]|MATLAB \d": "an HDF5, NetCDF or MATLAB file",
    rb"RD[XAB][23]\n|X\n\0\0": "an R data file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"SQLite format|\0\x01\0\0Standard (?:Jet|ACE)": "a database",
    rb"ARROW1\0|FEA1\0|\x80[\x02-\x05]": "an Arrow, Feather or pickle file",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": "a picture",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "a packed file other than gzip",
    rb'\s*(?:\[\s*)?(?:\{\s*"|\[\s*\[)': "JSON",
    rb"(?i:\s*<(?:\?xml|!doctype|html|table\b))": "XML or HTML",
}
_FORMS = [*(_READ | _NOT_READ).values()]
_SIGNS = re.compile(b"|".join(b"(%b)" % sign for sign in _READ | _NOT_READ))


def form_of(start: bytes) -> str:
    found = _SIGNS.match(start[: 2**16].removeprefix(b"\xef\xbb\xbf"))
    return _FORMS[found.lastindex - 1] if found and found.lastindex else TEXT


def format_of(path: Path, where: str) -> str:
    with reading(where, "a table"), path.open("rb") as file:
        start = file.read(2**16)
        if is_packed := start.startswith(b"\x1f\x8b"):
            file.seek(0)
            start = gzip.GzipFile(fileobj=file).read(2**16)
    form = form_of(start)
    if is_packed and form not in (TEXT, "ARFF"):
        form = f"{form} packed with gzip"
    if form not in (TEXT, *_READ.values()):
        raise not_read(where, form)
    return form


def not_read(where: str, form: str) -> InputError:
    return InputError(f"{where} is {form}, which is not read. Save it as CSV, xlsx or Parquet.")
