"""Sets two values of one parameter, or two kinds of hardware, against each other."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from django.http import HttpRequest

from dashboard.models import Case
from dashboard.pages.models.tables import versus_table
from dashboard.pages.widgets import query
from dashboard.pages.widgets.table import Table
from dashboard.series.index import Menu, SeriesIndex
from dashboard.series.names import natural, param
from dashboard.series.serving import Pair, ServingRow, at_shared_commits
from runners.protocol.fields import digest
from runners.verdicts.startup.evidence import counted

# Not parameters, but cases can differ in them too. Two engines often have a benchmark each, and
# imported results a tool each.
_FIELDS = ("hardware", "benchmark", "tool")
_NO_VERDICT = "Colour marks a difference of 5% or more, which is not tested against noise."


@dataclass(frozen=True)
class Versus:
    menus: list[Menu]
    table: Table | None


def versus(
    request: HttpRequest, index: SeriesIndex, rows: Sequence[ServingRow], statistic: str
) -> Versus:
    names = [*_FIELDS, *sorted({name for row in rows for name in row.case.params} - {*_FIELDS})]
    values = {n: sorted({_value(row.case, n) for row in rows} - {""}, key=natural) for n in names}
    if not (axes := [name for name in names if len(values[name]) > 1]):
        return Versus([], None)
    rivals_by = cache(partial(_rivals, rows))
    axis = _chosen(request, "by", axes, lambda name: bool(rivals_by(name)))
    rivals = rivals_by(axis)
    first = _chosen(request, "against", values[axis], lambda v: any(v in each for each in rivals))
    others = [value for value in values[axis] if value != first]
    second = _chosen(request, "compare", others, lambda v: any({first, v} <= r for r in rivals))
    title = f"{second} against {first}"
    title = title if axis == "hardware" else f"{axis}: {title}"
    menus = [("by", axis, axes), ("compare", second, others), ("against", first, values[axis])]
    newest = pairs_by(rows, axis, first, second)
    table = versus_table(index.project, title, at_shared_commits(index, newest), statistic, newest)
    lone = sum(_value(row.case, axis) in (first, second) for row in rows) - 2 * len(newest)
    if newest:
        left_out = f" Left out: {counted(lone, 'case')} that only one side has." * bool(lone)
        table = replace(table, foot=f"{_NO_VERDICT}{left_out}")
    return Versus([Menu(*each) for each in menus], table)


def pairs_by(rows: Sequence[ServingRow], axis: str, first: str, second: str) -> list[Pair]:
    """The rows with these two values that differ in nothing else."""
    old, new = (
        {_rest(row.case, axis): row for row in rows if _value(row.case, axis) == value}
        for value in (first, second)
    )
    return [(row, new[rest]) for rest, row in old.items() if rest in new]


def _rivals(rows: Sequence[ServingRow], axis: str) -> list[set[str]]:
    """Each set has the values of some cases that differ in nothing else."""
    groups = defaultdict(set)
    for row in rows:
        if value := _value(row.case, axis):
            groups[_rest(row.case, axis)].add(value)
    return [values for values in groups.values() if len(values) > 1]


def _chosen(
    request: HttpRequest, name: str, options: Sequence[str], has_rows: Callable[[str], bool]
) -> str:
    """Without a choice that the other menus allow, it is the first option that fills the table."""
    given = query.text(request, name)
    return given if given in options else next(filter(has_rows, options), options[0])


def _value(case: Case, axis: str) -> str:
    return str(getattr(case, axis)) if axis in _FIELDS else param(case, axis)


def _rest(case: Case, axis: str) -> str:
    """Equal for two cases that differ in nothing but the axis."""
    params = {name: value for name, value in case.params.items() if name != axis}
    return digest([[getattr(case, name) for name in _FIELDS if name != axis], params])
