from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboard.models import Project
from dashboard.views.access import project_page


@project_page
def compare(request: HttpRequest, project: Project) -> HttpResponse:
    return redirect(f"/api/v1/projects/{project}/gate?{request.GET.urlencode()}")
