"""Paired comparisons that Pacewatch asks for by itself, and what they showed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Q, QuerySet

from dashboard import wakeups
from dashboard.incidents import clues
from dashboard.incidents.answers import checks_answers, judge_answers
from dashboard.jobs import states
from dashboard.jobs.assignments import terms_of, work_of
from dashboard.jobs.noise import noise_to_borrow
from dashboard.models import Case, Commit, Job, Priority, Purpose, Series
from dashboard.series.policy import Policy
from runners.protocol.fields import Params
from runners.protocol.metrics import ANSWER_DISTANCE
from runners.protocol.results import Metric
from runners.protocol.verdicts import CaseVerdict
from runners.stats.comparison import Judgement
from runners.suite.schema import Benchmark, Suite
from runners.verdicts.judging import Judge

CHANGED = ("regression", "improvement")
_MOST_PACKAGES = 8
# A comparison in which a commit crashes is tried this often, since one crash may be chance.
_TRIES = 2
# The probes that compare a suspect with its parent, because its diff or its gate points to it.
HINTED = Q(work__has_key="hinted")
# A probe that chance has moved leads the search to its own commit, so it cannot also be the proof.
# One that a hint chose beforehand can.
_MAY_DECIDE = ~Q(purpose=Purpose.BISECT) | HINTED


@dataclass(frozen=True)
class Answer:
    """What a comparison says of one series. It has no job if the suite cannot run the series."""

    job: Job | None
    # None if either commit gave no valid samples.
    judgement: Judgement | None = None

    @property
    def pending(self) -> bool:
        return self.job is not None and not self.job.finished

    @property
    def ended(self) -> bool:
        """Whether it has told all that it will."""
        return self.job is None or self.job.accepted_id is not None

    @property
    def stopped(self) -> bool:
        """Whether it was cancelled or given up, which says nothing about the commits."""
        return not self.pending and not self.ended

    @property
    def changed(self) -> bool:
        return self.judgement is not None and self.judgement.outcome in CHANGED


def benchmark_for(policy: Policy, series: Series) -> Benchmark | None:
    benchmark = policy.benchmark(series.case)
    if checks_answers(benchmark, series):
        return benchmark
    return benchmark if benchmark and series.metric in benchmark.gate_on else None


def ask(policy: Policy, series: Sequence[Series], base: Commit, head: Commit) -> dict[int, Answer]:
    """By series, its comparison of two commits. One that exists is used, or else one is queued."""
    answers = {each.pk: Answer(None) for each in series}
    groups = defaultdict(list)
    for each in series:
        if benchmark_for(policy, each):
            groups[each.case.benchmark, each.case.hardware].append(each)
    for group in groups.values():
        benchmark = benchmark_for(policy, group[0])
        assert benchmark, "the group has only series that the suite runs"
        jobs = _comparisons(benchmark, group[0].case, base, head.jobs.filter(_MAY_DECIDE))
        known = [Pairs(job) for job in jobs]
        found = {each.pk: _best(known, each) for each in group}
        missing = {each.case_id: each.case for each in group if not found[each.pk]}
        if missing:
            cases, repeat = list(missing.values()), str(jobs[0].pk) if jobs else ""
            new = Answer(queue(Purpose.CONFIRM, benchmark, cases, base, head, repeat))
        answers |= {pk: answer or new for pk, answer in found.items()}
    return answers


def probes(benchmark: Benchmark, series: Series, commits: Sequence[Commit]) -> dict[int, Answer]:
    """By their index in `commits`, the latest probes against the first of them."""
    index = {commit.pk: number for number, commit in enumerate(commits)}
    jobs = Job.objects.filter(purpose=Purpose.BISECT, commit__in=commits[1:])
    found: dict[int, Answer] = {}
    for job in _comparisons(benchmark, series.case, commits[0], jobs):
        if index[job.commit_id] not in found and (pairs := Pairs(job)).covers(series.case):
            found[index[job.commit_id]] = Answer(job, pairs.judgement(series))
    return found


def on_record(benchmark: Benchmark, series: Series, base: Commit, head: Commit) -> list[Answer]:
    """Every comparison of two commits that covers the series, newest first."""
    known = map(Pairs, _comparisons(benchmark, series.case, base, head.jobs.all()))
    return [Answer(each.job, each.judgement(series)) for each in known if each.covers(series.case)]


def _comparisons(benchmark: Benchmark, case: Case, base: Commit, jobs: QuerySet[Job]) -> list[Job]:
    """Those that ran the benchmark as it is set today, newest first."""
    jobs = jobs.filter(base=base, benchmark=benchmark.name, hardware=case.hardware, fork=False)
    if not (found := list(jobs.select_related("commit").order_by("-pk"))):
        return []
    today = Suite.model_validate(base.project.suite.only(benchmark)).settings_digest(benchmark)
    return [
        job for job in found if (suite := job.suite).settings_digest(suite.benchmark[0]) == today
    ]


def _best(known: Sequence["Pairs"], series: Series) -> Answer | None:
    """None if it takes a new comparison.

    A gate may have stopped before it could see a small change, so only a change counts.
    """
    broken = []
    # A change that nothing in the commits accounts for, and that waits for a second to agree.
    doubted: Answer | None = None
    for pairs in (each for each in known if each.covers(series.case)):
        answer = Answer(pairs.job, pairs.judgement(series))
        if answer.changed:
            if not clues.lacks_a_cause(pairs.job, series):
                return answer
            if doubted and (both := _together(doubted, answer)):
                return both
            doubted = doubted or answer
        elif pairs.job.purpose == Purpose.CONFIRM and not doubted:
            if answer.judgement or not answer.ended:
                return answer
            broken.append(answer)
    return broken[0] if len(broken) >= _TRIES else None


def _together(newer: Answer, older: Answer) -> Answer | None:
    """What two comparisons that each showed a change say. None unless they are independent."""
    if all(each.job and each.job.purpose == Purpose.GATE for each in (newer, older)):
        return None  # A gate's later round builds on the samples of its earlier one.
    if newer.judgement and older.judgement and newer.judgement.outcome != older.judgement.outcome:
        return Answer(newer.job, replace(newer.judgement, outcome="inconclusive"))
    return newer


def queue(
    purpose: Purpose,
    benchmark: Benchmark,
    cases: Sequence[Case],
    base: Commit,
    head: Commit,
    repeat: str = "",
    *,
    hinted: bool = False,
) -> Job:
    choices = benchmark.cases()
    wanted = {_choice(case.params, choices[0]) for case in cases}
    params = [each for each in choices if _choice(each, each) in wanted]
    hardware = cases[0].hardware
    order = states.Order(purpose, benchmark, hardware, head, base, cases=params, repeat=repeat)
    noise = [known.model_dump() for known in noise_to_borrow(order)]
    wakeups.wake_workers()
    family = len(params) * len(benchmark.gate_on)
    mark = {"hinted": True} if hinted else {}
    return states.enqueue(order, Priority.INVESTIGATION, family=family, noise=noise, **mark)


def _choice(params: Params, like: Params) -> frozenset[tuple[str, object]]:
    """Leaves out the parameters that an external tool has added to the matrix's."""
    return frozenset((name, params.get(name)) for name in like)


