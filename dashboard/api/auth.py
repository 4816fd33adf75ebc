"""Who is calling, and which projects they may see."""

from dataclasses import dataclass

from django.db.models import Q, QuerySet
from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from dashboard.errors import NotFoundError
from dashboard.models import Project, Scope, Token

_CHANGING = (Scope.WRITE, Scope.ADMIN)
_NEEDS_TOKEN = "Send a token as `Authorization: Bearer TOKEN`."


@dataclass(frozen=True)
class Caller:
    token: Token | None = None
    signed_in: bool = False

    def projects(self) -> QuerySet[Project]:
        if self.token and self.token.project_id:
            return Project.objects.filter(Q(pk=self.token.project_id) | Q(public=True))
        everything = self.token or self.signed_in
        return Project.objects.all() if everything else Project.objects.filter(public=True)

    def project(self, name: str) -> Project:
        """A private project and one that does not exist give the same answer."""
        if name.isprintable() and (project := self.projects().filter(name=name).first()):
            return project
        if self.token or self.signed_in:
            raise NotFoundError(f"There is no project {name!r}.")
        raise HttpError(401, f"There is no public project {name!r}. {_NEEDS_TOKEN}")


class Bearer(HttpBearer):
    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self.scope = scope

    def __call__(self, request: HttpRequest) -> Caller:
        if "Authorization" in request.headers:
            return self.authenticate(request, request.headers["Authorization"])
        if self.scope != Scope.READ:  # A session cookie only reads, so CSRF cannot reach the API.
            raise HttpError(401, _NEEDS_TOKEN)
        return Caller(signed_in=request.user.is_authenticated)

    def authenticate(self, request: HttpRequest, token: str) -> Caller:
        scheme, _, secret = token.partition(" ")
        if scheme.lower() != "bearer":
            raise HttpError(401, _NEEDS_TOKEN)
        found = Token.objects.matching(secret.strip())
        if found is None:
            raise HttpError(401, "The token is unknown or revoked.")
        if not found.allows(self.scope):
            raise HttpError(403, f"This needs a token of scope {self.scope}, not {found.scope}.")
        named = request.resolver_match.kwargs.get("project") if request.resolver_match else None
        if self.scope in _CHANGING and found.project and found.project.name != named:
            raise HttpError(403, f"The token is limited to the project {found.project}.")
        return Caller(found)


READ = Bearer(Scope.READ)
WRITE = Bearer(Scope.WRITE)
ADMIN = Bearer(Scope.ADMIN)
WORKER = Bearer(Scope.WORKER)


class ApiRequest(HttpRequest):
    """A request that django-ninja has authenticated."""

    auth: Caller
