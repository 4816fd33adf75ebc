"""What a gate's jobs say about one benchmark on one hardware."""

from dashboard.gates.ancestors import stand_ins
from dashboard.gates.scope import Gate, deciding_job, jobs_of
from dashboard.jobs import rounds
from dashboard.jobs.holdups import holdups
from dashboard.jobs.states import Order
from dashboard.models import Job, JobState, Worker
from runners.protocol.fields import Params
from runners.protocol.verdicts import CaseVerdict, Outcome
from runners.suite.schema import Benchmark
from runners.verdicts.ancestors import against_ancestor, without_ancestor


def paired_verdicts(gate: Gate, order: Order) -> list[CaseVerdict] | None:
    """None if no job has a say, which leaves the answer to history."""
    job = deciding_job(order) or _job_under_earlier_suite(order)
    if job is None:
        return None
    if not job.accepted_id:
        if gate.full and job.state == JobState.QUEUED and not _has_worker(job):
            return None  # A full report does not wait for hardware that is not there.
        return unmeasured(order.benchmark, order.hardware, *_progress(job))
    verdicts = rounds.with_next_step(job)
    for params, stand_in in stand_ins(gate, order, job):
        broken = [each for each in verdicts if each.params == params]
        verdicts = [each for each in verdicts if each.params != params]
        verdicts += _in_place_of(gate, broken, stand_in)
    reported = [each.params for each in verdicts]
    if order.benchmark.NAMES_ITS_CASES and not job.fails_gate:
        absent = [params for params in order.benchmark.cases() if params not in reported]
        why = f"Job {job.pk} reported nothing for this case."
        verdicts += unmeasured(order.benchmark, order.hardware, "inconclusive", why, absent)
    return verdicts


def awaited(job: Job) -> list[CaseVerdict]:
    """The pending verdicts of a job that has not ended."""
    return unmeasured(job.suite.benchmark[0], job.hardware, *_progress(job))


def unmeasured(
    benchmark: Benchmark,
    hardware: str,
    outcome: Outcome,
    why: str,
    cases: list[Params] | None = None,
) -> list[CaseVerdict]:
    """A verdict without numbers for each gated metric of these cases, by default of all."""
    return [
        CaseVerdict(
            benchmark=benchmark.name,
            params=params,
            hardware=hardware,
            metric=metric,
            verdict=outcome,
            reason="not_measured" if outcome == "inconclusive" else None,
            explanation=why,
        )
        for params in (benchmark.cases() if cases is None else cases)
        for metric in benchmark.gate_on
    ]


def hardware_hint(known: list[str], asked: str) -> str:
    """A sentence to append, in case the hardware that has no worker is misspelt."""
    return "" if asked in known or not known else f" There are workers for {', '.join(known)}."


def _job_under_earlier_suite(order: Order) -> Job | None:
    """An edit of the suite neither ends a wait nor lifts a failure. It does void a pass."""
    job = next(reversed(jobs_of(order)), None)
    return job if job and (job.fails_gate or not job.finished) else None


def _in_place_of(
    gate: Gate, broken: list[CaseVerdict], stand_in: Order | None
) -> list[CaseVerdict]:
    if not (stand_in and stand_in.base):
        return without_ancestor(broken, named_base=gate.named_base)
    job = deciding_job(stand_in)
    verdicts = rounds.with_next_step(job) if job else []
    if found := [each for each in verdicts if each.params == broken[0].params]:
        return against_ancestor(found, stand_in.base.sha)
    outcome, why = "inconclusive", "Asking the gate again queues that, if the commit may run."
    if job and not job.accepted_id:
        outcome, why = _progress(job)
    changes = {
        "verdict": outcome,
        "reason": "base_broken" if outcome == "inconclusive" else None,
        "explanation": f"Base is broken, so its ancestor {stand_in.base} is tried next. {why}",
    }
    return [each.model_copy(update=changes) if each.reason else each for each in broken]


def _has_worker(job: Job) -> bool:
    return Worker.objects.serving(job.project).available().filter(hardware=job.hardware).exists()


def _pool_is_at_zero(job: Job) -> bool:
    return not Worker.objects.serving(job.project).live().filter(hardware=job.hardware).exists()


def _progress(job: Job) -> tuple[Outcome, str]:
    if job.finished:
        return "inconclusive", f"Job {job.pk} ended with no result: {job.message}"
    if job.state == JobState.RUNNING:
        return "pending", f"Job {job.pk} is running."
    if not _has_worker(job):
        hint = hardware_hint(Worker.objects.serving(job.project).known().hardware(), job.hardware)
        return "pending", f"Job {job.pk} is queued, but no worker for {job.hardware} is live.{hint}"
    if not job.message and _pool_is_at_zero(job):
        return "pending", f"Job {job.pk} waits for the pool of {job.hardware} to start a worker."
    if not job.message and (why := holdups([job]).get(job.pk)):
        return "pending", f"Job {job.pk} is queued, but {why}."
    return "pending", f"Job {job.pk} is queued{f': {job.message}' if job.message else '.'}"
