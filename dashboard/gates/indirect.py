"""The change between two commits that their pairs against a third one imply.

Bisection compares each commit with the start of its range, and never with its parent. What follows
from that is shown on the Compare page. It never enters a gate's verdict.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from dashboard.gates.scope import Gate
from dashboard.models import Commit, Job
from dashboard.series.policy import Policy
from runners.protocol.verdicts import CaseVerdict, Outcome


class Implied(NamedTuple):
    verdicts: list[CaseVerdict]
    jobs: list[Job]


def implied_changes(gate: Gate) -> Iterator[Implied]:
    """The oldest jobs first."""
    if gate.base is None or gate.base == gate.head:
        return
    policy = Policy(gate.project)
    at_head = _paired_jobs(gate, gate.head)
    for before in _paired_jobs(gate, gate.base):
        if before.base_id == gate.head.pk:
            source = f"job {before.pk}, which measured the two commits the other way round"
            yield Implied(list(_implied(before, None, policy, source)), [before])
        for after in at_head:
            if _measure_alike(before, after):
                source = f"jobs {before.pk} and {after.pk}, which paired each with {before.base}"
                yield Implied(list(_implied(before, after, policy, source)), [before, after])


def at_threshold(verdict: CaseVerdict, threshold: float) -> CaseVerdict:
    """Judges a verdict's interval again. A bisection's probes use a coarser threshold."""
    if verdict.change is None or verdict.low is None or verdict.high is None or verdict.absolute:
        return verdict
    sign = 1 if verdict.better == "lower" else -1
    least, most = sorted([sign * verdict.low, sign * verdict.high])
    outcome: Outcome = "pass" if most < threshold else "inconclusive"
    if least > 0 and sign * verdict.change >= threshold:
        outcome = "regression"
    elif most < 0 and sign * verdict.change <= -threshold:
        outcome = "improvement"
    reason = "noisy" if outcome == "inconclusive" else None
    return verdict.model_copy(update={"verdict": outcome, "reason": reason})


def _paired_jobs(gate: Gate, commit: Commit) -> list[Job]:
    jobs = commit.jobs.filter(base__isnull=False, accepted__isnull=False).order_by("pk")
    return [job for job in jobs if gate.scope.allows(job.benchmark, job.hardware)]


def _measure_alike(one: Job, other: Job) -> bool:
    places = {(job.base_id, job.benchmark, job.hardware) for job in (one, other)}
    return len(places) == 1 and (
        len({job.suite.settings_digest(job.suite.benchmark[0]) for job in (one, other)}) == 1
    )


def _implied(before: Job, after: Job | None, policy: Policy, source: str) -> Iterator[CaseVerdict]:
    """Without `after`, head is itself the base of `before`."""
    at_head = {each.key: _log_ratio(each) for each in after.case_verdicts} if after else {}
    for verdict in before.case_verdicts:
        old, new = _log_ratio(verdict), at_head.get(verdict.key) if after else (0.0, 0.0)
        if not (old and new and verdict.head):
            continue
        # The two jobs' errors are independent, so their margins add in quadrature.
        shift, margin = new[0] - old[0], math.hypot(new[1], old[1])
        implied = CaseVerdict(
            **verdict.model_dump(
                include={"benchmark", "params", "hardware", "metric", "gated", "unit", "better"}
            ),
            verdict="inconclusive",
            base=verdict.head,
            head=verdict.head * math.exp(shift),
            change=math.expm1(shift),
            low=math.expm1(shift - margin),
            high=math.expm1(shift + margin),
            indirect=True,
            explanation=f"This change is indirect: it follows from {source}.",
        )
        yield at_threshold(implied, policy.threshold(verdict.benchmark, verdict.metric))


def _log_ratio(verdict: CaseVerdict) -> tuple[float, float] | None:
    """The logarithm of head / base, and the wider of its interval's two margins."""
    if verdict.change is None or verdict.low is None or verdict.high is None:
        return None
    if verdict.absolute or verdict.low <= -1 or verdict.high > 1e100 or (verdict.base or 0) <= 0:
        return None
    low, centre, high = map(math.log1p, (verdict.low, verdict.change, verdict.high))
    return centre, max(centre - low, high - centre)
