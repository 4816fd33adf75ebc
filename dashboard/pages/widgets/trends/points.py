"""The points behind a page's charts, as a table to export."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Q

from dashboard.errors import TooLargeError
from dashboard.models import Point, Series
from dashboard.pages.widgets import cells
from dashboard.pages.widgets.table import Cell, Column, Table
from dashboard.repository.releases import off_branch_places, placed_tags
from dashboard.series.coverage import bad_results
from dashboard.series.points import Window

# The table is built in memory.
_MOST_POINTS = 300_000
_NAMES = (
    "Case Hardware Tool Metric Unit Commit Subject Median Lowest Highest Samples Tag "
    "Adjusted Ratio Reference Status Committed Benchmark"
)
_COMMIT = ("commit", "commit__position", "commit__sha", "commit__subject", "commit__committed_at")
_VALUES = ("value", "low", "high", "count", "adjusted", "ratio", "reference")


def point_table(series: Sequence[Series], window: Window) -> Table:
    """Every point, where the chart may show fewer, and a row for each broken or invalid run."""
    tags = (
        [t for t in placed_tags(series[0].case.project) if t.position in window] if series else []
    )
    tag_names = {tag.commit.sha: tag.name for tag in tags}
    places = {tag.commit.pk: place for place, tag in off_branch_places(tags).items()}
    span, aside = (window.start, window.end), Q(commit__in=places)
    points = Point.objects.filter(Q(position__range=span) | aside, series__in=series)
    if (count := points.count()) > _MOST_POINTS:
        raise TooLargeError(
            f"That is {count:,} points, and one CSV takes {_MOST_POINTS:,}. Choose fewer series or "
            "a shorter range, or get everything with “pacewatch export”."
        )
    valid, failed = defaultdict(list), defaultdict(list)
    for pk, *run in points.values_list("series", *_COMMIT, *_VALUES):
        valid[pk].append([*run, "ok"])
    bad = bad_results({each.case_id for each in series})
    bad = bad.filter(Q(commit__position__range=span) | aside)
    for case, *run, status in bad.values_list("case", *_COMMIT, "status"):
        failed[case].append([*run, *[None] * len(_VALUES), status])

    rows = []
    for each in series:
        case = each.case
        about = [Cell(t) for t in (str(case), case.hardware, case.tool, each.metric, each.unit)]
        benchmark = Cell(case.benchmark, details=cells.parameters(case.params))
        runs = sorted(valid[each.pk] + failed[case.pk], key=lambda run: places.get(run[0], run[1]))
        for _, _, sha, subject, when, *values in runs:
            own = [sha, subject, *values[:4], tag_names.get(sha), *values[4:]]
            own.append(when and when.isoformat(timespec="seconds"))
            rows.append([*about, *(Cell(value=value) for value in own), benchmark])
    return Table("points", "Points", list(map(Column, _NAMES.split())), rows)
