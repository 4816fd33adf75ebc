"""Reads result files."""

import json
from pathlib import Path

from runners.errors import InputError
from runners.formats import own
from runners.protocol.results import CaseResult


def read_results(path: Path) -> list[CaseResult]:
    """Raises `InputError` for a file that is missing, damaged or of no known format."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    return own.read(document, str(path))
