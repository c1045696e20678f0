"""A text file, packed or not, as blocks of whole lines in UTF-8."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np

from covaria.core.errors import InputError
from covaria.core.wording import Option
from covaria.tables import limits
from covaria.tables.layout.chunk import reading

HEAD_BYTES = limits.MEGABYTE
_ENCODING_BYTES = 8 * limits.MEGABYTE
# A table has too few words to tell code pages apart by language, so only these are tried, and on
# whether they decode: the library's measure of plausible prose is kept to a single character.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# No western word has four accented letters in a row, so such bytes would be misread as cp1252.
_NOT_WESTERN = re.compile(rb"(?!(.)\1\1\1)[\xa1-\xff]{4}")
_QUOTED_LINES = 1000


@dataclass(frozen=True)
class TextStream:
    """`verbatim` files are read as they lie, so a block can be found by its offset."""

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
        if len(head) == _ENCODING_BYTES:
            head = _whole_characters(head)
        if encoding is None:
            guess = charset_normalizer.from_bytes(
                head,
                steps=1,
                chunk_size=1,
                threshold=10,
                cp_isolation=_ENCODINGS,
                preemptive_behaviour=False,
            ).best()
            if guess is None or 4 * str(guess).count("\0", 0, 4000) > min(len(head), 4000):
                raise InputError(
                    f"{where} is not text, a workbook, Parquet or npy. "
                    f"If it is text, name its encoding with {Option('encoding')}."
                )
            encoding = guess.encoding
            if encoding == "cp1252" and (word := _NOT_WESTERN.search(head)):
                raise InputError(
                    f"{where}, line {count_lines(head[: word.end()])}, is in a code page that the "
                    f"file does not name. Give it, as in {Option('encoding', 'cp1251')} "
                    f"(Cyrillic), cp1253 "
                    "(Greek), gbk or shift_jis; or save the file as UTF-8."
                )
        verbatim = not packed and encoding.lower().replace("-", "_") in ("utf_8", "utf8")
        return cls(
            path, where, packed, encoding, verbatim and b"\r" not in _unpaired(head[:HEAD_BYTES])
        )

    def blocks(
        self, size: int, skip: int = 0, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[bytes, int]]:
        """Blocks of about `size` bytes after `skip` lines, each with the offset of its end."""
        with self._opened(start) as (stream, file):
            for _ in range(skip):
                self._line(stream)
            unpacked = 0
            while block := _encoded(stream.read(min(size, stop - file.tell()) if stop else size)):
                if file.tell() != stop:
                    block += self._rest_of_record(block, stream)
                unpacked += len(block)
                if self.packed:
                    most = max(limits.GZIP_BYTES, limits.GZIP_RATIO * file.tell())
                    limits.check(unpacked, most, "bytes unpacked", self.where, "Unpack it first.")
                yield block.removeprefix(b"\xef\xbb\xbf"), file.tell()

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

    def _rest_of_record(self, block: bytes, stream: IO[Any]) -> bytes:
        """The rest of the last line, and further lines while a quoted cell is open."""
        rest = self._line(stream, len(block) - 1 - block.rfind(b"\n"))
        quotes = rest.count(b'"') + (block.count(b'"') if b'"' in block else 0)
        for _ in range(_QUOTED_LINES):
            if quotes % 2 == 0 or len(rest) > HEAD_BYTES:
                break
            line = self._line(stream)
            rest, quotes = rest + line, quotes + line.count(b'"')
        return rest


def count_lines(block: bytes) -> int:
    ends = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))
    return int(ends) + (not block.endswith(b"\n"))


def _encoded(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def _unpaired(head: bytes) -> bytes:
    return head.replace(b"\r\n", b"").removesuffix(b"\r") if b"\r" in head else b""


def _whole_characters(head: bytes) -> bytes:
    """Cut before a line end, and keep the length even for the sake of UTF-16."""
    end = head.rfind(b"\n") if b"\n" in head else len(head)
    return head[: end + end % 2]