class Pairs:
    """The samples of one comparison, read once for all its series."""

    def __init__(self, job: Job) -> None:
        self.job, work = job, terms_of(job)
        benchmark = job.suite.benchmark[0]
        self._judge = Judge(benchmark, job.hardware, work.family, work.noise)
        self._cases = work.cases or benchmark.cases()
        self._choices = {_choice(each, each) for each in self._cases}
        valid = job.results.filter(status="ok").values_list("case", "commit", "metrics")
        self._metrics = {(case, commit): metrics for case, commit, metrics in valid}

    def covers(self, case: Case) -> bool:
        return _choice(case.params, self._cases[0]) in self._choices

    def judgement(self, series: Series) -> Judgement | None:
        """None if either commit gave no valid samples of the series."""
        if series.metric == ANSWER_DISTANCE:
            return judge_answers(self.job, series)
        base, head = (
            self._metrics.get((series.case_id, commit or 0), {}).get(series.metric)
            for commit in (self.job.base_id, self.job.commit_id)
        )
        if base is None or head is None:
            return None
        params = series.case.params
        return self._judge.compare(params, series.metric, Metric(**base), Metric(**head))


def judgement(job: Job, series: Series) -> Judgement | None:
    return Pairs(job).judgement(series)


VerdictKey = tuple[frozenset[tuple[str, object]], str]


def verdict_key(series: Series) -> VerdictKey:
    return frozenset(series.case.params.items()), series.metric


def verdicts_of(job: Job) -> dict[VerdictKey, CaseVerdict]:
    return {(frozenset(each.params.items()), each.metric): each for each in job.case_verdicts}


def explanation(job: Job, series: Series) -> str:
    """The cause that the comparison named, and the packages that differ between its commits."""
    verdict = verdicts_of(job).get(verdict_key(series))
    return " ".join(filter(None, [verdict.explanation if verdict else "", _package_changes(job)]))


def _package_changes(job: Job) -> str:
    work = work_of(job)
    before, after = work.base.packages if work.base else {}, work.head.packages
    changes = [
        f"{name} {before.get(name, 'absent')} → {after.get(name, 'absent')}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]
    more = f", and {len(changes) - _MOST_PACKAGES} more" if len(changes) > _MOST_PACKAGES else ""
    listed = ", ".join(changes[:_MOST_PACKAGES])
    return f"Installed packages differ: {listed}{more}." if changes else ""
