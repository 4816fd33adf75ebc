"""Changes in history, and their triage. `dashboard.incidents` writes them."""

from typing import Self

from django.db import models
from django.utils import timezone

from dashboard.models.jobs import Job
from dashboard.models.projects import Commit, Project
from dashboard.models.series import Series
from dashboard.models.summaries import Summary


class Direction(models.TextChoices):
    REGRESSION = "regression"
    IMPROVEMENT = "improvement"


class IncidentState(models.TextChoices):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    ACCEPTED = "accepted"  # The new level is the baseline.
    NOISE = "noise"
    FIXED = "fixed"


UNRESOLVED = (IncidentState.OPEN, IncidentState.ACKNOWLEDGED)


class IncidentQuerySet(models.QuerySet["Incident"]):
    def unresolved(self) -> Self:
        return self.filter(state__in=UNRESOLVED)

    def with_commits(self) -> Self:
        return self.select_related("first", "last")


class Incident(models.Model):
    """The series that changed at the same commits, triaged as one."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="incidents")
    direction = models.CharField(max_length=16, choices=Direction)
    # One of the commits from `first` to `last`, both included, made the change.
    first = models.ForeignKey(Commit, models.CASCADE, related_name="+")
    last = models.ForeignKey(Commit, models.CASCADE, related_name="+")
    # Whether a paired rerun has shown it. Uploaded series cannot be rerun.
    confirmed = models.BooleanField(default=False)
    # Whether its one commit has been compared with its parent, for each confirmed series.
    proved = models.BooleanField(default=False)
    # The size of its largest relative change, without a sign.
    impact = models.FloatField(default=0)
    explanation = models.TextField(blank=True)

    # Whether comparisons are under way, to narrow its range or to check a series against it.
    narrowing = models.BooleanField(default=False)
    # The cheapest affected series, once bisection has chosen it, and the comparisons made of it.
    lead = models.ForeignKey("Shift", models.SET_NULL, null=True, related_name="+")
    probes = models.ManyToManyField(Job, related_name="+")
    # The series that left it, because they did not change at its commits.
    parted = models.ManyToManyField(Series, related_name="+")
    # The series that its first notice named. Null for one that was restored, or opened by 0.1.0.
    opened_for = models.ForeignKey(Series, models.SET_NULL, null=True, related_name="+")

    state = models.CharField(max_length=16, choices=IncidentState, default=IncidentState.OPEN)
    # Whether a person chose the state.
    triaged = models.BooleanField(default=False)
    owner = models.CharField(max_length=200, blank=True)
    note = models.TextField(blank=True)
    link = models.URLField(max_length=2000, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = IncidentQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.direction} at {self.culprit or f'{self.first} to {self.last}'}"

    @property
    def culprit(self) -> Commit | None:
        return self.last if self.first_id == self.last_id else None

    @property
    def on_branch(self) -> bool:
        """False once a force-push or a change of branch has dropped some of its commits."""
        return self.last.position is not None

    @property
    def withdrawn(self) -> bool:
        """A change whose commits left the branch is stored as noise, though it was real."""
        return self.state == IncidentState.NOISE and not (self.triaged or self.on_branch)

    @property
    def shown_state(self) -> str:
        return "withdrawn" if self.withdrawn else self.state

    @property
    def unconfirmed(self) -> bool:
        """Whether it claims more than pairs have shown. Whatever names its commits says so."""
        return not (self.proved if self.first_id == self.last_id else self.confirmed)

    def vouches_for(self, shift: "Shift") -> bool:
        """Whether pairs tie one of its shifts to its commits."""
        return shift.status == Shift.Status.CONFIRMED and not self.unconfirmed

    def outdate_summaries(self) -> None:
        """Call it after changing the incident's state, on which its series' summaries depend."""
        Summary.objects.filter(pk__in=self.shifts.values("series")).outdate()


class ShiftQuerySet(models.QuerySet["Shift"]):
    def standing(self) -> Self:
        """The shifts that count as a change in the code."""
        return self.filter(status__in=STANDING)


class Shift(models.Model):
    """One series' move from one level to another."""

    class Status(models.TextChoices):
        SUSPECTED = "suspected"  # Its paired rerun is still to come.
        CONFIRMED = "confirmed"
        UNCONFIRMED = "unconfirmed"  # It shows, and no pair has tied it to its incident.
        ENVIRONMENT = "environment"  # The old commit has moved too, so no commit is to blame.
        DISMISSED = "dismissed"

    class Stage(models.TextChoices):
        FOUND = "found"
        RETRIED = "retried"  # It is unconfirmed, and someone has asked for its rerun again.
        WAITING = "waiting"  # A rerun showed it, and its pair at its incident's commits is to come.
        NARROWED = "narrowed"  # Its range is as narrow as it will get.

    series = models.ForeignKey(Series, models.CASCADE, related_name="shifts")
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="shifts")
    status = models.CharField(max_length=16, choices=Status, db_index=True)
    direction = models.CharField(max_length=16, choices=Direction)
    # The last commit known to be at the old level, and the first known to be at the new one.
    before = models.ForeignKey(Commit, models.CASCADE, related_name="+")
    after = models.ForeignKey(Commit, models.CASCADE, related_name="+")
    old_value = models.FloatField()
    new_value = models.FloatField()
    # Whether the detector found it, and not just one suspicious point.
    detected = models.BooleanField(default=False)
    # Whether it is a stretch of commits that nothing accounts for, and no move between two points.
    gap = models.BooleanField(default=False)
    stage = models.CharField(max_length=16, choices=Stage, default=Stage.FOUND)
    # The comparison of the range in which it was found, and that of the range it was narrowed to.
    rerun = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    proof = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    # The status to which it returns, if the commits that a force-push dropped are put back.
    dropped_as = models.CharField(max_length=16, choices=Status, blank=True)
    recovered = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects = ShiftQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.series} between {self.before} and {self.after}"

    @property
    def change(self) -> float | None:
        """Relative to the old level. None if that is zero."""
        return (self.new_value - self.old_value) / abs(self.old_value) if self.old_value else None

    @property
    def paired(self) -> bool:
        """Whether a rerun has shown it, at whatever commit within its range."""
        return self.status == self.Status.CONFIRMED or self.stage == self.Stage.WAITING

    @property
    def proved(self) -> bool:
        """Whether `after` has been compared with its own parent, and showed this change."""
        narrowed = (self.status, self.stage) == (self.Status.CONFIRMED, self.Stage.NARROWED)
        return narrowed and self.after.first_parent == self.before.sha


