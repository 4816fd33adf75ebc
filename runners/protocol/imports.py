"""Results from files on their way to the server, and its answer."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from runners.protocol.fields import Label, Name, Text
from runners.protocol.results import CaseResult


class ImportedRun(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: Name = Field(description="A run is stored once for each key, commit and hardware.")
    commit: Name = Field(description="A commit, the start of one, a branch or a tag.")
    hardware: Name
    host: Label = ""
    result: CaseResult


class ReadFile(BaseModel):
    """A file that the client has read, so that its prompts and keys need not travel."""

    model_config = ConfigDict(extra="forbid")

    name: Text
    format: Label = ""
    runs: list[ImportedRun] = Field(min_length=1)


class FileReport(BaseModel):
    """What became of one file. Either all of its new results are stored, or none."""

    name: str
    outcome: Literal["imported", "unchanged", "refused", "skipped"] = Field(
        description="`skipped` is for a file that holds no results at all."
    )
    format: str = ""
    stored: int = 0
    known: int = Field(0, description="Results that an earlier import had stored.")
    failed: int = Field(0, description="How many of its runs had failed.")
    invalid: int = 0
    error: str = ""
    notes: list[str] = []

    def describe(self) -> str:
        if self.error:
            return f"{self.outcome}: {self.error}"
        counts = [f"{self.stored} stored", *([f"{self.known} known already"] * bool(self.known))]
        bad = [f"{n} {word}" for word in ("failed", "invalid") if (n := getattr(self, word))]
        return f"{self.format}: {', '.join(counts)}" + (f" ({', '.join(bad)})" if bad else "")
