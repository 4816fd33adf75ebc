"""The list of commits, and one commit's paired comparisons."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dashboard.gates.waived_cases import is_waived
from dashboard.models import Job, Project, Waiver
from dashboard.pages.widgets import cells, links
from dashboard.pages.widgets.table import Cell, Column, Table, Values
from dashboard.repository.forge_pages import ForgePages, forge_pages
from dashboard.repository.pull_numbers import own_reference
from dashboard.series.commits import Standing
from dashboard.series.names import joined, metric_name
from runners.protocol.fields import case_label
from runners.protocol.verdicts import CaseVerdict

_WORST_FIRST = ("failed", "invalid", "ok")


def commit_table(project: Project, standings: Sequence[Standing]) -> Table:
    forge, aside = forge_pages(project), f"not on {project.branch}"
    columns = [
        Column("Subject", "wide"),
        Column("Commit"),
        Column("Pull request", shown=forge is not None, exported=False),
        *(Column("Results"), Column("Incident"), Column("Committed", "number")),
        *(Column(side, "tight", exported=False) for side in ("Base", "Head")),
    ]
    rows = [
        [
            Cell(
                commit.subject,
                url=links.commit(project, commit.sha),
                note=joined(commit.author, *each.tags, aside if commit.position is None else ""),
                details={"Author": commit.author, "Position": commit.position, **_tags(each.tags)},
            ),
            Cell(
                commit.sha[:7],
                commit.sha,
                url=forge.commit(commit.sha) if forge else "",
                style="code quiet",
            ),
            _pull_link(forge, own_reference(commit.subject)),
            _with_counts(_results(project, each), each),
            cells.status(
                each.incident.direction,
                "unconfirmed" if each.incident.unconfirmed else "",
                url=links.page(project, "incident", each.incident.pk),
            )
            if each.incident
            else Cell(),
            cells.moment(commit.committed_at),
            *(Cell(value=commit.sha, choice=side) for side in ("base", "head")),
        ]
        for each in standings
        for commit in [each.commit]
    ]
    beside = any(each.commit.position is None for each in standings)
    return Table("commits", f"On {project.branch}" + ", or tagged off it" * beside, columns, rows)


def _tags(names: Sequence[str]) -> Values:
    return {
        f"Tag {number}" if number > 1 else "Tag": name
        for number, name in enumerate(names or [""], 1)
    }


def _with_counts(cell: Cell, standing: Standing) -> Cell:
    """A CSV has the worst status, and a column for each count."""
    worst = (name for name in _WORST_FIRST if name in (standing.results or standing.paired_results))
    kinds = {"History": standing.results, "Paired": standing.paired_results}
    counts = {
        f"{k} {name}": found.get(name, 0) for k, found in kinds.items() for name in _WORST_FIRST
    }
    return replace(cell, value=next(worst, cell.text), details=counts)


def _pull_link(forge: ForgePages | None, reference: str) -> Cell:
    return Cell(reference, url=forge.reference(reference)) if forge and reference else Cell()


def _results(project: Project, standing: Standing) -> Cell:
    """The history results. A commit that has only paired ones shows those, with a link."""
    paired = standing.paired_results
    if standing.results:
        return _counts(standing.results, more=f"{sum(paired.values())} paired" if paired else "")
    if not paired:
        return Cell("not measured", style="quiet")
    if not standing.comparisons:
        return _counts(paired, ", paired", url=links.commit(project, standing.commit.sha))
    base, head = standing.comparisons[0]
    other = f"against {base[:7]}" if head == standing.commit.sha else f"base of {head[:7]}"
    return _counts(paired, ", paired", other, links.comparison(project, base, head))


def _counts(counts: Mapping[str, int], suffix: str = "", more: str = "", url: str = "") -> Cell:
    worst = next(name for name in _WORST_FIRST if name in counts)
    rest = [f"{count} {name}" for name, count in counts.items() if name != worst]
    note = ", ".join(filter(None, [*rest, more]))
    text = f"{counts[worst]} {worst}{suffix}"
    return Cell(text, note=note, url=url, style=f"pill {cells.tone_of(worst)}")


def comparison_table(project: Project, jobs: Iterable[Job]) -> Table:
    columns = [
        *(Column("Comparison"), Column("Purpose"), Column("Hardware")),
        *(Column("Largest change", "wide"), Column("Change", "number"), Column("Verdict")),
    ]
    rows, jobs = [], list(jobs)
    waivers = list(Waiver.objects.standing().filter(head__in=[job.commit_id for job in jobs]))
    for job in jobs:
        own = [
            each for each in waivers if (each.base_id, each.head_id) == (job.base_id, job.commit_id)
        ]
        if job.base and (verdict := max(job.case_verdicts, key=_prominence, default=None)):
            url = links.comparison(project, job.base.sha, job.commit.sha)
            case = case_label(verdict.benchmark, verdict.params)
            rows.append(
                [
                    Cell(
                        f"{job.base.sha[:7]} → {job.commit.sha[:7]}",
                        job.commit.sha,
                        url,
                        style="code",
                        details={"Base": job.base.sha},
                    ),
                    *(Cell(job.purpose), Cell(job.hardware)),
                    Cell(
                        joined(case, metric_name(verdict.metric)),
                        verdict.benchmark,
                        details={"Metric": verdict.metric, **cells.parameters(verdict.params)},
                    ),
                    Cell(
                        verdict.change_text,
                        "" if verdict.change is None else verdict.change,
                        note=verdict.interval_text,
                        details={"Low": verdict.low, "High": verdict.high},
                    ),
                    cells.status(verdict.verdict, "waived" if is_waived(verdict, own) else ""),
                ]
            )
    return Table("comparisons", "Measured in pairs", columns, rows, limit=25)


def _prominence(verdict: CaseVerdict) -> tuple[bool, bool, float]:
    return verdict.gated, verdict.verdict == "broken", abs(verdict.change or 0)
