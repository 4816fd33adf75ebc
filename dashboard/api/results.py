"""Results: uploading them, and reading them with every sample."""

from datetime import datetime
from typing import Annotated

from ninja import Query, Router
from pydantic import BaseModel, BeforeValidator, RootModel

from dashboard.api.auth import READ, WRITE, ApiRequest
from dashboard.api.paging import Page, Paging, given, page
from dashboard.ingest.uploads import Receipt, take_uploads
from dashboard.models import Result
from runners.protocol.fields import Name, Params, Sha
from runners.protocol.results import Check, Metric, Status, Upload

router = Router(tags=["results"], auth=READ)


class Uploads(RootModel[list[Upload]]):
    # Not a union, whose errors would describe both shapes.
    root: Annotated[
        list[Upload],
        BeforeValidator(
            lambda body: body if isinstance(body, list) else [body],
            json_schema_input_type=Upload | list[Upload],
        ),
    ]


class ResultQuery(Paging):
    commit: Sha | None = None
    benchmark: Name | None = None
    hardware: Name | None = None
    status: Status | None = None


class ResultItem(BaseModel):
    id: int
    commit: str
    benchmark: str
    params: Params
    hardware: str
    tool: str
    host: str
    purpose: str
    settings: str
    status: Status
    hidden: bool
    metrics: dict[str, Metric]
    job: int | None
    created_at: datetime
    command: str = ""
    message: str = ""
    log: str = ""
    warnings: list[str] = []
    checks: list[Check] = []

    @classmethod
    def of(cls, result: Result) -> "ResultItem":
        links = {"commit": result.commit.sha, "job": result.job_id}
        return cls.model_validate(vars(result.case) | vars(result) | result.details | links)


@router.post("/projects/{project}/results", response=Receipt, auth=WRITE)
def upload_results(request: ApiRequest, project: str, uploads: Uploads) -> Receipt:
    """Takes one upload or a list of them, up to 25 MB. Either all are stored, or none."""
    return take_uploads(request.auth.project(project), uploads.root)


@router.get("/projects/{project}/results", response=Page[ResultItem])
def list_results(request: ApiRequest, project: str, query: Query[ResultQuery]) -> object:
    """Newest first, paired and broken runs included."""
    filters = given(
        commit__sha=query.commit,
        case__benchmark=query.benchmark,
        case__hardware=query.hardware,
        status=query.status,
    )
    results = Result.objects.filter(case__project=request.auth.project(project), **filters)
    return page(request, query, results.select_related("case", "commit"), ResultItem.of, "-id")
