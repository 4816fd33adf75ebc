"""Reads result files. `reading` finds the format, and each format has a module."""

from pathlib import Path

from runners.errors import InputError
from runners.formats import labelling, reading
from runners.protocol.results import CaseResult


def read_results(path: Path) -> list[CaseResult]:
    """Raises `InputError` for a file that is missing, damaged or of no known format."""
    try:
        with reading.opened(path) as file:
            runs = reading.read(file).runs
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    labelling.settle([runs])
    return [run.result for run in runs]
