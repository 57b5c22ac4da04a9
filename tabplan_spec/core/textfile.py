"""A data file as text, whose lines can be pointed at."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tabplan_spec.core.problems import Key, Place, Position, Span, SpecError

CHUNK = 2_000_000
"""The characters that are read at once from a long file."""
_LONGEST_EXCERPT = 500


@dataclass(frozen=True)
class TextFile:
    """Lines end in a line feed. The place of a line is `Place(file) / line`, counted from 1."""

    path: Path
    text: str = ""

    @classmethod
    def read(cls, path: Path) -> TextFile:
        try:
            return cls(path, path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError as error:
            place = cls(path).at(error.object.count(b"\n", 0, error.start) + 1)
            raise place.error("not-utf-8", "the file is not UTF-8 text", "save it again as UTF-8") from None
        except OSError as error:
            raise _unreadable(path, error) from None

    @classmethod
    def in_any_encoding(cls, path: Path) -> TextFile:
        """Excel saves text as UTF-8, as UTF-16 with a byte-order mark, or in the code page of Windows."""
        from bs4 import UnicodeDammit

        try:
            data = path.read_bytes()
        except OSError as error:
            raise _unreadable(path, error) from None
        # For an empty file the library would log a warning.
        text = (data and UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup) or ""
        return cls(path, text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text)

    def chunks(self, after: int = 0) -> Iterator[str]:
        """The text in chunks of whole lines, leaving out the first `after` lines."""
        start, size = 0, len(self.text)
        for _ in range(after):
            start = self.text.find("\n", start) + 1 or size
        while start < size:
            end = self.text.find("\n", start + CHUNK) + 1 or size
            yield self.text[start:end]
            start = end

    def at(self, line: int) -> Place:
        return Place(self, (int(line),))

    def locate(self, path: tuple[Key, ...], span: Span | None, on_key: bool) -> Position:
        return self.position(path[0] if path and isinstance(path[0], int) else None, span)

    def position(self, line: int | None, span: Span | None = None) -> Position:
        """A stretch of a line; by default, all of it."""
        if line is None or not self.text:
            return Position(str(self.path), line)
        excerpt = self._line(line)
        start, end = span or (len(excerpt) - len(excerpt.lstrip()), len(excerpt.rstrip()))
        shown = excerpt if len(excerpt) <= _LONGEST_EXCERPT else None
        return Position(str(self.path), line, start + 1, max(end - start, 1), shown)

    def _line(self, number: int) -> str:
        return "".join(self.text.split("\n", number)[number - 1 : number])


@dataclass(frozen=True)
class LongFile(TextFile):
    """A file that is read a chunk at a time. Its `text` is only the first chunk."""

    @classmethod
    def read(cls, path: Path) -> LongFile:
        return cls(path, next(cls(path).chunks(), ""))

    def chunks(self, after: int = 0) -> Iterator[str]:
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                deque(islice(file, after), maxlen=0)
                while chunk := file.read(CHUNK):
                    yield chunk + file.readline()
        except (OSError, UnicodeDecodeError):
            TextFile.read(self.path)  # for its account of what is wrong, and on which line
            raise

    def _line(self, number: int) -> str:
        with suppress(OSError), self.path.open(encoding="utf-8-sig", errors="replace") as file:
            return next(islice(file, number - 1, None), "").removesuffix("\n")
        return ""


def _unreadable(path: Path, error: OSError) -> SpecError:
    return Place(TextFile(path)).error("unreadable-file", f"the file cannot be read: {error.strerror}")
