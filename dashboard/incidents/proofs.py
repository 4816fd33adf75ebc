"""Moves shifts to the commits at which their own comparison showed them."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Exists, OuterRef

from dashboard.incidents import grouping, reruns, second_looks
from dashboard.incidents.confirmation import take_levels
from dashboard.incidents.gaps import Gaps, remainder
from dashboard.incidents.membership import Span
from dashboard.incidents.reruns import Answer
from dashboard.incidents.shifts import load_commits, save_shifts
from dashboard.models import Commit, Incident, Job, Shift
from dashboard.series.policy import Policy, Watch
from runners.stats.comparison import Judgement

Status, Stage = Shift.Status, Shift.Stage


@dataclass(frozen=True)
class Step:
    """A comparison that showed a change."""

    before: Commit
    after: Commit
    answer: Answer

    @property
    def judged(self) -> Judgement:
        assert self.answer.judgement, "only a judgement shows a change"
        return self.answer.judgement

    @property
    def direction(self) -> str:
        return self.judged.outcome

    @property
    def span(self) -> Span:
        return Span(self.before.position or 0, self.after.position or 0)


def place_lead(incident: Incident, lead: Shift, steps: Sequence[Step], policy: Policy) -> None:
    """The incident keeps the largest step. Each other step is filed as a shift of its own."""
    gaps = Gaps()
    _suspect_the_rest(gaps, lead, steps, policy)
    second_looks.within([lead])
    others = lead.series.shifts.filter(status=Status.CONFIRMED, stage=Stage.NARROWED)
    on_record = set(others.exclude(pk=lead.pk).values_list("before", "after"))
    new = [step for step in steps if (step.before.pk, step.after.pk) not in on_record]
    same_way = [step for step in new if step.direction == lead.direction]
    main = max(same_way, key=lambda step: abs(step.judged.change), default=None)
    parts = [
        _move(Shift(series=lead.series, detected=True, rerun_id=lead.rerun_id), step)
        for step in new
        if step is not main
    ]
    lead.stage = Stage.NARROWED
    if main:
        _move(lead, main)
    elif steps:  # Other shifts of its series have found all that it showed.
        lead.status = Status.DISMISSED
    lead.save()
    Shift.objects.bulk_create(parts)
    gaps.save()
    probes = list(incident.probes.values_list("pk", flat=True))
    if main:
        grouping.keep_for_its_opener(incident, lead)
    grouping.refresh_all([incident.pk], [lead.series_id])
    grouping.file_all(parts)
    for part in parts:
        assert part.incident, "filing gives every shift one"
        part.incident.probes.add(*probes)
    incident.refresh_from_db()


def check_waiting(incident: Incident, policy: Policy) -> Job | None:
    """Compares the waiting series across the incident's commits. Those that show nothing leave.

    Returns a job that was called off, if the only series left wait for such jobs.
    """
    assert incident.lead, "a narrowed incident has one"
    before, after = incident.lead.before, incident.lead.after
    waiting = incident.shifts.standing().filter(stage=Stage.WAITING)
    under_way = incident.probes.unfinished().filter(
        base=before,
        commit=after,
        benchmark=OuterRef("series__case__benchmark"),
        hardware=OuterRef("series__case__hardware"),
    )
    shifts = list(waiting.exclude(Exists(under_way)).select_related("series__case"))
    if not shifts:
        return None
    load_commits(shifts)
    answers = reruns.ask(policy, [shift.series for shift in shifts], before, after)
    incident.probes.add(*{answer.job for answer in answers.values() if answer.job})
    ended = [
        (shift, answers[shift.series_id]) for shift in shifts if answers[shift.series_id].ended
    ]
    shown = {
        shift: Step(before, after, answer)
        for shift, answer in ended
        if answer.judgement and answer.judgement.outcome == shift.direction
    }
    second_looks.within(list(shown))
    gaps = Gaps()
    for shift, step in shown.items():
        _suspect_the_rest(gaps, shift, [step], policy)
        _move(shift, step)
    save_shifts(shown)
    gaps.save()
    if ended:
        grouping.part(incident, [shift.pk for shift, _ in ended if shift not in shown])
        grouping.refresh_all([incident.pk], [shift.series_id for shift in shown])
    stopped = [answer.job for answer in answers.values() if answer.stopped]
    return stopped[0] if stopped and len(stopped) == waiting.count() else None


def doubt(incident: Incident, lead: Shift) -> None:
    """For a lead that 0.1.0 placed by probes alone, or whose rerun no longer shows the change."""
    base, head = (lead.rerun.base, lead.rerun.commit) if lead.rerun else (None, lead.after)
    if base and head.position is not None and (base, head) != (lead.before, lead.after):
        lead.before, lead.after = base, head
    else:
        lead.status = Status.UNCONFIRMED
    lead.save()
    grouping.refresh_all([incident.pk], [lead.series_id])
    incident.refresh_from_db()


def _move(shift: Shift, step: Step) -> Shift:
    shift.before, shift.after = step.before, step.after
    shift.stage, shift.proof = Stage.NARROWED, step.answer.job
    take_levels(shift, step.judged)
    return shift


def _suspect_the_rest(gaps: Gaps, shift: Shift, steps: Sequence[Step], policy: Policy) -> None:
    """If the steps do not add up to the shift, there is another change among its commits."""
    series, old = shift.series, shift.old_value
    threshold = policy.threshold(series.case.benchmark, series.metric)
    levels = [(step.judged.base, step.judged.head) for step in steps]
    error = max((step.judged.error or 0 for step in steps), default=0)
    if steps and (ratio := remainder((old, shift.new_value), levels, threshold, error)) != 1:
        rest = Span.of(shift).without(step.span for step in steps)
        gaps.suspect(Watch(series, threshold, None), rest, (old, old * ratio))
