from django.contrib import messages
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache

from dashboard.sign_in_links import user_of_link


@never_cache
def by_link(request: HttpRequest, user: int, token: str) -> HttpResponse:
    if found := user_of_link(user, token):
        login(request, found)
        return redirect("home")
    messages.error(request, "That link has been used or has expired.")
    return redirect("sign-in")
