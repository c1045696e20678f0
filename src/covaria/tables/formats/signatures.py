"""A file's format, by its first bytes."""

import gzip
import re
import zipfile
from pathlib import Path

from covaria.core.errors import InputError
from covaria.tables.layout.chunk import reading

WORKBOOK, TEXT = "a workbook", "text"
_READ = {
    rb"PAR1[\x15\0\x80-\xff]|PAR1PAR1": "Parquet",
    rb"\x93NUMPY": "npy",
    rb"PK\x03\x04|\xd0\xcf\x11": WORKBOOK,
    rb"\$FL[23]@": "SPSS",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0": "Stata",
    rb"(?i:(?:\xef\xbb\xbf)?(?:\s*%[^\n]*\n)*\s*@relation\s)": "ARFF",
}
_NOT_READ = {
    rb"%PDF-": "a PDF document",
    rb"\x89HDF|CDF[\x01\x02]": "an HDF5 or NetCDF file",
    rb"MATLAB \d": "a MATLAB file",
    rb"RD[XAB][23]\n|X\n\0\0": "an R data file",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": "a SAS file",
    rb"SQLite format": "an SQLite database",
    rb"\0\x01\0\0Standard (?:Jet|ACE)": "an Access database",
    rb"ARROW1\0|FEA1\0": "an Arrow or Feather file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": "a picture",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "a packed file other than gzip",
    rb"##TITLE ?=": "a JCAMP-DX spectrum",
    rb"\{\\rtf": "an RTF document",
    rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?(?:\{\s*"|\[\s*\[)': "JSON",
    rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table\b))": "XML or HTML",
}


def format_of(path: Path, where: str) -> str:
    with reading(where, "a table"), path.open("rb") as file:
        start = file.read(2**16)
        if is_packed := start.startswith(b"\x1f\x8b"):
            file.seek(0)
            start = gzip.GzipFile(fileobj=file).read(2**16)
        form = next((form for sign, form in _READ.items() if re.match(sign, start)), TEXT)
        other = next((form for sign, form in _NOT_READ.items() if re.match(sign, start)), None)
        if is_packed and form not in (TEXT, "ARFF"):
            other = f"{form} packed with gzip"
        elif start.startswith(b"PK\3\4"):
            other = _in_archive(zipfile.ZipFile(path).namelist())
    if other:
        raise InputError(
            f"{where} is {other}, which is not read as a table. "
            "Save the table as CSV, xlsx or Parquet."
        )
    return form


def _in_archive(members: list[str]) -> str | None:
    if {"xl/workbook.xml", "content.xml"} & set(members):
        return None
    kinds = {
        "xl/workbook.bin": "a binary Excel workbook (xlsb)",
        "word/document.xml": "a Word document",
        ".npy": "a NumPy archive (npz)",
    }
    found = (kind for end, kind in kinds.items() if any(name.endswith(end) for name in members))
    return next(found, "a zip archive")
