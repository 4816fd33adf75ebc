"""Who may see a project's pages."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse

from dashboard.models import Project

View = Callable[..., HttpResponse]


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
        return redirect_to_login(request.get_full_path())

    return with_project
