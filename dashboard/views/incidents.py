from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboard.models import Project
from dashboard.views.access import project_page


@project_page
def incident_detail(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    return redirect(f"/api/v1/projects/{project}/incidents/{pk}")
