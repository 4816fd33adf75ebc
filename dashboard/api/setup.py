"""What an admin sets up: projects, tokens and users."""

from datetime import datetime
from typing import Literal

from django.contrib.auth.models import User
from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.accounts import tokens, users
from dashboard.api.auth import ADMIN, ApiRequest
from dashboard.api.paging import Page, Paging, page
from dashboard.api.projects import ProjectItem
from dashboard.history import following
from dashboard.models import Scope, Token
from runners.protocol.fields import Label, Name, Text

router = Router(tags=["set-up"], auth=ADMIN)


class SuiteChoice(BaseModel):
    preset: Literal["vllm"] | None = None
    text: Text = Field("", description="A suite file. With neither, the repository's own is used.")

    def given(self) -> following.GivenSuite | None:
        return following.given_suite(self.preset or "", self.text)


class ProjectRequest(BaseModel):
    name: Name
    repository: Text = Field(description="A URL, or a path on the server.")
    branch: Label = ""
    public: bool = False
    backfill: int = Field(1, ge=0, le=10_000)
    suite: SuiteChoice = SuiteChoice()


class ProjectChange(BaseModel):
    public: bool | None = None
    suite: SuiteChoice | None = None


class ProjectSettings(ProjectItem):
    webhook_secret: str
    suite_source: str
    suite_text: str


class TokenRequest(BaseModel):
    name: Name
    scope: Scope
    project: Name | None = Field(None, description="Null means every project.")


class TokenItem(TokenRequest):
    id: int
    created_at: datetime


class UserChange(BaseModel):
    admin: bool | None = None
    active: bool | None = None


class UserRequest(BaseModel):
    username: Name
    admin: bool = False


class UserItem(UserRequest):
    id: int
    active: bool

    @classmethod
    def of(cls, user: User) -> "UserItem":
        return cls(id=user.pk, username=user.username, admin=user.is_staff, active=user.is_active)


class Secret(BaseModel):
    secret: str = Field(description="It is not shown again.")


@router.post("/projects", response=ProjectItem)
def add_project(request: ApiRequest, wanted: ProjectRequest) -> ProjectItem:
    """Reads the repository's history before it answers."""
    options = wanted.model_dump(exclude={"suite"})
    return ProjectItem.of(following.follow(**options, suite=wanted.suite.given()))


@router.get("/projects/{project}/settings", response=ProjectSettings)
def get_settings(request: ApiRequest, project: str) -> ProjectSettings:
    found = request.auth.project(project)
    return ProjectSettings.model_validate(vars(found) | dict(ProjectItem.of(found)))


@router.patch("/projects/{project}/settings", response=ProjectSettings)
def change_settings(request: ApiRequest, project: str, change: ProjectChange) -> ProjectSettings:
    found = request.auth.project(project)
    if change.suite:
        following.set_suite(found, change.suite.given())
    if change.public is not None:
        following.set_public(found, change.public)
    return get_settings(request, project)


@router.get("/tokens", response=Page[TokenItem])
def list_tokens(request: ApiRequest, paging: Query[Paging]) -> object:
    """Those in force."""

    def item(token: Token) -> TokenItem:
        project = token.project.name if token.project else None
        return TokenItem.model_validate(vars(token) | {"project": project})

    return page(request, paging, Token.objects.active().select_related("project"), item)


@router.post("/tokens", response=Secret)
def create_token(request: ApiRequest, wanted: TokenRequest) -> Secret:
    project = request.auth.project(wanted.project) if wanted.project else None
    return Secret(secret=tokens.issue_token(wanted.name, wanted.scope, project))


@router.post("/tokens/{int:token}/revoke", response={204: None})
def revoke_token(request: ApiRequest, token: int) -> None:
    tokens.revoke_tokens(Token.objects.filter(pk=get_object_or_404(Token, pk=token).pk))


@router.get("/users", response=Page[UserItem])
def list_users(request: ApiRequest, paging: Query[Paging]) -> object:
    return page(request, paging, User.objects.all(), UserItem.of)


@router.post("/users", response=UserItem)
def add_user(request: ApiRequest, wanted: UserRequest) -> UserItem:
    return UserItem.of(users.add_user(wanted.username, admin=wanted.admin))


@router.patch("/users/{int:user}", response=UserItem)
def change_user(request: ApiRequest, user: int, change: UserChange) -> UserItem:
    found = get_object_or_404(User, pk=user)
    users.change_user(found, admin=change.admin, active=change.active)
    return UserItem.of(found)


@router.post("/users/{int:user}/sign-in-links", response=Secret)
def create_sign_in_link(request: ApiRequest, user: int) -> Secret:
    """A link that works once, within a day."""
    return Secret(secret=users.sign_in_link(get_object_or_404(User, pk=user)))
