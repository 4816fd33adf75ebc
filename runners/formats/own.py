"""Pacewatch's own format: a list of results, alone or under the key `results`."""

from pydantic import TypeAdapter, ValidationError

from runners.errors import InputError
from runners.protocol.results import CaseResult

_RESULTS = TypeAdapter(list[CaseResult])


def read(document: object, source: str) -> list[CaseResult]:
    listed = document.get("results") if isinstance(document, dict) else document
    if not isinstance(listed, list) or not listed:
        raise InputError(f"{source} holds no list of results")
    try:
        return _RESULTS.validate_python(listed)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise InputError(f"{source}: results.{place}: {problem['msg']}") from None
