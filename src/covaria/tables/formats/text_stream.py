"""A text file, plain or gzipped, as blocks of whole lines in UTF-8."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import limits
from covaria.tables.chunk import reading
from covaria.tables.ledger import Ledger

HEAD_BYTES = limits.MEGABYTE
_ENCODING_BYTES = 8 * limits.MEGABYTE
# A table has too few words to tell the Latin code pages apart, so Windows-1252 stands for them.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be")
_ENCODINGS = (*_UNICODE, "cp1252", "cp1251", "cp1253", "cp932", "gb18030")
_QUOTED_LINES = 1000


@dataclass(frozen=True)
class TextStream:
    """A `verbatim` file needs no decoding or unpacking, so its blocks can be read by offset."""

    path: Path
    where: str
    packed: bool
    encoding: str
    verbatim: bool

    @classmethod
    def open(cls, path: Path, where: str, encoding: str | None) -> "TextStream":
        with reading(where, "text"), path.open("rb") as file:
            packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            head = (gzip.GzipFile(fileobj=file) if packed else file).read(_ENCODING_BYTES)
        encoding = encoding or _detected(head)
        if encoding is None:
            raise InputError(f"{where} is not in a supported format. Save it as CSV or xlsx.")
        is_utf8 = codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig")
        verbatim = is_utf8 and not packed and not re.search(rb"\r[^\n]", head[:HEAD_BYTES])
        return cls(path, where, packed, "utf-8" if is_utf8 else encoding, verbatim)

    @property
    def ledger(self) -> Ledger:
        said = f"{self.where} was read as {self.encoding} text."
        return Ledger() if self.encoding == "utf-8" else Ledger(remarks=(said,))

    def whole(self, most_bytes: int) -> str:
        with self._opened(0) as (stream, _):
            text = _encoded(stream.read(most_bytes + 1))
            limits.check(len(text), most_bytes, "bytes", self.where, "Convert it to CSV.")
            return text.decode("utf-8-sig")

    def blocks(
        self, size: int, skip: int = 0, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[bytes, int]]:
        """Blocks of about `size` bytes after `skip` lines, each with the offset of its end."""
        with self._opened(start) as (stream, file):
            for _ in range(skip):
                self._line(stream)
            unpacked = 0
            while text := _encoded(stream.read(min(size, stop - file.tell()) if stop else size)):
                if file.tell() != stop:
                    text += self._rest_of_record(text, stream)
                unpacked += len(text)
                if self.packed:
                    most = max(limits.GZIP_BYTES, limits.GZIP_RATIO * file.tell())
                    limits.check(unpacked, most, "bytes unpacked", self.where, "Unpack it first.")
                yield text.removeprefix(b"\xef\xbb\xbf"), file.tell()

    @contextmanager
    def _opened(self, start: int) -> Iterator[tuple[IO[Any], IO[bytes]]]:
        with reading(self.where, "text"), self.path.open("rb") as file:
            file.seek(start)
            raw: Any = gzip.GzipFile(fileobj=file) if self.packed else file
            try:
                yield raw if self.verbatim else io.TextIOWrapper(raw, self.encoding), file
            except UnicodeError:
                raise self.undecodable() from None

    def undecodable(self, line: int | None = None) -> InputError:
        return InputError(
            f"{self.where}{f', line {line},' if line else ''} is not {self.encoding} text "
            f"throughout. Name its encoding, as in {Option('encoding', 'cp1252')}."
        )

    def _line(self, stream: IO[Any], begun: int = 0) -> bytes:
        line = _encoded(stream.readline(max(limits.LINE_BYTES - begun, 0) + 1))
        advice = "Check that it is a table, with a line for each row."
        limits.check(begun + len(line), limits.LINE_BYTES, "bytes in a line", self.where, advice)
        return line

    def _rest_of_record(self, text: bytes, stream: IO[Any]) -> bytes:
        """The rest of the last line, and further lines while a quoted cell is open."""
        rest = self._line(stream, len(text) - 1 - text.rfind(b"\n"))
        quotes = rest.count(b'"') + (text.count(b'"') if b'"' in text else 0)
        for _ in range(_QUOTED_LINES):
            if quotes % 2 == 0 or len(rest) > HEAD_BYTES:
                break
            line = self._line(stream)
            rest, quotes = rest + line, quotes + line.count(b'"')
        return rest


def count_lines(text: bytes) -> int:
    ends = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return int(ends) + (not text.endswith(b"\n"))


def _encoded(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def _detected(head: bytes) -> str | None:
    if head.isascii() and b"\0" not in head[:100]:
        return "ascii"  # Loading the library would slow a small command by a sixth.
    import chardet

    options: Any = {"include_encodings": _ENCODINGS, "no_match_encoding": None}
    return chardet.detect(head, max_bytes=_ENCODING_BYTES, **options)["encoding"]
