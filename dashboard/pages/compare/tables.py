"""What there is to compare, and a comparison as a forest plot."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from dashboard.gates.comparison import Compared
from dashboard.gates.differences import Difference
from dashboard.models import (
    Candidate,
    Commit,
    Job,
    MergeGroup,
    Project,
    PullRequest,
    PullStanding,
    Purpose,
)
from dashboard.pages.widgets import cells, links
from dashboard.pages.widgets.table import Cell, Column, Interval, Table
from dashboard.series.names import metric_name
from runners.protocol.verdicts import CaseVerdict
from runners.verdicts.startup.evidence import counted

# The plot spans at least this change to either side, and at most this ratio.
_NARROWEST, _WIDEST = math.log(1.1), math.log(10)
# The list of recent comparisons is made from so many jobs.
_RECENT_JOBS = 200

Row = tuple[Compared, CaseVerdict]


def forest_table(
    name: str,
    title: str,
    rows: Sequence[Row],
    url: Callable[[Row], str],
    *,
    every_row: bool = False,
) -> Table:
    """Worse is always to the right, whichever way a metric runs."""
    sizes = [abs(_loss(v, v.change)) for _, v in rows if v.change is not None and not v.absolute]
    reach = min(_WIDEST, max([_NARROWEST, *(1.25 * size for size in sizes)]))
    one_case = name != "verdicts"
    columns = [
        Column("Case", "wide", shown=not one_case),
        Column("Metric", "wide" if one_case else ""),
        Column("Unit", shown=False),
        *(Column(side, "number") for side in ("Base", "Head")),
        Column("← better · worse →", "forest", exported=False),
        Column("Change", "number"),
        *(Column(end, shown=False) for end in ("Low", "High")),
        Column("Verdict"),
    ]
    body = [
        [
            Cell(
                compared.benchmark,
                url=url((compared, v)),
                note=compared.description,
                details={"Hardware": v.hardware, **cells.parameters(v.params)},
            ),
            Cell(metric_name(v.metric), v.metric, url((compared, v)) if one_case else ""),
            Cell(v.unit),
            cells.quantity(v.base, v.unit),
            cells.quantity(v.head, v.unit),
            Cell(interval=_interval(v, reach)),
            Cell(
                v.change_text,
                "" if v.change is None else v.change,
                note=v.interval_text,
                style=f"change {_tone(v)}",
                details={},
            ),
            Cell(value=v.low),
            Cell(value=v.high),
            replace(
                cells.status(v.verdict, _basis(v)),
                details={
                    "Basis": "pairs" if v.pairs and not (v.waived or v.indirect) else _basis(v),
                    "Pairs": v.pairs,
                    "Reason": v.reason,
                },
            ),
        ]
        for compared, v in rows
    ]
    limit = len(body) if every_row else 6 if one_case else 12
    paired = not one_case and any(v.pairs for _, v in rows)
    foot = "In pairs, Head is Base with the pairs' change applied, so it may differ from a median."
    return Table(name, title, columns, body, limit=limit, foot=foot if paired else "")


def _basis(verdict: CaseVerdict) -> str:
    if verdict.waived or verdict.indirect:
        return "waived" if verdict.waived else "indirect"
    if verdict.pairs:
        return counted(verdict.pairs, "pair")
    if verdict.reason == "not_measured":
        return "not measured"
    if verdict.head is not None and verdict.base is None:
        return "head only"
    return "" if verdict.change is None else "unpaired"


def _tone(verdict: CaseVerdict) -> str:
    return {"regression": "worse", "improvement": "better"}.get(verdict.verdict, "")


def _loss(verdict: CaseVerdict, change: float) -> float:
    """On a log scale, so that twice and half lie equally far out."""
    return math.log(max(1 + change, 1e-9)) * (1 if verdict.better == "lower" else -1)


def _interval(verdict: CaseVerdict, reach: float) -> Interval | None:
    if verdict.change is None or verdict.absolute:
        return None
    ends = [verdict.change if end is None else end for end in (verdict.low, verdict.high)]
    middle, *places = (
        round(min(100, max(0, 50 + 50 * _loss(verdict, each) / reach)), 1)
        for each in (verdict.change, *ends)
    )
    return Interval(middle, min(places), max(places), _tone(verdict))


def difference_table(differences: Sequence[Difference]) -> Table:
    columns = [Column("What"), Column("Base", "path"), Column("Head", "path")]
    rows = [[Cell(each.name), Cell(each.base), Cell(each.head)] for each in differences]
    return Table("environment", "What differs in the environment", columns, rows, limit=10)


def pull_table(project: Project, pulls: Iterable[PullRequest]) -> Table:
    columns = [Column("Pull request", "wide"), Column("Verdict"), Column("Updated", "number")]
    rows = [
        [
            Cell(
                f"{pull} {pull.title}",
                pull.number,
                url=links.page(project, "compare", pull=pull.number),
                note=pull.author + ", from a fork" * pull.fork,
                details={
                    "Title": pull.title,
                    "Author": pull.author,
                    "Fork": "yes" if pull.fork else "no",
                },
            ),
            _standing(pull),
            cells.moment(pull.updated_at),
        ]
        for pull in pulls
    ]
    return Table("pulls", "Open pull requests", columns, rows, limit=20)


def queue_table(project: Project, groups: Iterable[MergeGroup]) -> Table:
    columns = [Column("Pull request", "wide"), Column("Commit"), Column("Verdict")]
    rows = [
        [
            Cell(
                f"#{group.number}",
                group.number,
                url=links.page(project, "compare", base=group.base_sha, head=group.head_sha),
            ),
            Cell(group.head_sha[:7], group.head_sha),
            _standing(group),
        ]
        for group in groups
    ]
    return Table("queue", "The merge queue", columns, rows, limit=20)


def recent_table(project: Project) -> Table:
    """The pairs of commits that gates and people have had measured, newest first."""
    gated = project.jobs.filter(purpose=Purpose.GATE).select_related("base", "commit")
    newest: dict[tuple[Commit, Commit], Job] = {}
    for job in gated.defer("work", "verdicts").order_by("-pk")[:_RECENT_JOBS]:
        if job.base:
            newest.setdefault((job.base, job.commit), job)
    columns = [Column("Head", "wide"), Column("Base"), Column("Asked", "number")]
    rows = [
        [
            replace(
                cells.commit(project, head, subject=True),
                url=links.comparison(project, base.sha, head.sha),
            ),
            Cell(base.sha[:7], base.sha, style="code"),
            cells.moment(job.created_at),
        ]
        for (base, head), job in newest.items()
    ]
    return Table("recent", "Recent comparisons", columns, rows, limit=8)


def _standing(candidate: Candidate) -> Cell:
    standing = candidate.standing or PullStanding.PENDING.value
    return cells.status("waived" if candidate.waived else standing)
