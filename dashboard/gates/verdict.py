"""Gives a gate's verdict from what is stored. It starts nothing."""

from collections.abc import Iterator

from dashboard.gates import gaps
from dashboard.gates.paired import hardware_hint, paired_verdicts, unmeasured
from dashboard.gates.scope import Gate
from dashboard.gates.stored import Stored, stored_verdicts
from dashboard.gates.waived_cases import with_waivers
from dashboard.jobs.holdups import holdups
from dashboard.jobs.states import Order
from dashboard.models import Job, Worker
from dashboard.series.ingest.catalogue import case_key
from runners.protocol.results import OWN_TOOL
from runners.protocol.verdicts import CaseVerdict, Outcome, Verdict, gap_notes, overall
from runners.verdicts.ancestors import ancestor_notes
from runners.verdicts.judging import gated_metric_count


def verdict_of(gate: Gate) -> Verdict:
    return with_waivers(gate, measured_verdict(gate))


def measured_verdict(gate: Gate) -> Verdict:
    """The verdict before any waiver."""
    orders = gate.orders()
    paired = {
        (order.benchmark.name, order.hardware): verdicts
        for order in orders
        if (verdicts := paired_verdicts(gate, order))
    }
    stored = stored_verdicts(gate, gated_metric_count([o.benchmark for o in orders]), paired)
    from_suite = [
        case
        for order in orders
        for case in paired.get((order.benchmark.name, order.hardware))
        or _from_history(gate, order, stored)
    ]
    cases = [*from_suite, *stored.uploads, *gaps.missing_cases(gate, from_suite, stored.uploads)]
    not_covered = gaps.gaps(gate, cases, stored)
    return Verdict(
        verdict=overall(cases),
        base=gate.base.sha if gate.base else None,
        head=gate.head.sha,
        base_tag=gate.base.tag if gate.base else None,
        head_tag=gate.head.tag,
        cases=cases,
        scope=gate.scope,
        not_covered=not_covered,
        notes=[
            *_notes(gate, empty=not cases),
            *ancestor_notes(cases),
            *gaps.failures_outside(gate, cases, stored),
            *gap_notes(not_covered),
            *stored.notes,
        ],
    )


def _from_history(gate: Gate, order: Order, stored: Stored) -> list[CaseVerdict]:
    benchmark, found, missing = order.benchmark, [], []
    for params in benchmark.cases():
        key = case_key(benchmark.name, params, order.hardware, OWN_TOOL)
        found += stored.measured.get(key, [])
        missing += [] if key in stored.measured else [params]
    if missing:
        outcome, why = gate.obstacle or _why_unmeasured(gate, order)
        found += unmeasured(benchmark, order.hardware, outcome, why, missing)
    return found


def _why_unmeasured(gate: Gate, order: Order) -> tuple[Outcome, str]:
    if order.base is None:
        return "inconclusive", "There is no base to compare with."
    workers = Worker.objects.serving(gate.project).available().filter(hardware=order.hardware)
    if gate.full and not workers.exists():
        hint = hardware_hint(gate.known_hardware, order.hardware)
        return "inconclusive", f"No worker for {order.hardware} is live.{hint}"
    jobs = Job.objects.unfinished().history().filter(commit__in=[order.commit, order.base])
    if job := jobs.filter(
        benchmark=order.benchmark.name, hardware__in=[order.hardware, ""]
    ).first():
        why = holdups([job]).get(job.pk)
        return "pending", f"Job {job.pk} is {job.state}{f', but {why}' if why else ''}."
    return "inconclusive", "Not measured at both commits. Ask the gate, or measure them in pairs."


def _notes(gate: Gate, *, empty: bool) -> Iterator[str]:
    if not gate.head.fetched:
        yield (
            f"{gate.head} has not been fetched, so only its uploads can be judged, "
            "against a base that you name. A POST fetches it."
        )
    elif gate.base is None:
        yield f"{gate.head} has no parent and no merge base. Name a base."
    elif gate.base == gate.head:
        yield "Base and head are the same commit, so any difference is noise."
    yield from gate.project.suite.warnings()
    if empty:
        yield "There is nothing to judge: no benchmark is gated, and head has no uploads."
