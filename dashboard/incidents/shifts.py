"""Matches what series show now with the shifts on record, so that none is recorded twice."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from django.db.models import Prefetch

from dashboard.incidents import grouping
from dashboard.incidents.candidates import Candidate, noise_beside
from dashboard.incidents.findings import Findings
from dashboard.incidents.gaps import Gaps, remainder
from dashboard.incidents.membership import Span
from dashboard.models import Commit, Direction, Job, Series, Shift
from dashboard.series.policy import Watch

Status = Shift.Status
# New points refine a shift's two levels. A smaller change of either is not worth a write.
_SAME_LEVEL = 1e-3
_FACTS = [
    *("status", "stage", "detected", "direction", "before", "after", "old_value", "new_value"),
    *("incident", "rerun", "proof"),
]


def known_shifts(series: Collection[Series] | Collection[int]) -> defaultdict[int, list[Shift]]:
    """By series, those at commits on the default branch."""
    reruns = Prefetch("rerun", Job.objects.only("base", "commit"))
    shifts = list(Shift.objects.filter(series__in=series).prefetch_related(reruns).order_by("pk"))
    load_commits(shifts)
    found = defaultdict(list)
    for shift in shifts:
        if shift.before.position is not None and shift.after.position is not None:
            found[shift.series_id].append(shift)
    return found


def load_commits(shifts: Sequence[Shift]) -> None:
    """Loads each commit once, where a join would build it again for every shift."""
    commits = Commit.objects.in_bulk({pk for s in shifts for pk in (s.before_id, s.after_id)})
    for shift in shifts:
        shift.before, shift.after = commits[shift.before_id], commits[shift.after_id]


def save_shifts(shifts: Iterable[Shift]) -> None:
    # An upsert, since `bulk_update` takes seconds to build its query for a thousand rows.
    Shift.objects.bulk_create(
        shifts, update_conflicts=True, unique_fields=["id"], update_fields=_FACTS
    )


def record(findings: Iterable[Findings]) -> None:
    """Call it under the project's lock. The number of queries does not grow with the series."""
    changes = _Changes()
    for each in findings:
        if each.watch.benchmark:
            changes.suspect(each)
        else:
            changes.follow_history(each)
    changes.save()


@dataclass
class _Changes:
    new: list[Shift] = field(default_factory=list)
    edited: dict[int, Shift] = field(default_factory=dict)
    # The new and edited shifts that history alone vouches for.
    standing: list[Shift] = field(default_factory=list)
    withdrawn: list[Shift] = field(default_factory=list)
    gaps: Gaps = field(default_factory=Gaps)

    def suspect(self, found: Findings) -> None:
        """For a series that a worker can rerun. The rerun decides what becomes of each shift."""
        watch, known = found.watch, list(found.known)
        for old, new in found.breaks:
            unseen = Span(old.position, new.position).without(map(Span.of, known))
            self.gaps.suspect(watch, unseen, (new.value, new.value))
        # Single points first, and narrow ranges before wide ones.
        for candidate in sorted(found.candidates, key=lambda each: _urgency(watch, each)):
            if not candidate.detected:
                self._suspect_step(watch, candidate, known)
                continue
            same = [s for s in _same(watch, candidate, known) if _may_be(watch, s, candidate)]
            if not same:
                known.append(self._add(watch, candidate, Status.SUSPECTED))
            elif not any(shift.detected for shift in same):
                if all(shift.status == Status.DISMISSED for shift in same):
                    # The rerun of one point showed nothing, yet the level has stayed. Look wider.
                    known.append(self._add(watch, candidate.widened(1), Status.SUSPECTED))
                    continue
                for shift in same:
                    shift.detected = True
                self.edited |= {shift.pk: shift for shift in same if shift.pk}

    def _suspect_step(self, watch: Watch, candidate: Candidate, known: list[Shift]) -> None:
        """For a move between neighbouring points. Shifts among its commits may not be all of it."""
        span = Span(candidate.before.position, candidate.after.position)
        levels = candidate.old_value, candidate.new_value
        near = [shift for shift in known if span.overlaps(Span.of(shift))]
        same = [s for s in _same(watch, candidate, near) if _covers(watch, s, levels)]
        within = [shift for shift in near if span.holds(Span.of(shift))]
        rest = span.without(map(Span.of, [*same, *within]))
        if not rest or any(_was_rerun_across(shift, candidate) for shift in within):
            return
        # Until a pair has shown it, the size of a gap is a guess, and explains nothing.
        sized = [s for s in within if s.status != Status.DISMISSED and (s.paired or not s.gap)]
        steps = [(shift.old_value, shift.new_value) for shift in sized]
        if not (steps or same):
            known.append(self._add(watch, candidate, Status.SUSPECTED))
            return
        changes = [span, *(Span.of(s) for s in known if s.status != Status.DISMISSED)]
        noise = noise_beside(candidate.line, changes)
        if (ratio := remainder(levels, steps, watch.threshold, noise)) != 1:
            self.gaps.suspect(watch, rest, (levels[0], levels[0] * ratio))

    def follow_history(self, found: Findings) -> None:
        """For a series that cannot be rerun. Later points may move a shift, or withdraw it."""
        unmatched = list(found.known)
        for candidate in found.candidates:
            if not (same := _same(found.watch, candidate, unmatched)):
                self.standing.append(self._add(found.watch, candidate, Status.UNCONFIRMED))
                continue
            shift = min(same, key=lambda s: abs((s.after.position or 0) - candidate.after.position))
            unmatched.remove(shift)
            if shift.rerun_id is None and not _describes(shift, candidate):
                shift.series, shift.status = found.watch.series, Status.UNCONFIRMED
                _place(shift, candidate)
                self.edited[shift.pk] = shift
                self.standing.append(shift)
        self.withdrawn += [
            shift
            for shift in unmatched
            if shift.status == Status.UNCONFIRMED and (shift.after.position or 0) in found.seen
            if shift not in found.unseen
        ]

    def save(self) -> None:
        load_commits([*self.new, *self.edited.values()])
        Shift.objects.bulk_create(self.new)
        save_shifts(self.edited.values())
        self.gaps.save()
        grouping.withdraw_all(self.withdrawn)
        grouping.file_all(self.standing)

    def _add(self, watch: Watch, candidate: Candidate, status: Status) -> Shift:
        direction = watch.direction(candidate.old_value, candidate.new_value)
        shift = Shift(
            series=watch.series, status=status, direction=direction, detected=candidate.detected
        )
        _place(shift, candidate)
        self.new.append(shift)
        return shift


