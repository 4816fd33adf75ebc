"""Who may see a page, and who may change what."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from dashboard.accounts.roles import may_change
from dashboard.models import Project
from runners.errors import PacewatchError

View = Callable[..., HttpResponse]


class ViewerError(PermissionDenied):
    """A viewer has asked for what only members may do."""


class Onward(NamedTuple):
    """The result of a button that leads to another page than its own."""

    message: str
    url: str


def project_page(view: View) -> View:
    """Gives the view the project in place of its name.

    To a visitor, a private project looks the same as one that does not exist.
    """

    @wraps(view)
    def with_project(request: HttpRequest, name: str, **more: Any) -> HttpResponse:
        if project := Project.objects.visible_to(request.user).filter(name=name).first():
            return view(request, project, **more)
        if request.user.is_authenticated:
            raise Http404
        return _to_sign_in(request)

    return with_project


def signed_in_only(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, *args: Any, **more: Any) -> HttpResponse:
        return view(request, *args, **more) if request.user.is_active else _to_sign_in(request)

    return checked


def members_only(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, *args: Any, **more: Any) -> HttpResponse:
        if not may_change(request.user):
            raise ViewerError
        return view(request, *args, **more)

    return signed_in_only(checked)


def admins_only(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, *args: Any, **more: Any) -> HttpResponse:
        if not request.user.is_staff:
            raise PermissionDenied
        return view(request, *args, **more)

    return signed_in_only(checked)


def action(change: Callable[..., str | Onward]) -> View:
    """Wraps a button's POST handler. Its result, or its error, is shown on the button's page."""

    @require_POST
    @wraps(change)
    def view(request: HttpRequest, *args: Any, **more: Any) -> HttpResponse:
        try:
            done = change(request, *args, **more)
        except PacewatchError as error:
            messages.error(request, sentence(error))
            return redirect(_origin(request))
        message, url = done if isinstance(done, Onward) else (done, _origin(request))
        messages.success(request, message)
        return redirect(url)

    return view


# First words of an error that are safe to capitalise. Any other may be a name or a path.
_PLAIN_OPENINGS = {"a", "an", "cannot", "give", "it", "no", "that", "the", "there", "this"}


def sentence(error: Exception) -> str:
    """Makes a sentence of an error message, which is written to follow "error: " on a terminal."""
    text = str(error)
    if text.partition(" ")[0] in _PLAIN_OPENINGS:
        text = text[0].upper() + text[1:]
    return text if "\n" in text or text.endswith((".", "?")) else f"{text}."


def _origin(request: HttpRequest) -> str:
    referrer = request.headers.get("Referer", "")
    own = url_has_allowed_host_and_scheme(referrer, request.get_host())
    return referrer if own and "/" in referrer else "/"


def _to_sign_in(request: HttpRequest) -> HttpResponse:
    return redirect_to_login(
        _origin(request) if request.method == "POST" else request.get_full_path()
    )
