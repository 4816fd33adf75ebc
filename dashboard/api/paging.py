"""Pages lists by a key, so that a page costs the same wherever it lies."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest
from pydantic import BaseModel, Field

Item = TypeVar("Item", bound=BaseModel)
LARGEST_ID = 2**63 - 1


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    after: int | None = Field(None, ge=0, le=LARGEST_ID, description="Follow `next` to set it.")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None


def page(
    request: HttpRequest,
    paging: Paging,
    rows: QuerySet[Any, Any],
    item: Callable[[Any], BaseModel],
    order: str = "id",
) -> dict[str, object]:
    """`order` names a unique integer field, with `-` before it for newest first."""
    key = order.removeprefix("-")
    if paging.after is not None:
        rows = rows.filter(**{f"{key}__{'gt' if key == order else 'lt'}": paging.after})
    found = list(rows.order_by(order)[: paging.limit + 1])
    following = None
    if len(found) > paging.limit:
        found.pop()
        query = request.GET.copy()
        query["after"] = str(getattr(found[-1], key))
        following = request.build_absolute_uri(f"?{query.urlencode()}")
    return {"items": [item(row) for row in found], "next": following}


def given(**filters: object) -> dict[str, object]:
    """The filters that the caller set."""
    return {name: value for name, value in filters.items() if value is not None}
