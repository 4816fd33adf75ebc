"""Projects and their commits."""

from datetime import datetime

from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.api.auth import READ, ApiRequest
from dashboard.api.paging import Page, Paging, page
from dashboard.models import Commit, Project

router = Router(tags=["projects"], auth=READ)


class ProjectItem(BaseModel):
    name: str
    repository: str
    branch: str
    public: bool
    synced_at: datetime | None
    suite_error: str = Field(description="Why the newest suite file is not in force.")

    @classmethod
    def of(cls, project: Project) -> "ProjectItem":
        return cls(
            name=project.name,
            repository=project.shown_repository,
            branch=project.branch,
            public=project.public,
            synced_at=project.synced_at,
            suite_error=project.suite_error,
        )


class CommitItem(BaseModel):
    sha: str
    position: int | None = Field(description="Counted from the root, along first parents.")
    subject: str
    author: str
    committed_at: datetime | None

    @classmethod
    def of(cls, commit: Commit) -> "CommitItem":
        return cls.model_validate(commit, from_attributes=True)


@router.get("/projects", response=Page[ProjectItem])
def list_projects(request: ApiRequest, paging: Query[Paging]) -> object:
    """Without a token, the public ones."""
    return page(request, paging, request.auth.projects(), ProjectItem.of)


@router.get("/projects/{project}", response=ProjectItem)
def get_project(request: ApiRequest, project: str) -> ProjectItem:
    return ProjectItem.of(request.auth.project(project))


@router.get("/projects/{project}/commits", response=Page[CommitItem])
def list_commits(request: ApiRequest, project: str, paging: Query[Paging]) -> object:
    """The default branch's first parents, newest first."""
    commits = request.auth.project(project).commits.on_branch()
    return page(request, paging, commits, CommitItem.of, "-position")
