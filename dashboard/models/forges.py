"""What forges have told us, and how to answer them. `dashboard.pulls` writes these."""

from typing import Self, TypeVar

from django.db import models
from django.utils import timezone

from dashboard.models.projects import Commit, Project


class ForgeKind(models.TextChoices):
    GITHUB = "github", "GitHub"
    GITLAB = "gitlab", "GitLab"


class ForgeAccess(models.Model):
    """A project's token or App on its forge. Without one, no forge's API is called."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=ForgeKind)
    api_url = models.TextField()
    # The repository's name on the forge: `owner/name`.
    path = models.TextField()
    token = models.TextField()  # Never shown.
    # Set for a GitHub App, whose `token` is then the last one that its key has got.
    app_id = models.BigIntegerField(null=True)
    private_key = models.TextField(blank=True)  # Never shown.
    token_made_at = models.DateTimeField(null=True)
    # Set when the forge says that the rate limit is spent.
    paused_until = models.DateTimeField(default=timezone.now)
    # When changed pull requests were last polled for, when that last succeeded, and the last error.
    polled_at = models.DateTimeField(default=timezone.now)
    known_until = models.DateTimeField(default=timezone.now)
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.path} at {self.api_url}" + (
            f", as the App {self.app_id}" * bool(self.app_id)
        )

    @property
    def secret(self) -> str:
        """What the admin gave: the App's key, or the personal token."""
        return self.private_key if self.app_id else self.token


class Delivery(models.Model):
    """An authentic webhook request."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="deliveries")
    forge = models.CharField(max_length=16)
    # The forge's id for it, which a redelivery repeats.
    key = models.CharField(max_length=200)
    event = models.CharField(max_length=200)
    packed_payload = models.BinaryField()
    received_at = models.DateTimeField(default=timezone.now)
    # When to work on it next. Null once it is dealt with.
    due_at = models.DateTimeField(null=True, db_index=True)
    tries = models.IntegerField(default=0)
    # What came of it, or why it waits.
    outcome = models.TextField(blank=True)
    # Set on a push until a fetch has succeeded, and has written its outcome.
    awaits_fetch = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_delivery")]
        indexes = [
            models.Index(
                fields=["project"], condition=models.Q(awaits_fetch=True), name="waiting_pushes"
            )
        ]

    def __str__(self) -> str:
        return f"{self.forge} {self.event}"


class RefusedDelivery(models.Model):
    """The latest webhook request that got this status. Nothing of its body is kept."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="refused_deliveries")
    forge = models.CharField(max_length=16)
    status = models.IntegerField()
    reason = models.TextField()
    received_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "forge", "status"], name="one_refusal")
        ]

    def __str__(self) -> str:
        return f"Refused with {self.status}. {self.reason}"


class PullState(models.TextChoices):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


class PullStanding(models.TextChoices):
    """The overall verdict on a pull request's head, or why there is none."""

    PASS = "pass"
    REGRESSION = "regression"
    BROKEN = "broken"
    INCONCLUSIVE = "inconclusive"
    PENDING = "pending"
    APPROVAL = "approval"  # The head comes from a fork, and waits for a maintainer.
    CANCELLED = "cancelled"


class Candidate(models.Model):
    """A commit that someone wants merged, and that gets a status."""

    forge = models.CharField(max_length=16, choices=ForgeKind)
    number = models.IntegerField()
    state = models.CharField(max_length=16, choices=PullState, default=PullState.OPEN)
    fork = models.BooleanField()
    target_branch = models.TextField(blank=True)
    head_sha = models.CharField(max_length=40)
    # When Pacewatch first saw that head.
    head_seen_at = models.DateTimeField(default=timezone.now)

    # Null until the head is fetched. A pull request's `base` is the merge base with its target.
    head = models.ForeignKey(Commit, models.CASCADE, null=True, related_name="+")
    base = models.ForeignKey(Commit, models.CASCADE, null=True, related_name="+")
    # The benchmarks that were asked for at this head, beyond the gated ones.
    extra_benchmarks = models.JSONField(default=list)
    # When to try fetching the head next. Null once that is given up.
    fetch_at = models.DateTimeField(null=True, default=timezone.now)
    # When its comparisons were queued. Null while that is still to do.
    asked_at = models.DateTimeField(null=True)

    # Empty until the head is first judged.
    standing = models.CharField(max_length=16, choices=PullStanding, blank=True)
    # Whether `standing` is a pass only because of a waiver.
    waived = models.BooleanField(default=False, db_default=False)
    # The answer to the last command, or why the head cannot be compared.
    remark = models.TextField(blank=True)
    # Whether `remark` is the error of a failed fetch, which a successful fetch removes.
    remark_is_fetch_error = models.BooleanField(default=False)
    # Digests of the inputs to `standing`: first the candidate's own, then the project's.
    judged_from = models.CharField(max_length=16, blank=True)

    project: "models.ForeignKey[Project, Project]"

    class Meta:
        abstract = True

    def row(self) -> models.QuerySet[Self]:
        return type(self)._default_manager.filter(pk=self.pk)


_Row = TypeVar("_Row", bound=Candidate)


class CandidateQuerySet(models.QuerySet[_Row]):
    def open(self) -> Self:
        return self.filter(state=PullState.OPEN)

    def with_commits(self) -> Self:
        return self.select_related("project", "head", "base")


class PullRequestQuerySet(CandidateQuerySet["PullRequest"]):
    pass


class MergeGroupQuerySet(CandidateQuerySet["MergeGroup"]):
    pass


class PullRequest(Candidate):
    """A pull request or a merge request."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="pull_requests")
    title = models.TextField(blank=True)
    author = models.TextField(blank=True)
    # Its page on the forge: an http(s) address, or empty.
    url = models.TextField(blank=True)
    source_branch = models.TextField(blank=True)
    # By the forge's clock, so that an event that comes late changes nothing.
    updated_at = models.DateTimeField(default=timezone.now)
    # When Pacewatch saw this head take the place of another. Null for the first that it knew.
    pushed_at = models.DateTimeField(null=True)
    # When to ask whether the head is a trusted author's. Null once that is settled.
    trust_at = models.DateTimeField(null=True, default=timezone.now)
    comment_id = models.BigIntegerField(null=True)
    # The GitLab pipeline that has the last status.
    pipeline = models.JSONField(null=True)

    objects = PullRequestQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "forge", "number"], name="one_pull_request")
        ]

    def __str__(self) -> str:
        return f"{'!' if self.forge == ForgeKind.GITLAB else '#'}{self.number}"


class MergeGroup(Candidate):
    """What a merge queue makes of pull request `number` and of all those ahead of it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="merge_groups")
    # The group ahead of it, or else the target branch's tip.
    base_sha = models.CharField(max_length=40)

    objects = MergeGroupQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "head_sha"], name="one_merge_group")
        ]

    def __str__(self) -> str:
        return f"#{self.number} in the merge queue"


class Approval(models.Model):
    """A maintainer's permission to run one commit from outside the repository."""

    commit = models.OneToOneField(Commit, models.CASCADE, related_name="approval")
    actor = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Approved by {self.actor}"
