"""The verdict on one metric: is head worse than base? docs/verdicts.md states the rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from runners.stats.evidence import Bounds, Evidence
from runners.stats.noise import Noise
from runners.stats.paired import fewest_pairs, weigh_pairs
from runners.stats.scale import Scale, finite, middle
from runners.stats.unpaired import weigh_results

Outcome = Literal["regression", "improvement", "pass", "inconclusive"]

# So that a count that goes from 100 to 103 meets a threshold of 3% despite rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Rule:
    threshold: float
    """The smallest relative change that matters."""
    better: Literal["lower", "higher"]
    max_pairs: int
    family: int = 1
    """How many metrics the whole gate judges."""
    noise: Noise | None = None
    """The series' known run-to-run noise."""
    round: int = 1
    """Above 1 if samples were added after a noisy answer, which narrows the allowed error."""


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    base: float
    head: float
    change: float
    """head / base − 1, with the sign of head − base."""
    low: float | None
    high: float | None
    absolute: bool
    """The change and its interval are head − base, since base is zero."""
    pairs: int
    settled: bool
    """More pairs are not needed, or not allowed."""
    reason: str = ""
    error: float | None = None
    """The standard error of `change`, from pairs."""


def compare_pairs(base: Sequence[float], head: Sequence[float], rule: Rule) -> Judgement:
    """Judges samples that are aligned by pair. It may be asked after every pair.

    A pair with a missing or non-finite side is left out, but counts towards the cap.
    """
    pairs = [
        (float(before), float(after))
        for before, after in zip(base, head, strict=False)
        if math.isfinite(before) and math.isfinite(after)
    ]
    final = min(len(base), len(head)) >= rule.max_pairs
    base, head = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    scale = Scale.around(base or [0.0], head)
    noise = _relative_noise(rule, scale)
    needed = fewest_pairs(rule.max_pairs, noise)
    if len(pairs) < needed:
        reason = f"too little data: it takes at least {needed} pairs to see any change"
        return _unknown(base, head, len(pairs), final, reason)
    evidence = weigh_pairs(
        scale.positions(base),
        scale.positions(head),
        len(pairs) if final else rule.max_pairs,
        rule.family,
        noise,
        rule.round,
    )
    return judge_evidence(evidence, scale, rule, len(pairs), final=final)


def compare_unpaired(base: Sequence[float], head: Sequence[float], rule: Rule) -> Judgement:
    """Judges the medians of two results that cannot be rerun, against the series' noise."""
    base, head = finite(base), finite(head)
    if not base or not head:
        return _unknown(base, head, 0, True, "too little data: one side has no samples")
    scale = Scale.around(base, head)
    noise = _relative_noise(rule, scale)
    evidence = weigh_results(
        scale.positions(base), scale.positions(head), rule.family, noise, rule.round
    )
    if evidence is None:
        reason = "too little data: it takes more samples or more history to tell change from noise"
        return _unknown(base, head, 0, True, reason)
    return judge_evidence(evidence, scale, rule, 0, final=True)


def _relative_noise(rule: Rule, scale: Scale) -> Noise | None:
    """The series' known noise, if it applies.

    Noise is relative, so it says nothing about a base of zero, unless the noise is zero too.
    """
    return None if scale.absolute and rule.noise and rule.noise.spread else rule.noise


def judge_evidence(
    evidence: Evidence, scale: Scale, rule: Rule, pairs: int, *, final: bool
) -> Judgement:
    sign = 1 if rule.better == "lower" else -1
    # Any move away from zero is an infinite relative change.
    threshold = 0 if scale.absolute else rule.threshold * (1 - _ROUNDING)

    def loss(distance: float) -> float:
        return sign * scale.change(distance)

    def losses(bounds: Bounds) -> list[float]:
        return sorted([loss(bounds.low), loss(bounds.high)])

    change, estimate = scale.change(evidence.shift), loss(evidence.shift)
    least, surely_at_most = losses(evidence.strict)
    most = losses(evidence.loose)[1]
    outcome: Outcome
    if least > 0 and estimate >= threshold:
        outcome, most = "regression", surely_at_most
        clear = loss(evidence.shift - sign * evidence.error) >= threshold
    elif surely_at_most < 0 and estimate <= -threshold:
        outcome, most, clear = "improvement", surely_at_most, True
    elif most < threshold or most <= 0:
        # A possible improvement is not settled yet: more pairs may confirm it.
        outcome, clear = "pass", estimate > -threshold or estimate == 0
    else:
        outcome, clear = "inconclusive", False

    low, high = sorted([sign * least, sign * most])
    reason = ""
    if outcome == "inconclusive":
        reach = evidence.shift - evidence.strict.low, evidence.strict.high - evidence.shift
        reason = _what_it_could_see(max(threshold, loss(sign * max(reach))), scale, pairs)
    return Judgement(
        outcome=outcome,
        base=scale.value(evidence.base),
        head=scale.value(evidence.base + evidence.shift),
        change=change,
        low=low + 0.0,
        high=high + 0.0,
        absolute=scale.absolute,
        pairs=pairs,
        settled=clear or final,
        reason=reason,
        error=scale.change(evidence.shift + evidence.error) - change if pairs else None,
    )


def _what_it_could_see(smallest: float, scale: Scale, pairs: int) -> str:
    source = f"{pairs} pairs" if pairs > 1 else "these results"
    if not scale.absolute and smallest > 10:
        return f"too noisy: {source} could not show even a tenfold change"
    size = f"{smallest:.3g}" if scale.absolute else f"{smallest:.1%}"
    return f"{source} cannot rule out a loss, since one would have to reach {size} to show"


def _unknown(
    base: Sequence[float], head: Sequence[float], pairs: int, settled: bool, reason: str
) -> Judgement:
    before, after = middle(base or [0.0]), middle(head or [0.0])
    scale = Scale.around([before], [after])
    both = bool(base and head)
    return Judgement(
        outcome="inconclusive",
        base=before,
        head=after,
        change=scale.change(scale.positions([after])[0]) if both else 0.0,
        low=None,
        high=None,
        absolute=both and scale.absolute,
        pairs=pairs,
        settled=settled,
        reason=reason,
    )
