"""Signing in by password, by link or through a provider, and choosing a password."""

import re
from typing import Any, cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from dashboard.accounts import throttle
from dashboard.accounts.providers import Provider
from dashboard.accounts.roles import provider_of
from dashboard.accounts.sign_in_links import user_of_link
from dashboard.pages.widgets.access import signed_in_only

_TOO_MANY = f"Too many tries. Wait {throttle.PERIOD.seconds // 60} minutes, or use a sign-in link."
# How chat programs name themselves when they fetch a link to show a preview of it.
_PREVIEWER = re.compile(r"bot\b|preview|facebookexternalhit|whatsapp|synapse", re.IGNORECASE)


class _LimitedForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        assert self.request, "LoginView passes it"
        name = self.cleaned_data.get("username", "")
        if not throttle.admit(name, self.request.META.get("REMOTE_ADDR", "")):
            raise ValidationError(_TOO_MANY, code="limited")
        return super().clean()


class ByPassword(LoginView):
    template_name = "sign_in.html"
    form_class = _LimitedForm

    def get_context_data(self, **more: Any) -> dict[str, Any]:
        return super().get_context_data(providers=settings.SIGN_IN_PROVIDERS.values(), **more)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        throttle.clear_attempts(form.cleaned_data["username"])
        return super().form_valid(form)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_invalid(form)
        if form.has_error(NON_FIELD_ERRORS, "limited"):
            response.status_code, response["Retry-After"] = 429, throttle.PERIOD.seconds
        return response


@never_cache
def by_link(request: HttpRequest, user: int, token: str) -> HttpResponse:
    if found := user_of_link(user, token):
        if _only_looks(request):
            return render(request, "sign_in_link.html")
        login(request, found)
        request.session["by_link"] = True
        return _ask_for_password(request, found)
    messages.error(
        request, "That link no longer works. A link expires, and ends when its user signs in."
    )
    return redirect("sign-in")


def _ask_for_password(request: HttpRequest, user: User) -> HttpResponse:
    if user.has_usable_password():
        return redirect("home")
    if user.is_superuser:  # Made by the server's own command, which can always print another link.
        messages.info(request, "That link is now spent. Set a password under Account.")
        return redirect("home")
    return redirect("account")


def _only_looks(request: HttpRequest) -> bool:
    """Whether no person is behind the request. If one is after all, the page has a button."""
    if request.method != "GET":
        return request.method != "POST"
    ahead = request.headers.get("Sec-Purpose") or request.headers.get("Purpose")
    return bool(ahead or _PREVIEWER.search(request.headers.get("User-Agent", "")))


@never_cache
@require_POST
def to_provider(request: HttpRequest, key: str) -> HttpResponse:
    """Answers with a page that goes on by itself, since our policy lets no form lead elsewhere."""
    from dashboard.pages.sign_in import oauth

    provider, wanted = _provider(key), request.POST.get("next", "")
    own = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    if url := oauth.begin(request, provider, wanted if own else ""):
        return render(request, "sign_in_elsewhere.html", {"provider": provider, "url": url})
    return redirect("sign-in")


@never_cache
@require_GET
def from_provider(request: HttpRequest, key: str) -> HttpResponse:
    from dashboard.pages.sign_in import oauth

    return oauth.finish(request, _provider(key))


def _provider(key: str) -> Provider:
    providers: dict[str, Provider] = settings.SIGN_IN_PROVIDERS
    if key not in providers:
        raise Http404
    return providers[key]


@signed_in_only
def account(request: HttpRequest) -> HttpResponse:
    """Sets a password. A user who signed in by link need not give the old one."""
    user = cast(User, request.user)
    if provider_of(user):  # A password would still work after they have left their team.
        return render(request, "account.html")
    afresh = request.session.get("by_link") or not user.has_usable_password()
    form = (SetPasswordForm if afresh else PasswordChangeForm)(user, request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop("by_link", None)
        messages.success(request, "Your password is set.")
        return redirect("home")
    return render(request, "account.html", {"form": form})
