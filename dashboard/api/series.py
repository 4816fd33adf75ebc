"""Series and their points."""

from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.api.auth import READ, ApiRequest
from dashboard.api.paging import Page, Paging, given, page
from dashboard.history.revisions import find_commit
from dashboard.models import Project, Series
from dashboard.reading.series import Filters
from runners.errors import InputError
from runners.protocol.fields import Label, Name, Params

router = Router(tags=["series"], auth=READ)


class CaseQuery(Paging):
    benchmark: Label = ""
    model: Label = ""
    modality: Label = ""
    concurrency: Label = ""
    hardware: Label = ""

    def filters(self) -> Filters:
        return Filters(**self.model_dump(include=set(Filters._fields)))


class SeriesQuery(CaseQuery):
    metric: Label = ""
    tool: Label = ""


class PointQuery(Paging):
    since: Name | None = Field(None, description="A commit or tag, itself included.")
    until: Name | None = None


class SeriesItem(BaseModel):
    id: int
    benchmark: str
    params: Params
    metric: str
    hardware: str
    tool: str
    unit: str
    better: str
    noise: float | None = Field(description="The relative scatter of one point.")
    detectable_change: float | None = Field(description="The smallest step that history shows.")

    @classmethod
    def of(cls, series: Series) -> "SeriesItem":
        return cls.model_validate(vars(series.case) | vars(series))


class PointItem(BaseModel):
    commit: str
    position: int
    value: float = Field(description="The median of the commit's history samples.")
    low: float = Field(description="The lowest sample.")
    high: float
    count: int
    host: str
    settings: str = Field(description="Points with different settings are not comparable.")


@router.get("/projects/{project}/series", response=Page[SeriesItem])
def list_series(request: ApiRequest, project: str, query: Query[SeriesQuery]) -> object:
    found = request.auth.project(project)
    filters = given(metric=query.metric or None, case__tool=query.tool or None)
    series = Series.objects.of(found).filter(**filters)
    if query.filters()._replace(metric="").given():
        series = series.filter(case__in=list(filter(query.filters().admit, found.cases.all())))
    return page(request, query, series, SeriesItem.of)


@router.get("/projects/{project}/series/{int:series}/points", response=Page[PointItem])
def list_points(request: ApiRequest, project: str, series: int, query: Query[PointQuery]) -> object:
    """One per measured commit of the default branch, oldest ancestor first."""
    owner = request.auth.project(project)
    found = get_object_or_404(Series.objects.of(owner), pk=series)
    window = given(
        position__gte=_position(owner, query.since), position__lte=_position(owner, query.until)
    )
    columns = ["commit__sha" if name == "commit" else name for name in PointItem.model_fields]
    rows = found.points.on_branch().filter(**window).values_list(*columns, named=True)
    return page(request, query, rows, _point, "position")


def _position(project: Project, revision: str | None) -> int | None:
    if revision is None:
        return None
    if (position := find_commit(project, revision).position) is None:
        raise InputError(f"{revision!r} is not on {project.branch}.")
    return position


def _point(row: tuple[object, ...]) -> PointItem:
    return PointItem.model_validate(dict(zip(PointItem.model_fields, row, strict=True)))
