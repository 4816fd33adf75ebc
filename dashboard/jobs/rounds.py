"""Gives more pairs to a gate's comparison that ended too noisy. docs/verdicts.md has the rule."""

from collections.abc import Iterator, Sequence

from dashboard.models import Job, Purpose
from runners.protocol.fields import Params, digest
from runners.protocol.jobs import EarlierPairs
from runners.protocol.verdicts import CaseVerdict

MOST_ROUNDS = 3
LAST_ROUND = "This comparison has had its last round of pairs. It needs a quieter host or a waiver."
_NEXT_ROUND = "For more pairs, use --more-pairs, the Compare page or a /pacewatch run comment."
_MOST_PAIRS = 1000  # The suite's own limit on `max_pairs`.


def round_of(job: Job) -> int:
    return int(job.work.get("round", 1))


def noisy_cases(job: Job) -> list[Params]:
    """The cases of a gate's job that only more pairs can settle."""
    verdicts = job.case_verdicts if job.purpose == Purpose.GATE else []
    return list({digest(each.params): each.params for each in filter(_is_open, verdicts)}.values())


def _needs_more_pairs(job: Job) -> bool:
    return not job.fails_gate and bool(noisy_cases(job))


def may_go_on(job: Job) -> bool:
    """Whether more pairs would help, and a round is left."""
    return round_of(job) < MOST_ROUNDS and _needs_more_pairs(job)


def is_spent(job: Job) -> bool:
    """Whether more pairs would help, but the job was the last round."""
    return round_of(job) >= MOST_ROUNDS and _needs_more_pairs(job)


def with_next_step(job: Job) -> list[CaseVerdict]:
    """The job's verdicts. The noisy ones say whether they can have more pairs."""
    step = _NEXT_ROUND if may_go_on(job) else LAST_ROUND if is_spent(job) else ""
    return [
        each.model_copy(update={"explanation": f"{each.explanation} {step}".strip()})
        if step and _is_open(each)
        else each
        for each in job.case_verdicts
    ]


def next_round(job: Job) -> Job | None:
    """The job that triples this one's pairs. None if more would not help, or are not allowed."""
    if not may_go_on(job):
        return None
    noisy = noisy_cases(job)
    (benchmark,) = job.suite.benchmark
    earlier = list(_pairs_so_far(job, noisy))
    so_far = max([benchmark.max_pairs, *(len(each.base) for each in earlier)])
    longer = job.work["suite"]["benchmark"][0] | {"max_pairs": min(2 * so_far, _MOST_PAIRS)}
    work = job.work | {
        "suite": job.work["suite"] | {"benchmark": [longer]},
        # An external tool adds parameters of its own to the suite's.
        "cases": [c for c in benchmark.cases() if any(c.items() <= n.items() for n in noisy)],
        "earlier": [each.model_dump() for each in earlier],
        "round": round_of(job) + 1,
        "follows": job.pk,
    }
    kept = ("purpose", "priority", "commit", "base", "benchmark", "hardware", "fork")
    fields = {name: getattr(job, name) for name in kept}
    fields |= {"work": work, "shape": digest([job.shape, work["cases"], work["round"]])}
    return job.project.jobs.get_or_create(key=digest(["after", job.pk]), defaults=fields)[0]


def with_earlier_rounds(job: Job, fresh: Sequence[CaseVerdict]) -> list[CaseVerdict]:
    """The verdicts of all rounds. A settled one stays, unless the new pairs show a failure."""
    if "follows" not in job.work:
        return list(fresh)
    verdicts = {each.key: each for each in Job.objects.get(pk=job.work["follows"]).case_verdicts}
    for new in fresh:
        old = verdicts.get(new.key)
        if (
            old is None
            or new.fails
            or (new.change is not None and (_is_open(old) or not old.gated))
        ):
            verdicts[new.key] = new
    return list(verdicts.values())


def _is_open(verdict: CaseVerdict) -> bool:
    return verdict.gated and verdict.reason in ("noisy", "too_little_data")


def _pairs_so_far(job: Job, cases: Sequence[Params]) -> Iterator[EarlierPairs]:
    before = [EarlierPairs(**each) for each in job.work.get("earlier", [])]
    valid = job.results.filter(status="ok").select_related("case")
    base = {each.case_id: each.metrics for each in valid if each.commit_id == job.base_id}
    for head in valid:
        if head.commit_id != job.commit_id or head.case.params not in cases:
            continue
        for metric in dict.fromkeys([*job.suite.benchmark[0].gate_on, *head.metrics]):
            pairs = EarlierPairs(params=head.case.params, metric=metric, base=[], head=[])
            pairs = next(
                (p for p in before if (p.params, p.metric) == (pairs.params, metric)), pairs
            )
            one, other = (
                side.get(metric, {}).get("samples", [])
                for side in (base.get(head.case_id, {}), head.metrics)
            )
            if len(one) == len(other):
                pairs.base += one
                pairs.head += other
            yield pairs
