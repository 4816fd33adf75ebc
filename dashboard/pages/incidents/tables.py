"""Incidents, how far they reach, and their bisection."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from dashboard.incidents.coverage import Reach
from dashboard.incidents.headlines import Headline
from dashboard.incidents.reruns import verdict_key, verdicts_of
from dashboard.models import Incident, Job, Project, Series, Shift
from dashboard.pages.widgets import cells, links
from dashboard.pages.widgets.table import Cell, Column, Table, Values
from dashboard.series.names import ModelNames, metric_name

_PROBE_FOOT = (
    "The rows are in the order of history. A bisection step looks only for a large part of the "
    "whole change, so it can pass here and be inconclusive at the benchmark's own threshold. Two "
    "commits are compared twice if one crashed, or if the command loads nothing that they changed."
)


def incident_table(project: Project, headlines: Sequence[Headline]) -> Table:
    columns = [
        *(Column("Change", "number"), Column("What", "wide"), Column("Commit", "wide")),
        *(Column("State"), Column("Owner"), Column("Opened", "number")),
    ]
    rows = [
        [
            cells.change(
                each.shift.change if each.shift else None, cells.tone_of(incident.direction)
            ),
            Cell(
                each.title,
                url=links.page(project, "incident", incident.pk),
                note=each.reach,
                details=_lead(each),
            ),
            cells.commit(project, incident.last, subject=True)
            if incident.culprit
            else Cell(each.range, note=_extent(each), style="code"),
            cells.status(incident.shown_state, "unconfirmed" if incident.unconfirmed else ""),
            Cell(incident.owner),
            cells.moment(incident.created_at),
        ]
        for each in headlines
        for incident in [each.incident]
    ]
    return Table("incidents", "Incidents", columns, rows)


def _extent(headline: Headline) -> str:
    return f"one of {headline.commits:,} commits" if headline.commits else "no longer on the branch"


def _lead(headline: Headline) -> Values:
    """The series whose change an incident's row shows, and how many changed with it."""
    if not headline.shift:
        return {}
    series = headline.shift.series
    return {
        "Direction": headline.incident.direction,
        "Series": len(headline.cases or headline.shifts),
        "Benchmark": series.case.benchmark,
        "Hardware": series.case.hardware,
        "Metric": series.metric,
        **cells.parameters(series.case.params),
    }


def shift_table(
    project: Project, shifts: Sequence[Shift], incident: Incident | None = None
) -> Table:
    columns = [
        *(
            Column("Case", "wide"),
            Column("Hardware"),
            Column("Metric"),
            Column("Unit", shown=False),
        ),
        *(Column(name, "number") for name in ("Before", "After", "Change")),
        Column("Status"),
    ]
    rows = [
        [
            cells.case(series.case, links.trend(project, series.case, series.metric)),
            *(Cell(series.case.hardware), Cell(metric_name(series.metric)), Cell(series.unit)),
            cells.quantity(shift.old_value, series.unit),
            cells.quantity(shift.new_value, series.unit),
            cells.change(shift.change, cells.tone_of(shift.direction)),
            _shift_status(shift, incident),
        ]
        for shift in shifts
        for series in [shift.series]
    ]
    foot = "A rerun's figures are from its last pairs, so they may differ from the chart's points."
    foot = foot if any(shift.paired for shift in shifts) else ""
    return Table("series", "Series that changed", columns, rows, sortable=True, limit=10, foot=foot)


def _shift_status(shift: Shift, incident: Incident | None) -> Cell:
    word = shift.status
    if incident and word == Shift.Status.CONFIRMED and not incident.vouches_for(shift):
        word = Shift.Status.UNCONFIRMED
    if shift.recovered:
        return cells.status("recovered", word if word == Shift.Status.UNCONFIRMED else "")
    waits = word == Shift.Status.UNCONFIRMED and shift.stage == Shift.Stage.WAITING
    return cells.status(word, "waits for its own comparison here" if waits else "")


def reach_table(reaches: Sequence[Reach]) -> Table:
    """A row for each model, or for a benchmark without one, and a column for each hardware."""
    found: dict[str, dict[str, list[str]]] = {}
    models = ModelNames.among(reach.case for reach in reaches)
    for reach in reaches:
        row = models.of(reach.case) or reach.case.benchmark
        word: str = "unconfirmed" if reach.shifts and not reach.confirmed else reach.status
        word = "unsettled" if reach.unsettled else word
        found.setdefault(row, {}).setdefault(reach.case.hardware, []).append(word)
    hardware = sorted({reach.case.hardware for reach in reaches})
    rows = [
        [Cell(name), *(_reach(statuses.get(each, [])) for each in hardware)]
        for name, statuses in found.items()
    ]
    columns = [Column("Model or benchmark", "wide"), *map(Column, hardware)]
    return Table("reach", "Affected, clean and not measured", columns, rows, limit=12)


def _reach(statuses: Sequence[str]) -> Cell:
    if not statuses:
        return Cell("–", "", style="quiet")
    word = min(
        statuses, key=["affected", "unconfirmed", "unsettled", "clean", "not measured"].index
    )
    note = f"{statuses.count(word)} of {len(statuses)} cases" if len(set(statuses)) > 1 else ""
    return Cell(word, note=note, style=f"pill inline {cells.tone_of(word)}")


def probe_table(
    project: Project,
    jobs: Sequence[Job],
    series: Series | None,
    others: Sequence[Series] = (),
    hinted: Collection[int] = (),
) -> Table:
    """In the order of history, which shows where the level turns.

    A row shows `series`, or else the first of `others` that its job has measured. `hinted` are the
    ids of the probes whose commit was chosen for its diff or its gate.
    """
    columns = [
        *(Column("Commit", "wide"), Column("Against"), Column("Step"), Column("Series")),
        *(Column("Change", "number"), Column("Verdict")),
    ]
    steps = {job.pk: number for number, job in enumerate(sorted(jobs, key=lambda job: job.pk), 1)}
    by_benchmark = defaultdict(list)
    for each in filter(None, [series, *others]):
        by_benchmark[each.case.benchmark, each.case.hardware].append(each)
    rows = []
    for job in sorted(jobs, key=lambda job: job.commit.position or 0):
        verdicts, own = verdicts_of(job), by_benchmark[job.benchmark, job.hardware]
        shown = next((each for each in own if verdict_key(each) in verdicts), None)
        verdict = verdicts[verdict_key(shown)] if shown else None
        base = job.base.sha if job.base else ""
        compare = links.page(project, "compare", base=base, head=job.commit.sha)
        why = "a suspect, by its diff or its gate" if job.pk in hinted else ""
        rows.append(
            [
                cells.commit(project, job.commit, subject=True),
                Cell(base[:7], base, compare, style="code"),
                Cell(f"{steps[job.pk]}. {job.purpose}", url=job.get_absolute_url(), note=why),
                Cell(
                    str(shown.case),
                    shown.case.benchmark,
                    note=metric_name(shown.metric),
                    details={"Metric": shown.metric, **cells.parameters(shown.case.params)},
                )
                if shown
                else Cell(job.benchmark),
                cells.change(
                    verdict.change,
                    cells.tone_of(verdict.verdict),
                    verdict.interval_text,
                    {"Low": verdict.low, "High": verdict.high},
                )
                if verdict
                else Cell(),
                cells.status(verdict.verdict, (verdict.reason or "").replace("_", " "))
                if verdict
                else cells.status(job.state),
            ]
        )
    return Table("bisection", "Confirmation and bisection", columns, rows, foot=_PROBE_FOOT)
