from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path, register_converter
from django.urls.converters import StringConverter

from dashboard.api.app import api
from dashboard.views import (
    assets,
    compare,
    health,
    imports,
    incidents,
    jobs,
    projects,
    sign_in,
    webhooks,
)


class ProjectName(StringConverter):
    regex = "[A-Za-z0-9._-]+"


register_converter(ProjectName, "project")

urlpatterns = [
    path("", projects.home, name="home"),
    path("projects/<project:name>/", projects.trends, name="project"),
    path("projects/<project:name>/jobs/", jobs.job_list, name="jobs"),
    path("projects/<project:name>/jobs/<int:pk>/", jobs.job_detail, name="job"),
    path("projects/<project:name>/incidents/<int:pk>/", incidents.incident_detail, name="incident"),
    path("projects/<project:name>/compare/", compare.compare, name="compare"),
    path("projects/<project:name>/imports/", imports.imports, name="imports"),
    path("fleet/", projects.home, name="fleet"),
    path("sign-in/", LoginView.as_view(template_name="sign_in.html"), name="sign-in"),
    path("sign-in/<int:user>/<str:token>/", sign_in.by_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("webhooks/<str:forge>/<project:name>", webhooks.webhook, name="webhook"),
    path("webhooks/<str:forge>/<project:name>/", webhooks.webhook),
    path("api/v1/", api.urls),
    path("healthz", health.healthz),
    path(f"assets/plotly-{assets.PLOTLY_VERSION}.min.js", assets.plotly_js, name="plotly-js"),
]
