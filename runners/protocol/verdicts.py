"""The answer to "is head worse than base?"."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Protocol, TypeVar, get_args

from pydantic import AwareDatetime, BaseModel, Field

from runners.protocol.fields import (
    BaseCommitText,
    BenchmarkText,
    CommitText,
    DigestText,
    HardwareText,
    MetricText,
    Name,
    Params,
    digest,
)
from runners.protocol.findings import Finding
from runners.protocol.results import Better
from runners.units import format_change, format_quantity

Overall = Literal["broken", "regression", "pending", "inconclusive", "pass"]
Outcome = Overall | Literal["improvement"]
Reason = Literal[
    "noisy",
    "too_little_data",
    "not_measured",
    "no_baseline",
    "base_broken",
    "head_failed",
    "head_invalid",
]

# In place of a benchmark or hardware, where a verdict or a gap is about no particular one.
ANY = "any"

_WORST_FIRST: tuple[Overall, ...] = ("broken", "regression", "pending", "inconclusive")


class _MetricOutcome(BaseModel):
    benchmark: BenchmarkText
    params: Params = {}
    hardware: HardwareText
    metric: MetricText
    verdict: Outcome = Field(examples=["regression"])

    @property
    def key(self) -> str:
        """The same for every verdict on this metric of this case on this hardware."""
        return digest([self.benchmark, self.params, self.hardware, self.metric])


class WaivedCase(_MetricOutcome):
    """A verdict as an admin saw it."""

    # The bad end of its interval. A regression that grows beyond it is no longer waived.
    largest_loss: float | None = None
    # The estimated loss. A regression whose whole interval lies above it is no longer waived.
    loss: float | None = None


class CaseVerdict(_MetricOutcome):
    """One metric of one case on one hardware."""

    # Not typed as `Reason`, so that a client can read a word that a later server adds.
    reason: str | None = Field(
        None,
        description=f"Why it is `inconclusive` or `broken`: {', '.join(get_args(Reason))}.",
        examples=[None],
    )
    gated: bool = Field(True, description="Whether it counts towards the overall verdict.")
    unit: str = Field("", examples=["s"])
    better: Better = "lower"
    base: float | None = Field(None, examples=[1.34])
    head: float | None = Field(None, examples=[5.19])
    change: float | None = Field(
        None, description="head / base − 1, unless `absolute`.", examples=[2.87]
    )
    low: float | None = Field(None, examples=[2.81])
    high: float | None = Field(None, examples=[2.93])
    absolute: bool = Field(False, description="The change is head − base, since base is zero.")
    pairs: int = Field(0, examples=[6])
    explanation: str = Field("", examples=["vllm now imports transformers (+3.1 s)"])
    findings: list[Finding] = Field([], description="Tables behind the explanation.")
    ancestor: str | None = Field(
        None, description="The commit that stood in for a broken base.", examples=[None]
    )
    indirect: bool = Field(False, description="It follows from pairs against a third commit.")
    waived: bool = Field(False, description="An admin has let it pass.")

    @property
    def fails(self) -> bool:
        return self.gated and self.verdict in ("broken", "regression")

    @property
    def objects(self) -> bool:
        """Whether it keeps the overall verdict from being `pass`."""
        return self.gated and not self.waived and self.verdict not in ("pass", "improvement")

    @property
    def is_repair(self) -> bool:
        """Whether it passes uncompared, because neither base nor any ancestor works."""
        return self.gated and self.verdict == "pass" and self.base is None

    @property
    def base_text(self) -> str:
        return "" if self.base is None else format_quantity(self.base, self.unit)

    @property
    def head_text(self) -> str:
        return "" if self.head is None else format_quantity(self.head, self.unit)

    @property
    def change_text(self) -> str:
        return "" if self.change is None else self._signed(self.change)

    @property
    def interval_text(self) -> str:
        if self.low is None or self.high is None:
            return ""
        return f"{self._signed(self.low)} to {self._signed(self.high)}"

    def _signed(self, change: float) -> str:
        if self.absolute:
            return ("+" if change > 0 else "") + format_quantity(change, self.unit)
        return format_change(change)


class GateQuery(BaseModel):
    head: Name = Field(description="A commit, branch or tag.", examples=["main"])
    base: Name | None = Field(None, description="Default: the merge base, or the first parent.")
    benchmark: Name | list[Name] | None = Field(None, description="Only these, gated or not.")
    hardware: Name | list[Name] | None = Field(None, description="Only these.")
    full: bool = Field(False, description="Every benchmark on all its hardware, gated or not.")
    base_is_default: bool = Field(
        False, description="`base` only repeats the default base of an earlier answer."
    )


class GateRequest(GateQuery):
    profile: bool = Field(False, description="Profile both commits, whatever the verdict.")
    more_pairs: bool = Field(False, description="Measure more where the pairs were too noisy.")


def names_in(given: str | Sequence[str] | None) -> list[str]:
    """One name, several or none, as a list without repeats."""
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or []))


class _Gateable(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def gated(self) -> bool: ...


_Benchmark = TypeVar("_Benchmark", bound=_Gateable)


class GateScope(BaseModel):
    """What a verdict was asked for. By default, the gated benchmarks and the uploads."""

    benchmarks: list[BenchmarkText] = []
    hardware: list[HardwareText] = []
    full: bool = False

    def allows(self, benchmark: str, hardware: str) -> bool:
        return (not self.benchmarks or benchmark in self.benchmarks) and (
            not self.hardware or hardware in self.hardware
        )

    def select(self, suite: Iterable[_Benchmark]) -> list[_Benchmark]:
        if self.benchmarks:
            return [each for each in suite if each.name in self.benchmarks]
        return [each for each in suite if self.full or each.gated]


class Gap(BaseModel):
    """A benchmark, or one hardware of it, that a verdict says nothing about."""

    benchmark: BenchmarkText
    hardware: HardwareText = ANY
    why: str = Field(description="not_gated, not_named or no_worker.", examples=["not_gated"])

    def __str__(self) -> str:
        return self.benchmark if self.hardware == ANY else f"{self.benchmark} on {self.hardware}"


def gap_notes(gaps: Sequence[Gap]) -> Iterator[str]:
    causes = {"not_gated": "not gated", "not_named": "not named", "no_worker": "no live worker"}
    for why, words in causes.items():
        if names := [str(gap) for gap in gaps if gap.why == why]:
            yield f"Not covered ({words}): {', '.join(names)}."


class WaiverItem(BaseModel):
    id: int
    actor: str = Field(examples=["token admin"])
    reason: str = Field(examples=["The new backend needs this import."])
    created_at: AwareDatetime


class Verdict(BaseModel):
    verdict: Overall = Field(examples=["regression"])
    base: BaseCommitText | None
    head: CommitText
    cases: list[CaseVerdict]
    notes: list[str] = []
    waived: bool = Field(False, description="It passes because an admin said so; see `notes`.")
    base_tag: str | None = Field(None, description="Its name, if the commit is tagged.")
    head_tag: str | None = None
    scope: GateScope = GateScope()
    not_covered: list[Gap] = Field([], description="What the verdict says nothing about.")
    waivers: list[WaiverItem] = Field([], description="Those in force for these two commits.")
    fingerprint: DigestText = Field("", description="Send it as `seen` to waive just this.")

    @property
    def base_name(self) -> str:
        return _commit_name(self.base or "", self.base_tag)

    @property
    def head_name(self) -> str:
        return _commit_name(self.head, self.head_tag)


def _commit_name(sha: str, tag: str | None) -> str:
    return f"{tag} ({sha[:10]})" if tag else sha[:10]


def overall(cases: Iterable[CaseVerdict]) -> Overall:
    """The worst outcome among the gated cases, or `inconclusive` if no case is gated."""
    outcomes = {"pass" if case.waived else case.verdict for case in cases if case.gated}
    if not outcomes:
        return "inconclusive"
    return next((outcome for outcome in _WORST_FIRST if outcome in outcomes), "pass")