STANDING = (Shift.Status.CONFIRMED, Shift.Status.UNCONFIRMED)
# The shifts that are not noise, whether the code moved or the machine.
REAL = (*STANDING, Shift.Status.ENVIRONMENT)


class IncidentEvent(models.Model):
    """A line of an incident's record."""

    class Kind(models.TextChoices):
        OPENED = "opened"
        NARROWED = "narrowed"
        RECOVERED = "recovered"
        WITHDRAWN = "withdrawn"
        REOPENED = "reopened"
        TRIAGED = "triaged"

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="events")
    kind = models.CharField(max_length=16, choices=Kind)
    text = models.TextField()
    # Empty when Pacewatch did it.
    actor = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.text


class WaiverQuerySet(models.QuerySet["Waiver"]):
    def standing(self) -> Self:
        return self.filter(withdrawn_at=None)


class Waiver(models.Model):
    """An admin's decision that a failing gate may pass."""

    head = models.ForeignKey(Commit, models.CASCADE, related_name="waivers")
    base = models.ForeignKey(Commit, models.CASCADE, null=True, related_name="+")
    reason = models.TextField()
    actor = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    # Each `WaivedCase` that the admin saw. Null in a waiver from 0.1.0, which covers every case.
    cases = models.JSONField(null=True)
    withdrawn_at = models.DateTimeField(null=True)
    withdrawn_by = models.CharField(max_length=200, blank=True)

    objects = WaiverQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Waived by {self.actor}: {self.reason}"
