"""The answer to "is head worse than base?"."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from runners.protocol.fields import Params
from runners.protocol.results import Better

Overall = Literal["broken", "regression", "pending", "inconclusive", "pass"]
Outcome = Overall | Literal["improvement"]

_WORST_FIRST: tuple[Overall, ...] = ("broken", "regression", "pending", "inconclusive")


class CaseVerdict(BaseModel):
    """One metric of one case on one hardware."""

    benchmark: str
    params: Params = {}
    hardware: str
    metric: str
    verdict: Outcome
    gated: bool = Field(True, description="Whether it counts towards the overall verdict.")
    unit: str = ""
    better: Better = "lower"
    base: float | None = None
    head: float | None = None
    change: float | None = Field(None, description="head / base − 1, unless `absolute`.")
    low: float | None = None
    high: float | None = None
    absolute: bool = Field(False, description="The change is head − base, since base is zero.")
    pairs: int = 0
    explanation: str = ""


class Verdict(BaseModel):
    verdict: Overall
    base: str | None
    head: str
    cases: list[CaseVerdict]
    notes: list[str] = []


def overall(cases: Iterable[CaseVerdict]) -> Overall:
    """The worst outcome among the gated cases. With none, nothing was shown to pass."""
    outcomes = {case.verdict for case in cases if case.gated}
    if not outcomes:
        return "inconclusive"
    return next((outcome for outcome in _WORST_FIRST if outcome in outcomes), "pass")
