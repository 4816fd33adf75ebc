"""Turns two results of one case into a verdict per metric."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from runners.protocol.fields import digest
from runners.protocol.results import CaseResult, Metric
from runners.protocol.verdicts import CaseVerdict, Outcome, Reason
from runners.stats.comparison import Judgement

# Takes a metric's name, and its samples at base and at head.
Compare = Callable[[str, Metric, Metric], Judgement]


def result_key(result: CaseResult) -> str:
    return digest([result.benchmark, result.params, result.tool])


def is_about(failure: CaseResult, result: CaseResult) -> bool:
    """Whether both are of one case. An external tool's failure lacks the tool's own parameters."""
    return failure.params.items() <= result.params.items()


@dataclass(frozen=True)
class CasePair:
    hardware: str
    base: CaseResult | None
    head: CaseResult
    gate_on: Collection[str]

    def verdicts(self, compare: Compare) -> list[CaseVerdict]:
        """The gated metrics first, then the ones that are only reported."""
        cause = self.head.message or "no cause was given"
        if self.head.status == "failed":
            too = ", and so is base" if self.base and self.base.status == "failed" else ""
            return self._all("broken", "head_failed", f"Head is broken{too}: {cause}")
        if self.head.status == "invalid":
            return self._all("broken", "head_invalid", f"Head gave an invalid run: {cause}")
        if self.base is None:
            return self._all("inconclusive", "no_baseline", "Base has no result for this case.")
        if self.base.status == "failed":
            why = f"Head works, and base is broken: {self.base.message}"
            return self._all("inconclusive", "base_broken", why)
        if self.base.status == "invalid":
            why = f"Base gave an invalid run: {self.base.message}"
            return self._all("inconclusive", "no_baseline", why)
        names = dict.fromkeys([*self.gate_on, *self.head.metrics])
        return [self._compared(name, self.base, compare) for name in names]

    def verdict(self, metric: str, outcome: Outcome, explanation: str, **more: Any) -> CaseVerdict:
        if self.head.status == "ok" and (measured := self.head.metrics.get(metric)):
            more = {
                "unit": measured.unit,
                "better": measured.better,
                "head": measured.median,
            } | more
        return CaseVerdict(
            benchmark=self.head.benchmark,
            params=self.head.params,
            hardware=self.hardware,
            metric=metric,
            verdict=outcome,
            gated=metric in self.gate_on,
            explanation=explanation,
            **more,
        )

    def _all(self, outcome: Outcome, reason: Reason, why: str) -> list[CaseVerdict]:
        return [self.verdict(metric, outcome, why, reason=reason) for metric in self.gate_on]

    def _compared(self, name: str, base: CaseResult, compare: Compare) -> CaseVerdict:
        for side, result, reason in [
            ("Head", self.head, "not_measured"),
            ("Base", base, "no_baseline"),
        ]:
            if name not in result.metrics:
                why = f"{side} has no value for {name}."
                return self.verdict(name, "inconclusive", why, reason=reason)
        judged = compare(name, base.metrics[name], self.head.metrics[name])
        at_floor = self.head.metrics[name].better == "higher" and judged.base == 0
        if at_floor and judged.outcome == "pass" and name in self.gate_on:
            why = f"Base's {name} is 0, so no loss could show."
            return self.verdict(name, "inconclusive", why, reason="no_baseline", base=0)
        undecided: Reason = "too_little_data" if judged.low is None else "noisy"
        return self.verdict(
            name,
            judged.outcome,
            judged.reason[:1].upper() + judged.reason[1:],
            reason=undecided if judged.outcome == "inconclusive" else None,
            base=judged.base,
            head=judged.head,
            change=judged.change,
            low=judged.low,
            high=judged.high,
            absolute=judged.absolute,
            pairs=judged.pairs,
        )
