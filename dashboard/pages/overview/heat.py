"""The heat map: for each model and hardware, the series that most needs a look."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from dashboard.models import Series, Tone
from dashboard.pages.overview.remarks import remark
from dashboard.pages.widgets import cells
from dashboard.pages.widgets.table import Cell, Column, Table
from dashboard.series.index import SeriesIndex
from dashboard.series.names import natural, param, short_model
from dashboard.series.status import Status

# "model" and a model's name, or "benchmark" and its name for the cases that have no model.
_Row = tuple[str, str]


@dataclass(frozen=True)
class Square:
    """One cell of the map."""

    hardware: str
    # None where nothing was measured in the range.
    status: Status | None
    # Whether the row has ever been measured on this hardware.
    known: bool

    @property
    def heat(self) -> int:
        """The strength of the cell's colour, in percent.

        A loss of 50% or more gets full strength.
        """
        return round(min(100, 35 + 130 * abs(self.status.loss))) if self.status else 0

    @property
    def remark(self) -> str:
        return remark(self.status) if self.status else ""


@dataclass(frozen=True)
class Row:
    field: str
    value: str
    cells: list[Square]
    # What the row is called, if it is a model's and its short name will not do.
    label: str = ""

    @property
    def name(self) -> str:
        return self.label or (short_model(self.value) if self.field == "model" else self.value)


def heat_rows(
    index: SeriesIndex, statuses: Sequence[Status], empty: frozenset[int] = frozenset()
) -> list[Row]:
    """`statuses` come with the greatest concern first. Rows that need a look come first too.

    The series in `empty` have no point, and get no cell.
    """
    rows, hardware, places = _grid(index, empty)
    leading: dict[tuple[_Row, str], Status] = {}
    for status in statuses:
        leading.setdefault(places[status.series.pk], status)
    known = set(places.values())
    urgent = [row for (row, _), s in leading.items() if s.tone == Tone.WORSE or remark(s)]
    return [
        Row(
            *row,
            [Square(name, leading.get((row, name)), (row, name) in known) for name in hardware],
            index.models(row[1]) if row[0] == "model" else "",
        )
        for row in dict.fromkeys([*urgent, *rows])
    ]


def heat_csv(rows: Sequence[Row]) -> Table:
    names = ["Model or benchmark", "Hardware", "Case", "Metric", "Change", "Reading", "Remark"]
    body = [
        [
            *(Cell(row.value), Cell(cell.hardware)),
            cells.case(status.series.case) if status else Cell(),
            Cell(status.series.metric if status else ""),
            Cell(value=status.change if status else None),
            Cell(status.tone if status else "not measured"),
            Cell(cell.remark),
        ]
        for row in rows
        for cell in row.cells
        for status in [cell.status]
    ]
    return Table("heat", "Recent change", list(map(Column, names)), body)


@lru_cache(maxsize=8)
def _grid(
    index: SeriesIndex, empty: frozenset[int]
) -> tuple[list[_Row], list[str], dict[int, tuple[_Row, str]]]:
    """The rows, the columns, and the cell of each watched series."""
    places = {series.pk: place_of(series) for series in index.watched if series.pk not in empty}
    return *axes_of(places.values()), places


def place_of(series: Series) -> tuple[_Row, str]:
    model = param(series.case, "model")
    return ("model", model) if model else ("benchmark", series.case.benchmark), series.case.hardware


def axes_of(places: Collection[tuple[_Row, str]]) -> tuple[list[_Row], list[str]]:
    rows = sorted({row for row, _ in places}, key=lambda row: (row[0] != "model", natural(row[1])))
    return rows, sorted({hardware for _, hardware in places}, key=natural)
