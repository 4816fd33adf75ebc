"""Everything that is stored about two commits, of which a gate covers only a part."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from dashboard.gates.indirect import at_threshold, implied_changes
from dashboard.gates.paired import awaited
from dashboard.gates.scope import Gate
from dashboard.gates.unpaired import Histories, judge_history
from dashboard.gates.verdict import measured_verdict
from dashboard.gates.waived_cases import with_waivers
from dashboard.jobs import rounds
from dashboard.models import Case, Job, Purpose, Result
from dashboard.series.ingest.catalogue import case_key
from dashboard.series.names import choices, joined, metric_order
from dashboard.series.policy import Policy
from runners.protocol.verdicts import ANY, CaseVerdict, Verdict, gap_notes, overall
from runners.verdicts.ancestors import ancestor_notes
from runners.verdicts.ranking import rank, severity


@dataclass(frozen=True)
class Compared:
    """The verdicts on one case's metrics, the worst gated one first."""

    key: str
    verdicts: list[CaseVerdict]

    @property
    def benchmark(self) -> str:
        return self.verdicts[0].benchmark

    @property
    def description(self) -> str:
        first = self.verdicts[0]
        return joined(choices(Case(params=first.params)), first.hardware)

    @property
    def explanations(self) -> list[str]:
        """Of the worst verdicts. Beside those, another metric's "no change" would mislead."""
        worst = self.verdicts[0].verdict
        gated = (each.explanation for each in self.verdicts if each.gated and each.verdict == worst)
        return list(dict.fromkeys(filter(None, gated)))


@dataclass(frozen=True)
class Comparison:
    # Over every case. `gate` is the part that decides a merge.
    verdict: Verdict
    gate: Verdict
    cases: list[Compared]
    # The paired jobs between the two commits, and those that an indirect change follows from.
    jobs: list[Job] = field(default_factory=list)
    # The paired jobs between the two commits that have not ended.
    waiting: list[Job] = field(default_factory=list)

    @property
    def gated_rows(self) -> list[tuple[Compared, CaseVerdict]]:
        """The worst first."""
        rows = [(case, each) for case in self.cases for each in case.verdicts if each.gated]
        return sorted(rows, key=lambda row: rank(row[1], missing_first=self.gate.scope.full))

    @property
    def counts(self) -> list[tuple[str, int]]:
        return list(Counter(verdict.verdict for _, verdict in self.gated_rows).items())

    @property
    def indirect(self) -> bool:
        return any(case.indirect for case in self.verdict.cases)

    @property
    def unused_jobs(self) -> list[Job]:
        """The jobs whose every verdict gave way to another job's."""
        shown = {(each.key, each.change, each.pairs) for each in self.verdict.cases}
        return [
            job
            for job in ([] if self.indirect else self.jobs)
            if all(each.pairs for each in job.case_verdicts)
            and not any((each.key, each.change, each.pairs) in shown for each in job.case_verdicts)
        ]

    @property
    def may_get_more_pairs(self) -> bool:
        asked = (job for job in self.jobs if job.purpose == Purpose.GATE)
        newest = {(job.benchmark, job.hardware): job for job in asked}
        return any(map(rounds.may_go_on, newest.values()))

    @property
    def waivable(self) -> list[CaseVerdict]:
        """The gate's own cases, and those that are shown beside them or in their place."""
        own = {case.key: case for case in self.gate.cases}
        return [*self.gate.cases, *(c for c in self.verdict.cases if own.get(c.key) != c)]

    @property
    def has_pairs_that_the_gate_lacks(self) -> bool:
        """Whether one of the gate's cases is shown by the pairs of a confirmation or a probe."""
        unpaired = {case.key for case in self.gate.cases if not case.pairs}
        return any(case.pairs and case.key in unpaired for case in self.verdict.cases)


def comparison_of(gate: Gate) -> Comparison:
    """Of a case's answers, pairs come first, then the gate's, history's and an indirect one."""
    answer = measured_verdict(gate)
    own = _by_case(answer.cases)
    cases = own | _from_history(gate, skip={key for key in own if _has_answer(own[key])})
    paired = _paired_jobs(gate)
    jobs = [job for job in paired if job.accepted_id]
    for job in jobs:
        for key, found in _by_case(_verdicts_of(job)).items():
            if not any(each.pairs or each.is_repair for each in own.get(key, [])):
                cases[key] = found
    waiting = [job for job in paired if not job.finished]
    covered = {each.name for each in gate.benchmarks}
    for job in waiting:
        # The gate answers for its own benchmarks. A failure that is known does not wait.
        if job.purpose == Purpose.GATE and job.benchmark not in covered:
            failed = {
                key for key, found in cases.items() if any(v.fails and v.pairs for v in found)
            }
            cases |= {k: v for k, v in _by_case(awaited(job)).items() if k not in failed}
    undecided = {key for key, found in cases.items() if _is_undecided(found)}
    direct = cases.keys() - undecided
    for implied in implied_changes(gate):
        if found_here := {k: v for k, v in _by_case(implied.verdicts).items() if k not in direct}:
            cases |= found_here
            jobs += [job for job in implied.jobs if job not in jobs]
    merged = [verdict for found in cases.values() for verdict in found]
    # The gate lists a benchmark that has no worker as missing, though it may have results.
    answered = {each.benchmark for each in merged if each.hardware != ANY}
    merged = [each for each in merged if each.hardware != ANY or each.benchmark not in answered]
    whole = with_waivers(gate, answer if cases == own else _widened(answer, merged))
    compared = [Compared(k, sorted(v, key=badness)) for k, v in _by_case(whole.cases).items()]
    compared.sort(key=lambda each: rank(each.verdicts[0], missing_first=gate.full))
    whole.cases = [verdict for each in compared for verdict in each.verdicts]
    return Comparison(whole, with_waivers(gate, answer), compared, jobs, waiting)