def _covers(watch: Watch, shift: Shift, levels: tuple[float, float]) -> bool:
    """Whether a shift around or beside a step may be that step.

    A rerun that found no change across a range does not rule out a gain and a loss within it. So a
    move of the environment stands only for a step of its own size, to its own level.
    """
    if shift.status == Status.ENVIRONMENT:
        moved = [(shift.old_value, shift.new_value)]
        same_size = remainder(levels, moved, watch.threshold, 0) == 1
        return same_size and _ends_alike(watch, shift, levels)
    return shift.status != Status.DISMISSED


def _may_be(watch: Watch, shift: Shift, detected: Candidate) -> bool:
    """Whether a nearby shift may be the change that the detector found.

    A shift that was put down to the environment is not, if the two end at different levels.
    """
    if shift.status != Status.ENVIRONMENT or shift.detected:
        return True
    return _ends_alike(watch, shift, (detected.old_value, detected.new_value))


def _ends_alike(watch: Watch, shift: Shift, levels: tuple[float, float]) -> bool:
    return remainder(levels, [(levels[0], shift.new_value)], watch.threshold, 0) == 1


def _was_rerun_across(shift: Shift, candidate: Candidate) -> bool:
    ends = candidate.before.commit_id, candidate.after.commit_id
    return shift.rerun is not None and (shift.rerun.base_id, shift.rerun.commit_id) == ends


def _urgency(watch: Watch, candidate: Candidate) -> tuple[bool, int, bool]:
    """Where a host takes over, two lines can read one step as a loss and as a gain.

    The loss goes first, since that reading stands if the rerun gives no result.
    """
    gain = watch.direction(candidate.old_value, candidate.new_value) == Direction.IMPROVEMENT
    return candidate.detected, candidate.after.position - candidate.before.position, gain


def _same(watch: Watch, candidate: Candidate, shifts: Sequence[Shift]) -> list[Shift]:
    direction = watch.direction(candidate.old_value, candidate.new_value)
    return [
        shift
        for shift in shifts
        if shift.direction == direction
        and not (shift.gap and shift.status == Status.DISMISSED)
        and candidate.overlaps(shift.before.position or 0, shift.after.position or 0)
    ]


def _place(shift: Shift, candidate: Candidate) -> None:
    """The commits get only their ids and positions here. `save` loads the rest."""
    shift.before, shift.after = (
        Commit(pk=dot.commit_id, position=dot.position)
        for dot in (candidate.before, candidate.after)
    )
    shift.old_value, shift.new_value = candidate.old_value, candidate.new_value


def _describes(shift: Shift, candidate: Candidate) -> bool:
    commits = (candidate.before.commit_id, candidate.after.commit_id)
    levels = [(shift.old_value, candidate.old_value), (shift.new_value, candidate.new_value)]
    return (
        shift.status == Status.UNCONFIRMED
        and (shift.before_id, shift.after_id) == commits
        and all(abs(new - old) <= _SAME_LEVEL * abs(old) for old, new in levels)
    )
