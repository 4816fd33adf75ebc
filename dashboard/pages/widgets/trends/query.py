"""Reads from an address which charts to show, and how."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from django.core.paginator import Page, Paginator
from django.db.models import Exists, OuterRef
from django.http import HttpRequest

from dashboard.models import Point, Project, Series
from dashboard.pages.widgets import query
from dashboard.pages.widgets.arrangement import arranged
from dashboard.pages.widgets.figure import Chart
from dashboard.pages.widgets.table import Table
from dashboard.pages.widgets.trends.charts import Look, trend_charts
from dashboard.pages.widgets.trends.panels import OVERLAYS, Panel
from dashboard.pages.widgets.trends.points import point_table
from dashboard.pages.widgets.trends.releases import measured
from dashboard.repository.releases import placed_tags, position_of
from dashboard.series.coverage import tip_position
from dashboard.series.index import Filters, Menu, SeriesIndex
from dashboard.series.points import Window, recent_window
from runners.errors import InputError

_POINTS = 150


_AXES, _SCALES = ["commit", "date", "release"], ["absolute", "relative"]
_TIMES = ["adjusted", "raw"]


@dataclass(frozen=True)
class TrendPage:
    menus: list[Menu]
    page: Page[Panel]
    series: list[Series]
    window: Window
    charts: list[Chart]

    def points(self) -> Table:
        return point_table(self.series, self.window)


@dataclass(frozen=True)
class TrendQuery:
    project: Project
    filters: Filters
    overlay: str
    look: Look
    # The last so many commits, where 0 is all. None fits the window to the series.
    commits: int | None
    # Two positions, from zooming in.
    zoom: Window | None
    number: str
    # What is wrong with the baseline that was typed.
    mistake: InputError | None = None

    @classmethod
    def of(cls, request: HttpRequest, project: Project) -> "TrendQuery":
        baseline, mistake = query.commit_field(request, project, "baseline")
        if baseline and position_of(baseline) is None:
            mistake = InputError(f"The baseline {baseline} is not on {project.branch}, nor tagged.")
        axis = query.choice(request, "axis", _AXES)
        look = Look(
            by_date=axis == "date",
            by_release=axis == "release",
            relative=query.choice(request, "scale", _SCALES) == "relative",
            baseline=position_of(baseline) if baseline else None,
            baseline_commit=baseline.pk if baseline else None,
            clipped=True,
            raw=query.choice(request, "times", _TIMES) == "raw",
        )
        start, end = query.number(request, "from"), query.number(request, "to")
        zoom = None if start is None or end is None else Window(min(start, end), max(start, end))
        overlay = query.choice(request, "overlay", OVERLAYS)
        commits, number = query.number(request, "commits"), query.text(request, "page")
        return cls(project, query.filters(request), overlay, look, commits, zoom, number, mistake)

    @property
    def ranges(self) -> list[int]:
        return [*sorted({30, 100, 500, 2000, self.commits or 30}), 0]

    @property
    def looks(self) -> list[Menu]:
        return [
            Menu("axis", "release" if self.look.by_release else _AXES[self.look.by_date], _AXES),
            Menu("overlay", self.overlay, list(OVERLAYS)),
            Menu("scale", _SCALES[self.look.relative], _SCALES),
            *([Menu("times", _TIMES[self.look.raw], _TIMES)] if self._has_ratios() else []),
        ]

    def _has_ratios(self) -> bool:
        paired = Point.objects.filter(series__case__project=self.project, reference__isnull=False)
        return paired.exists()

    def page(self, shelf: SeriesIndex, size: int, first: Mapping[int, float] = {}) -> TrendPage:
        """Charts of the series in `first` lead, by the weight that it gives them."""
        panels, menus = self._panels(shelf), arranged(shelf, self.filters, self.overlay)[1]

        def weight(panel: Panel) -> float:
            return max((first[s.pk] for s in panel.series if s.pk in first), default=-math.inf)

        page = Paginator(sorted(panels, key=weight, reverse=True), size).get_page(self.number)
        shown = _with_current_noise(list(page))
        series = [each for panel in shown for each in panel.series]
        window = self.zoom or self._window(series)
        charts = trend_charts(self.project, shown, window, self.look)
        return TrendPage(menus, page, series, window, charts)

    def series(self, index: SeriesIndex) -> list[Series]:
        """Those of every page, with the noise that they have now."""
        panels = _with_current_noise(self._panels(index))
        return [each for panel in panels for each in panel.series]

    def points(self, index: SeriesIndex, size: int) -> Table:
        """Those of every page of `size` charts, as far back as any page goes."""
        pages = Paginator(self._panels(index), size)
        paged = [[each for panel in page for each in panel.series] for page in pages]
        windows = [self.zoom or self._window(series) for series in paged]
        whole = Window(min(each.start for each in windows), max(each.end for each in windows))
        return point_table([each for series in paged for each in series], whole)

    def _panels(self, index: SeriesIndex) -> list[Panel]:
        """Those that have a point. A series stays after its results are hidden or undone."""
        unplaced = Series.objects.filter(case__project=self.project, summary__position=None)
        points = Point.objects.filter(series=OuterRef("pk"))
        empty = set(unplaced.exclude(Exists(points)).values_list("pk", flat=True))
        panels = arranged(index, self.filters, self.overlay)[0]
        return [panel for panel in panels if any(each.pk not in empty for each in panel.series)]

    def _window(self, series: list[Series]) -> Window:
        """It runs to the tip, since the newest commits may be broken ones."""
        off_branch = [tag for tag in placed_tags(self.project) if not tag.on_branch]
        window = recent_window(series, _POINTS, [t.position for t in measured(off_branch, series)])
        if self.commits is not None or self.look.by_release:
            window = Window.ending(window.end, self.commits)
        return Window(window.start, max(window.end, tip_position(self.project)))


def _with_current_noise(panels: Sequence[Panel]) -> list[Panel]:
    """Reads the panels' series again, since an arrangement may be from an earlier request."""
    fresh = Series.objects.in_bulk([each.pk for panel in panels for each in panel.series])
    for each in (each for panel in panels for each in panel.series):
        fresh[each.pk].case = each.case
    return [replace(panel, series=[fresh[each.pk] for each in panel.series]) for panel in panels]
