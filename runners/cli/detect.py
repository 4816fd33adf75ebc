"""`pacewatch detect`: the server's change detector, on series from a file."""

import argparse
import gzip
import json
import math
import sys
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from runners.errors import ExitCode, InputError

_GZIP_MAGIC = b"\x1f\x8b"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help='JSON Lines of {"id", "values"}, gzipped or not, or - for standard input; '
        "values are oldest first, and null is a gap",
    )
    parser.add_argument(
        "--details",
        action="store_true",
        help="print each change's levels, confidence and range, not only its index",
    )


def run(args: argparse.Namespace) -> int:
    # Imported here so that `--help` does not wait for scipy.
    from runners.stats.detection import detect_changes

    series = dict(_read_series(args.file))
    found = {
        name: [asdict(each) if args.details else each.index for each in detect_changes(values)]
        for name, values in series.items()
    }
    print(json.dumps(found))
    return ExitCode.PASS


def _read_series(file: str) -> Iterator[tuple[str, list[float]]]:
    seen: dict[str, int] = {}
    for number, line in enumerate(_read_bytes(file).splitlines(), start=1):
        if not line.strip():
            continue
        try:
            name, values = _parse(line)
            if seen.setdefault(name, number) != number:
                raise ValueError(f"the id {name!r} is also on line {seen[name]}")
        except ValueError as error:
            raise InputError(f"{file}, line {number}: {error}") from None
        yield name, values


def _read_bytes(file: str) -> bytes:
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        return gzip.decompress(data) if data.startswith(_GZIP_MAGIC) else data
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


def _parse(line: bytes) -> tuple[str, list[float]]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not JSON: {error}") from None
    if not isinstance(record, dict):
        raise ValueError('expected an object with "id" and "values"')
    name, values = record.get("id"), record.get("values")
    if type(name) not in (str, int):
        raise ValueError('"id" must be a string or an integer')
    if not isinstance(values, list):
        raise ValueError('"values" must be a list of numbers')
    return str(name), [_number(value, index) for index, value in enumerate(values)]


def _number(value: object, index: int) -> float:
    if value is None:
        return math.nan
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f'"values"[{index}] must be a number or null, not {value!r:.40}')
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f'"values"[{index}] is too large') from None
