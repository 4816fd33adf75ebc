"""The series of a page of charts."""

from collections.abc import Sequence

from dashboard.models import Project, Series
from dashboard.pages.widgets import cells, links
from dashboard.pages.widgets.table import Cell, Column, Table
from dashboard.series.index import SeriesIndex
from dashboard.series.names import metric_name


def series_table(project: Project, shelf: SeriesIndex, series: Sequence[Series]) -> Table:
    shares = ("Noise", "Smallest detectable change", "Threshold")
    columns = [
        *(Column("Case", "wide"), Column("Hardware"), Column("Metric")),
        *(Column(name, "number") for name in shares),
        Column("Badge", "number", exported=False),
    ]
    rows = [
        [
            cells.case(each.case, links.trend(project, each.case, each.metric)),
            *(Cell(each.case.hardware), Cell(metric_name(each.metric), each.metric)),
            *map(cells.share, (each.noise, each.detectable_change)),
            cells.share(shelf.threshold(each)) if shelf.watch(each) else Cell("not watched", ""),
            Cell("SVG", url=links.page(project, "series-badge", each.pk)),
        ]
        for each in series
    ]
    return Table("series", "The series on this page", columns, rows, sortable=True, limit=8)
