"""Stores results, and keeps the points in step with them."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from dashboard.ingest.catalogue import Catalogue
from dashboard.ingest.points import points_from
from dashboard.models import (
    Artifact,
    Commit,
    Environment,
    Job,
    Point,
    Project,
    Purpose,
    Result,
    Series,
)
from dashboard.models.jobs import HISTORY_PURPOSES
from dashboard.models.packing import pack
from runners.protocol.results import CaseResult

_DETAILS = {"command", "message", "log", "warnings", "checks"}
_LOG_TAIL = 16_000
_BATCH = 2000


@dataclass(frozen=True)
class Batch:
    """Results that were taken at one commit on one host."""

    commit: Commit
    hardware: str
    host: str
    purpose: Purpose
    results: Sequence[CaseResult]
    environment: Environment | None = None
    job: Job | None = None
    # Only a restore sets these.
    hidden: bool = False
    created_at: datetime | None = None


@transaction.atomic
def store(project: Project, batches: Sequence[Batch]) -> list[Result]:
    """All or nothing."""
    project.lock()
    catalogue = Catalogue(project)
    reported = [(batch, result) for batch in batches for result in batch.results]
    rows = [_row(batch, result, catalogue) for batch, result in reported]
    Result.objects.bulk_create(rows, batch_size=_BATCH)
    Artifact.objects.bulk_create(
        Artifact(result=row, name=name, packed_json=pack(json.dumps(content)))
        for row, (_, result) in zip(rows, reported, strict=True)
        for name, content in result.artifacts.items()
    )
    _refresh_points([row for row in rows if row.purpose in HISTORY_PURPOSES], catalogue)
    return rows


@transaction.atomic
def set_hidden(result: Result, hidden: bool) -> None:
    project = result.case.project
    project.lock()
    result.hidden = hidden
    result.save(update_fields=["hidden"])
    _refresh_points([result], Catalogue(project))


def _row(batch: Batch, result: CaseResult, catalogue: Catalogue) -> Result:
    case = catalogue.case(result, batch.hardware)
    # A run that failed is never stored as a time. An invalid one keeps its numbers as evidence.
    metrics = {} if result.status == "failed" else result.metrics
    for name, metric in metrics.items() if result.status == "ok" else []:
        catalogue.register(case, name, metric)
    details = result.model_dump(include=_DETAILS, exclude_defaults=True)
    if result.log:
        details["log"] = result.log[-_LOG_TAIL:]
    return Result(
        case=case,
        commit=batch.commit,
        job=batch.job,
        purpose=batch.purpose,
        settings=result.settings,
        host=batch.host,
        environment=batch.environment,
        status=result.status,
        metrics={name: metric.model_dump() for name, metric in metrics.items()},
        details=details,
        hidden=batch.hidden,
        created_at=batch.created_at or timezone.now(),
    )


def _refresh_points(changed: Sequence[Result], catalogue: Catalogue) -> None:
    """Derives again the points of every case and commit among `changed`."""
    commits = {result.commit_id for result in changed}
    cases = {result.case_id for result in changed}
    valid = Result.objects.history().filter(commit__in=commits, case__in=cases, status="ok")
    groups = defaultdict(list)
    for result in valid.defer("details", "created_at").order_by("pk"):
        groups[result.commit_id, result.case_id].append(result)
    positions = dict(Commit.objects.filter(pk__in=commits).values_list("pk", "position"))
    Point.objects.filter(commit__in=commits, series__case__in=cases).delete()
    points = [
        point
        for (commit, _), results in groups.items()
        for point in points_from(results, positions[commit], catalogue)
    ]
    Point.objects.bulk_create(points, batch_size=_BATCH)
    on_branch = [position for position in positions.values() if position is not None]
    Series.objects.filter(case__in=cases).mark_changed(on_branch)