def key_of(case: Case | CaseVerdict) -> str:
    """What a comparison knows a case by. It leaves the tool out."""
    return case_key(case.benchmark, case.params, case.hardware, "")


def badness(verdict: CaseVerdict) -> tuple[bool, int, float, tuple[int, str]]:
    """The order of one case's metrics."""
    return *severity(verdict), metric_order(verdict.metric)


def results_behind(gate: Gate, compared: Compared) -> tuple[Result | None, Result | None]:
    """Base's and head's: those of the last paired job, or else the last of their history."""
    first = compared.verdicts[0]
    base = gate.project.commits.get(sha=first.ancestor) if first.ancestor else gate.base
    stored = Result.objects.filter(
        commit__in=[gate.head, base],
        case__benchmark=first.benchmark,
        case__hardware=first.hardware,
        hidden=False,
    )
    rows = stored.select_related("case", "environment", "job").defer("job__work", "job__verdicts")
    results = [result for result in rows.order_by("pk") if key_of(result.case) == compared.key]
    pair = (base.pk if base else 0, gate.head.pk)
    paired = [r for r in results if r.job and (r.job.base_id, r.job.commit_id) == pair]
    if first.indirect:
        paired = [r for r in results if r.job and r.job.base_id]
    history = [r for r in results if not (r.job and r.job.base_id)]
    newest = {result.commit_id: result for result in paired or history}
    return newest.get(pair[0]), newest.get(pair[1])


def _widened(gate: Verdict, cases: list[CaseVerdict]) -> Verdict:
    """A verdict on more than the gate covers. Its scope is one under which a gate would."""
    shown = {(case.benchmark, case.hardware) for case in cases}
    names = {case.benchmark for case in cases}
    beyond = names - {case.benchmark for case in gate.cases}
    gaps = [
        gap
        for gap in gate.not_covered
        if gap.benchmark not in beyond and (gap.benchmark, gap.hardware) not in shown
    ]
    scope = gate.scope.model_copy(update={"benchmarks": sorted(names)}) if beyond else gate.scope
    notes = [*ancestor_notes(cases), *gap_notes(gaps)]
    changes = {"cases": cases, "scope": scope, "not_covered": gaps, "notes": notes}
    return gate.model_copy(update={"verdict": overall(cases), **changes})


def _verdicts_of(job: Job) -> Iterator[CaseVerdict]:
    policy = Policy(job.project)
    for verdict in rounds.with_next_step(job):
        coarse = job.purpose == Purpose.BISECT and not verdict.fails
        threshold = policy.threshold(verdict.benchmark, verdict.metric)
        judged = at_threshold(verdict, threshold) if coarse else verdict
        same = judged.verdict == verdict.verdict
        yield judged if same else judged.model_copy(update={"explanation": ""})


def _is_undecided(verdicts: list[CaseVerdict]) -> bool:
    """Whether an indirect change would say more than these verdicts do."""
    return overall(verdicts) == "inconclusive" and not any(each.pairs for each in verdicts)


def _by_case(verdicts: Iterable[CaseVerdict]) -> dict[str, list[CaseVerdict]]:
    cases = defaultdict(list)
    for verdict in verdicts:
        cases[key_of(verdict)].append(verdict)
    return dict(cases)


def _has_answer(verdicts: list[CaseVerdict]) -> bool:
    return any(each.head is not None or each.verdict != "inconclusive" for each in verdicts)


def _paired_jobs(gate: Gate) -> list[Job]:
    jobs = gate.head.jobs.filter(base=gate.base, base__isnull=False).prefetch_related("project")
    return [job for job in jobs.order_by("pk") if gate.scope.allows(job.benchmark, job.hardware)]


def _from_history(gate: Gate, skip: set[str]) -> dict[str, list[CaseVerdict]]:
    histories = Histories(gate)
    cases = histories.unpaired(
        case
        for case in histories.judgeable()
        if gate.scope.allows(case.benchmark, case.hardware) and key_of(case) not in skip
    )
    family = sum(len(each.gate_on) for each in cases)
    return _by_case(verdict for each in cases for verdict in judge_history(gate, each, family)[0])
