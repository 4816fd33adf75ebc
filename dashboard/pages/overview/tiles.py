"""A few series as tiles, with small lines in plain SVG that show before Plotly has loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dashboard.models import Condition
from dashboard.pages.overview.remarks import remark
from dashboard.pages.widgets.thinning import thin
from dashboard.pages.widgets.trends.corners import marked_shifts, with_corners
from dashboard.series.lines import current_line
from dashboard.series.names import ModelNames, case_name, joined, metric_name, tool_name
from dashboard.series.points import Window, last_points, points_around
from dashboard.series.status import Status
from dashboard.series.summaries import RECENT_POINTS

_STARTUP = ("wall_time", "time_to_ready")


@dataclass(frozen=True)
class SeriesTile:
    status: Status
    # For a polyline in a box of 100 by 100.
    points: str
    models: ModelNames = field(default_factory=ModelNames)
    # Whether its value comes from a ratio to a reference commit.
    adjusted: bool = False

    @property
    def title(self) -> str:
        return case_name(self.status.series.case, without=["model"])

    @property
    def subtitle(self) -> str:
        series = self.status.series
        model, case = self.models.of(series.case), series.case
        metric = metric_name(series.metric) + ", adjusted" * self.adjusted
        return joined(metric, model, case.hardware, tool_name(case))

    @property
    def remark(self) -> str:
        return remark(self.status)


def tiles_of(
    statuses: Sequence[Status], most: int, window: Window | None, models: ModelNames | None = None
) -> list[SeriesTile]:
    """Those that moved come first, and startup timings are preferred.

    `statuses` come with the greatest concern first. Without a window, each line shows the points
    that its summary covers.
    """
    chosen = [each for each in statuses if each.series.metric in _STARTUP] or statuses
    moving = [each for each in statuses if each.moved or each.condition != Condition.CLEAR]
    urgent = ([each for each in moving if each.series.metric in _STARTUP] or moving)[:most]
    # The others keep their places from one visit to the next.
    calm = sorted(chosen, key=lambda s: (s.series.metric != "wall_time", s.series.pk))[: 2 * most]
    shown = {each.series.pk: each for each in [*urgent, *calm]}
    pks = list(shown)[:most]
    points = points_around(pks, window, 1) if window else last_points(pks, RECENT_POINTS)
    lines = {pk: [(p.position, p.value) for p in current_line(points[pk])] for pk in pks}
    ends = [line[at][0] for line in lines.values() if line for at in (0, -1)]
    shifts = marked_shifts(pks, Window(min(ends, default=0), max(ends, default=0)))
    models = models or ModelNames.among(each.series.case for each in statuses)
    adjusted = {pk for pk in pks if points[pk] and points[pk][-1].is_adjusted}
    return [
        SeriesTile(shown[pk], polyline(with_corners(lines[pk], shifts[pk])), models, pk in adjusted)
        for pk in pks
    ]


def polyline(points: Sequence[tuple[float, float]]) -> str:
    if len(points) < 2:
        return ""
    values = [value for _, value in points]
    middle = (min(values) + max(values)) / 2
    # A floor under the height keeps a steady line flat.
    height = max(max(values) - min(values), 0.25 * abs(middle)) or 1
    start, width = points[0][0], points[-1][0] - points[0][0]
    kept = (points[index] for index in thin(values, buckets=30))
    return " ".join(
        f"{100 * (x - start) / width:.1f},{50 - 84 * (y - middle) / height:.1f}" for x, y in kept
    )
