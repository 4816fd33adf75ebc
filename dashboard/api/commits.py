"""Commits and tags."""

from datetime import datetime

from ninja import Path, Query, Router
from pydantic import BaseModel, Field

from dashboard.api.auth import READ, ApiRequest
from dashboard.api.paging import Page, Paging, page, rows_of
from dashboard.history.revisions import find_commit
from dashboard.models import Tag
from dashboard.reading.commits import Standing, search, standings
from runners.protocol.fields import Label, Name

router = Router(tags=["commits"], auth=READ)


class CommitQuery(Paging):
    q: Label = Field("", description="Words of the subject or author, or the start of a SHA.")


class CommitItem(BaseModel):
    sha: str
    position: int | None = Field(description="Counted from the root, along first parents.")
    first_parent: str
    subject: str
    author: str
    committed_at: datetime | None
    tags: list[str]
    results: dict[str, int] = Field(description="How many history results have each status.")
    incident: int | None = Field(description="One that names it as the culprit.")

    @classmethod
    def of(cls, standing: Standing) -> "CommitItem":
        incident = {"incident": standing.incident.pk if standing.incident else None}
        return cls.model_validate(vars(standing.commit) | vars(standing) | incident)


class TagItem(BaseModel):
    name: str
    commit: str
    position: int | None

    @classmethod
    def of(cls, tag: Tag) -> "TagItem":
        return cls(name=tag.name, commit=tag.commit.sha, position=tag.commit.position)


@router.get("/projects/{project}/commits", response=Page[CommitItem])
def list_commits(request: ApiRequest, project: str, query: Query[CommitQuery]) -> object:
    """The default branch's first parents, newest first."""
    found = request.auth.project(project)
    rows = search(found.commits.on_branch(), query.q)
    commits, following = rows_of(request, query, rows, "-position")
    return {"items": list(map(CommitItem.of, standings(found, commits))), "next": following}


@router.get("/projects/{project}/commits/{path:revision}", response=CommitItem)
def get_commit(request: ApiRequest, project: str, revision: Path[Name]) -> CommitItem:
    """By its SHA or the start of it, a branch or a tag."""
    found = request.auth.project(project)
    return CommitItem.of(standings(found, [find_commit(found, revision)])[0])


@router.get("/projects/{project}/tags", response=Page[TagItem])
def list_tags(request: ApiRequest, project: str, paging: Query[Paging]) -> object:
    tags = request.auth.project(project).tags.select_related("commit")
    return page(request, paging, tags, TagItem.of)
