"""Finds, in a server's log, the line that says why it failed."""

import re

# vLLM's prefix: "(APIServer pid=763) ERROR 12-25 05:44:17 [serving_chat.py:1305] ".
_PREFIX = re.compile(r"^(\(\S+ pid=\d+\) )*([A-Z]+ [\d-]+ [\d:.]+ \[[^\]]*\] )?(\[rank\d+\]: ?)?")
_EXCEPTION = re.compile(r"^[\w.]*(Error|Exception): \S")
_OUT_OF_MEMORY = re.compile(r"CUDA (error: )?out of memory|^[\w.]*MemoryError\b|std::bad_alloc")
_DEATH = re.compile(r"died unexpectedly|Segmentation fault|Fatal Python error|^[\w ]+: error: ")
# The parent's report that a child failed, which comes after the child's own reason.
_ECHO = re.compile(r"See (root cause|stack trace)|EngineDeadError|EngineGenerateError")
_MAX_LENGTH = 600


class CauseFinder:
    """Reads lines as they come, since hundreds of tracebacks can follow the one that matters."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.cause = ""
        self._rank = 0
        self._continues = False

    def feed(self, line: str) -> None:
        text = _PREFIX.sub("", line[: 2 * _MAX_LENGTH])[:_MAX_LENGTH]
        if self._continues:
            self.cause, self._continues = f"{self.cause}: {text.strip()}", False
        elif (rank := _rank(text)) and rank >= self._rank:
            self.cause, self._rank = text.strip(), rank
            # pydantic gives the reason on the line after its exception.
            self._continues = "validation error for" in text


def _rank(text: str) -> int:
    if text.startswith(" "):  # Source code, quoted by a traceback.
        return 0
    if _OUT_OF_MEMORY.search(text):
        return 3
    if _EXCEPTION.match(text) or _DEATH.search(text):
        return 1 if _ECHO.search(text) else 2
    return 0
