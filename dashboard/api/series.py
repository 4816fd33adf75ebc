"""Series and their points."""

from django.shortcuts import get_object_or_404
from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.api.auth import READ, ApiRequest
from dashboard.api.paging import Page, Paging, given, page
from dashboard.models import Series
from runners.protocol.fields import Name, Params

router = Router(tags=["series"], auth=READ)


class SeriesQuery(Paging):
    benchmark: Name | None = None
    metric: Name | None = None
    hardware: Name | None = None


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
    filters = given(
        case__benchmark=query.benchmark, case__hardware=query.hardware, metric=query.metric
    )
    series = Series.objects.of(request.auth.project(project)).filter(**filters)
    return page(request, query, series, SeriesItem.of)


@router.get("/projects/{project}/series/{int:series}/points", response=Page[PointItem])
def list_points(request: ApiRequest, project: str, series: int, paging: Query[Paging]) -> object:
    """One per measured commit of the default branch, oldest ancestor first."""
    found = get_object_or_404(Series.objects.of(request.auth.project(project)), pk=series)
    columns = ["commit__sha" if name == "commit" else name for name in PointItem.model_fields]
    rows = found.points.on_branch().values_list(*columns, named=True)
    return page(request, paging, rows, _point, "position")


def _point(row: tuple[object, ...]) -> PointItem:
    return PointItem.model_validate(dict(zip(PointItem.model_fields, row, strict=True)))
