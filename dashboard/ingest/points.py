"""Derives points from results."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dashboard.ingest.catalogue import Catalogue
from dashboard.models import Point, Result


def pooled_samples(results: Sequence[Result]) -> dict[str, list[float]]:
    """The samples by metric, of those results that share the settings of the last."""
    samples: dict[str, list[float]] = defaultdict(list)
    for result in results:
        if result.settings == results[-1].settings:
            for name, metric in result.metrics.items():
                samples[name] += metric["samples"]
    return samples


def points_from(
    results: Sequence[Result], position: int | None, catalogue: Catalogue
) -> Iterator[Point]:
    """Takes the valid history results of one case at one commit, oldest first."""
    for name, samples in pooled_samples(results).items():
        newest = results[-1]
        yield Point(
            series_id=catalogue.series_id(newest.case_id, name),
            commit_id=newest.commit_id,
            position=position,
            value=statistics.median(samples),
            low=min(samples),
            high=max(samples),
            count=len(samples),
            settings=newest.settings,
            host=newest.host,
            environment_id=newest.environment_id,
        )
