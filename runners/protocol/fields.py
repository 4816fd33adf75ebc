"""Constrained values that several wire types share."""

import hashlib
import json
from typing import Annotated

from pydantic import AfterValidator, FiniteFloat, StringConstraints


def storable(text: str) -> str:
    """Replaces what a database refuses in text: NUL and unpaired surrogates."""
    return text.replace("\0", "\ufffd").encode("utf-8", "replace").decode()


def digest(value: object) -> str:
    """A short, stable fingerprint of a JSON value."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


_ONE_LINE = r"^[^\x00-\x1f\x7f]*$"

Text = Annotated[str, AfterValidator(storable)]
Label = Annotated[str, StringConstraints(max_length=200, pattern=_ONE_LINE)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=_ONE_LINE)]
Sha = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{40}$", to_lower=True)]
# Hardware names become queue names and file names.
HardwareName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]

ParamValue = bool | int | FiniteFloat | Text | None
Params = dict[Name, ParamValue]


def case_label(benchmark: str, params: Params) -> str:
    """How a case is named to people: `multimodal (concurrency=10, modality=video)`."""
    choices = ", ".join(f"{key}={value}" for key, value in sorted(params.items()))
    return f"{benchmark} ({choices})" if choices else benchmark
