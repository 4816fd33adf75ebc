"""Keeps credentials out of logs, messages and pages."""

import logging
import re
from collections.abc import Iterable

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_PACEWATCH_TOKEN = re.compile(r"\bpw_[\w-]{40,}")
# A shorter value is a flag such as "1" or "true", and hiding it would garble the text.
_SHORTEST_SECRET = 8


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return _PACEWATCH_TOKEN.sub("***", _URL_CREDENTIALS.sub("***@", text))


class RedactingFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S")

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))
