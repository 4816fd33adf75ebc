"""Turns a file as people save it into plain text, within limits."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from runners.errors import InputError
from runners.formats.runs import TERMINAL_CODE, UnknownFormatError

MOST_BYTES = 100_000_000
MOST_LINES = 4_000_000
TOO_LARGE = f"it is larger than the limit of {MOST_BYTES // 10**6} MB"

# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODE_FENCE = re.compile(r"^[ \t]*(```|~~~)[\w-]*[ \t]*$", re.MULTILINE)
# Windows' code pages agree on these signs, though not on letters.
_LEGACY_SIGNS = {0xDC85: "…", 0xDCA0: " ", 0xDCB1: "±", 0xDCB5: "µ", 0xDC96: "–", 0xDC97: "—"}
_UNDECODED = dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd") | _LEGACY_SIGNS


@contextmanager
def unpacked(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file's bytes from the start, whether or not it is gzipped."""
    file.seek(0)
    packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    try:
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if packed else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"its gzip compression is damaged: {error}") from None


def encoding_of(start: bytes) -> str:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[:200:2], start[1:200:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) < len(letters) / 10:
            return encoding
    return "utf-8-sig"


def read_text(file: IO[bytes]) -> str:
    if file.seek(0, 2) > MOST_BYTES:
        raise InputError(TOO_LARGE)
    with unpacked(file) as stream:
        data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise InputError(f"unpacked, {TOO_LARGE}")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UnknownFormatError("it is an archive or a workbook; unpack it, or save it as CSV")
    text = _decoded(data)
    if text.count("\0", 0, 2000) > 100:
        raise UnknownFormatError("it is not text")
    # Files that were joined with `cat` have a mark at each seam.
    text = text.replace("\0", "").replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MOST_LINES:
        raise InputError(f"it has more than the limit of {MOST_LINES:,} lines")
    if "\x1b" in text:
        text = TERMINAL_CODE.sub("", text)
    return _CODE_FENCE.sub("", text) if "```" in text or "~~~" in text else text


def _decoded(data: bytes) -> str:
    encoding = encoding_of(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8-sig":
            return data.decode(encoding, "replace")
        return data.decode(encoding, "surrogateescape").translate(_UNDECODED)
