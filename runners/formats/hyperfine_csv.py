"""hyperfine's CSV, 1.x and 2.0. It has neither samples nor exit codes."""

from runners.errors import InputError
from runners.formats import numbers
from runners.formats.documents import Node
from runners.formats.grid import Grid, Row
from runners.formats.hyperfine import METRICS, NAME, Command, factor_to
from runners.formats.runs import Reading, as_name, is_private

_SPREAD = ("stddev", "median", "min", "max")
_PARAMETER = "parameter_"
_NOTE = "hyperfine's CSV has no exit codes, so a failed command would not show; its JSON has them"


def read(grid: Grid, given_mark: numbers.Mark | None) -> Reading | None:
    start = next((at for at, row in enumerate(grid.rows[:30]) if _is_header(row)), None)
    if start is None:
        return None
    header, mark = _names(grid.rows[start]), grid.mark(given_mark)
    runs, notes = [], [_NOTE]
    for row in grid.rows[start + 1 :]:
        if row.is_total([header.index("command")]) and row is grid.rows[-1] and len(runs) > 1:
            notes.append(f"line {row.line} is left out as a total")
        elif _names(row) != header and not _is_units(row, header):
            try:
                runs.append(_command(row, header, mark).finish())
            except InputError as error:
                raise InputError(f"line {row.line}: {error}") from None
    return Reading(f"{NAME} CSV", runs, notes)


def _names(row: Row) -> list[str]:
    return [numbers.plain(cell).lower() for cell in row.cells]


def _is_header(row: Row) -> bool:
    names = set(_names(row))
    first = "mean" in names and len(names & {*_SPREAD, "user", "system"}) >= 3
    # A table of someone's own may have these columns, with units of its own.
    own = bool(names & {"unit", "units", "commit", "hardware"})
    return "command" in names and not own and (first or any(f"{k}_mean" in names for k in METRICS))


def _is_units(row: Row, header: list[str]) -> bool:
    return not row[header.index("command")] and set(row.cells) <= {"", "s"}


def _command(row: Row, header: list[str], mark: numbers.Mark | None) -> Command:
    if any(row.cells[len(header) :]) or len(row.cells) < len([name for name in header if name]):
        raise InputError(f"it has {len(row.cells)} cells, and the header has {len(header)}")
    cells = dict(zip(header, row.cells, strict=False))

    def amount(column: str, stored: str = "s", unit: str = "s") -> float | None:
        if numbers.is_absent(cells.get(column, "")):
            return None
        try:
            value, own_unit = numbers.quantity(cells[column], mark)
            return Node(value * factor_to(stored, own_unit or unit)).number()
        except InputError as error:
            raise InputError(f"column {column!r}: {error}") from None

    command = Command(as_name(cells.get("command", "")))
    for column, text in cells.items():
        name = as_name(column.removeprefix(_PARAMETER))
        if column.startswith(_PARAMETER) and name and text and not is_private(name):
            command.params[name] = numbers.param_value(text)
    if (mean := amount("mean")) is not None:
        command.add("time_wall_clock", [mean], "s")
        command.facts = {key: amount(key) for key in _SPREAD}
        user, system = amount("user"), amount("system")
        if user is not None and system is not None:
            command.add("time_cpu", [user + system], "s")
    for key, (_, stored) in METRICS.items():
        unit = cells.get(f"{key}_unit", "")
        if (mean := amount(f"{key}_mean", stored, unit)) is not None:
            command.add(key, [mean], stored)
            if key == "time_wall_clock":
                command.facts = {each: amount(f"{key}_{each}", stored, unit) for each in _SPREAD}
    return command
