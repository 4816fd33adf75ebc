"""Pull requests, the merge queue, approvals, webhook deliveries and the outbox."""

from datetime import datetime

from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.api.auth import ADMIN, READ, WRITE, ApiRequest
from dashboard.api.paging import Listed, Page, Paging, given, page
from dashboard.models import Delivery, MergeGroup, Message, PullRequest, PullState
from dashboard.outbox.messages import retry_unsent
from dashboard.projects.revisions import find_commit
from dashboard.pulls import lifecycle
from runners.protocol.fields import BaseCommitText, CommitText, Name, Sha, SubjectText

router = Router(tags=["forges"], auth=READ)


class PullQuery(Paging):
    state: PullState | None = None


class PullItem(BaseModel):
    number: int = Field(examples=[20211])
    title: SubjectText
    author: str
    url: str = Field(examples=["https://github.com/vllm-project/vllm/pull/20211"])
    state: PullState
    fork: bool
    target_branch: str = Field(examples=["main"])
    head: CommitText
    base: BaseCommitText | None = Field(description="The merge base, once the head is fetched.")
    standing: str = Field(
        description="The verdict, `approval`, `cancelled`, or empty at first.",
        examples=["regression"],
    )
    waived: bool = Field(False, description="Whether it passes only because of a waiver.")
    extra_benchmarks: list[str]
    remark: str

    @classmethod
    def of(cls, pull: PullRequest) -> "PullItem":
        return cls(
            number=pull.number,
            title=pull.title,
            author=pull.author,
            url=pull.url,
            state=PullState(pull.state),
            fork=pull.fork,
            target_branch=pull.target_branch,
            head=pull.head_sha,
            base=pull.base.sha if pull.base else None,
            standing=pull.standing,
            waived=pull.waived,
            extra_benchmarks=pull.extra_benchmarks,
            remark=pull.remark,
        )


class MergeGroupItem(BaseModel):
    number: int = Field(description="The last pull request in it.", examples=[20211])
    state: PullState
    fork: bool = Field(description="Whether it runs as a fork's code.")
    target_branch: str = Field(examples=["main"])
    head: CommitText
    base: BaseCommitText = Field(description="The commit that it is queued behind.")
    standing: str = Field(description="As for a pull request.", examples=["pass"])

    @classmethod
    def of(cls, group: MergeGroup) -> "MergeGroupItem":
        return cls(
            number=group.number,
            state=PullState(group.state),
            fork=group.fork,
            target_branch=group.target_branch,
            head=group.head_sha,
            base=group.base_sha,
            standing=group.standing,
        )


class RunRequest(BaseModel):
    benchmark: Name | None = Field(None, description="Default: the gated ones that lack a result.")


class ApprovalRequest(BaseModel):
    commit: Sha = Field(description="All 40 digits, since a branch can move after it is reviewed.")


class ApprovalItem(ApprovalRequest):
    actor: str = Field(examples=["the token ci"])
    created_at: datetime


class DeliveryItem(BaseModel):
    key: str = Field(examples=["7b0c1f5e-3a52-4d1b-9c44-2f6e8a9d0b13"])
    forge: str = Field(examples=["github"])
    event: str = Field(examples=["push"])
    received_at: datetime
    due_at: datetime | None = Field(description="Null once it has been processed.")
    outcome: str

    @classmethod
    def of(cls, delivery: Delivery) -> "DeliveryItem":
        return cls(
            key=delivery.key,
            forge=delivery.forge,
            event=delivery.event,
            received_at=delivery.received_at,
            due_at=delivery.due_at,
            outcome=delivery.outcome,
        )


class MessageItem(BaseModel):
    channel: str = Field(examples=["slack"])
    summary: str = Field(examples=["vllm: regression at 4f2c9a7d1e, opened"])
    state: str = Field(description="`waiting`, `sent` or `failed`.", examples=["sent"])
    tries: int
    error: str
    written_at: datetime
    due_at: datetime | None

    @classmethod
    def of(cls, message: Message) -> "MessageItem":
        return cls(
            channel=message.channel,
            summary=message.summary,
            state=message.state,
            tries=message.tries,
            error=message.error,
            written_at=message.written_at,
            due_at=message.due_at,
        )


class Retried(BaseModel):
    messages: int


@router.get("/projects/{project}/pulls", response=Page[PullItem])
def list_pulls(request: ApiRequest, project: str, query: Query[PullQuery]) -> Listed[PullItem]:
    """Pull and merge requests, the last seen first."""
    rows = request.auth.project(project).pull_requests.filter(**given(state=query.state))
    return page(request, query, rows.select_related("base"), PullItem.of, "-id")


@router.post("/projects/{project}/pulls/{int:number}/run", response=PullItem, auth=WRITE)
def run_pull(request: ApiRequest, project: str, number: int, wanted: RunRequest) -> PullItem:
    """Does what the comment `/pacewatch run` does. It does not approve a fork's commit."""
    rows = request.auth.project(project).pull_requests.order_by("-updated_at")
    pull = get_object_or_404(rows.filter(number=number)[:1])
    lifecycle.request_run(pull, wanted.benchmark)
    return PullItem.of(pull)


@router.get("/projects/{project}/merge-queue", response=Page[MergeGroupItem])
def list_merge_groups(
    request: ApiRequest, project: str, query: Query[PullQuery]
) -> Listed[MergeGroupItem]:
    """The commits of GitHub's merge queue. Newest first."""
    rows = request.auth.project(project).merge_groups.filter(**given(state=query.state))
    return page(request, query, rows, MergeGroupItem.of, "-id")


@router.post("/projects/{project}/approvals", response=ApprovalItem, auth=ADMIN)
def approve_commit(request: ApiRequest, project: str, wanted: ApprovalRequest) -> ApprovalItem:
    """Lets one commit from a fork run. A CI job's write token cannot do this."""
    commit = find_commit(request.auth.project(project), wanted.commit, fetch=True)
    approval = lifecycle.approve(commit, f"the token {request.auth.token}")
    return ApprovalItem(commit=commit.sha, actor=approval.actor, created_at=approval.created_at)


@router.get("/projects/{project}/deliveries", response=Page[DeliveryItem], auth=ADMIN)
def list_deliveries(
    request: ApiRequest, project: str, paging: Query[Paging]
) -> Listed[DeliveryItem]:
    """The webhooks of the last 30 days, and what came of each. Newest first."""
    rows = request.auth.project(project).deliveries.defer("packed_payload")
    return page(request, paging, rows, DeliveryItem.of, "-id")


@router.get("/projects/{project}/outbox", response=Page[MessageItem], auth=ADMIN)
def list_messages(request: ApiRequest, project: str, paging: Query[Paging]) -> Listed[MessageItem]:
    """Statuses, comments and notifications. Newest first."""
    rows = request.auth.project(project).messages.defer("content")
    return page(request, paging, rows, MessageItem.of, "-id")


@router.post("/projects/{project}/outbox/retry", response=Retried, auth=ADMIN)
def retry_messages(request: ApiRequest, project: str) -> Retried:
    """Sends again, at once, the messages that have failed or are waiting for a retry."""
    return Retried(messages=retry_unsent(request.auth.project(project)))
