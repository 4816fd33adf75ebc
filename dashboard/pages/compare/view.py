"""Two commits against each other, and what can be done about the verdict."""

from dataclasses import replace
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.gzip import gzip_page

from dashboard.errors import NotFoundError
from dashboard.gates import waivers
from dashboard.gates.comparison import Compared, Comparison, comparison_of, key_of, results_behind
from dashboard.gates.differences import differences
from dashboard.gates.requests import ask
from dashboard.gates.scope import Gate
from dashboard.gates.waived_cases import fingerprint
from dashboard.jobs import rounds
from dashboard.jobs.holdups import holdups
from dashboard.models import Commit, Project
from dashboard.outbox.links import link_to
from dashboard.pages.compare import tables as verdicts
from dashboard.pages.compare.findings import finding_tables
from dashboard.pages.compare.tables import pull_table, queue_table, recent_table
from dashboard.pages.widgets import links, query, responses
from dashboard.pages.widgets.access import action, admins_only, members_only, project_page
from dashboard.pages.widgets.evidence.charts import evidence_charts, flame_of
from dashboard.pages.widgets.forms import AnyTextField, Form
from dashboard.projects.revisions import default_base, find_commit
from dashboard.pulls import lifecycle
from dashboard.pulls.markdown import verdict_markdown
from dashboard.pulls.reports import suite_options
from dashboard.repository.pull_numbers import REFERENCE, merged_commit
from dashboard.repository.trust import approval_wanted
from dashboard.series.baseline import baseline_of
from dashboard.series.policy import Policy
from runners.errors import InputError
from runners.verdicts.artifacts.speedscope import Speedscope
from runners.verdicts.startup.evidence import counted
from runners.versions import is_release, version_order


class PairsForm(Form):
    benchmark = AnyTextField(strip=False)
    # The name of a button that has no value: empty if it was pressed, and None if not.
    profile = forms.Field(required=False)


class WaiverForm(Form):
    reason = AnyTextField()


@gzip_page
@project_page
def compare(request: HttpRequest, project: Project) -> HttpResponse:
    head = query.text(request, "head").strip()
    if REFERENCE.fullmatch(head):
        base = query.text(request, "base")
        return redirect(links.page(project, "compare", pull=head[1:], base=base))
    names = sorted(project.tags.values_list("name", flat=True), key=version_order, reverse=True)
    context: dict[str, object] = {
        "project": project,
        "tags": names[:50],
        "releases": list(filter(is_release, names))[:2],
    }
    if not head and not query.text(request, "pull"):
        return _choice(request, project, context)
    try:
        gate = _gate(request, project)
        # A gate may have timed a commit against itself, to see the noise.
        if gate.base == gate.head and not gate.head.jobs.filter(base=gate.base).exists():
            raise InputError(f"Base and head are both {gate.head}, so there is nothing to compare.")
    except InputError as mistake:
        return _choice(request, project, context | {"mistake": mistake})
    comparison = comparison_of(gate)
    wanted, metric = query.text(request, "case"), query.text(request, "metric")
    if series := query.series(request, project):
        wanted, metric = key_of(series.case), series.metric
    chosen = next((c for c in comparison.cases if wanted in ("", c.key)), None)

    def url(row: verdicts.Row) -> str:
        state = {
            **dict(request.GET.lists()),
            "case": row[0].key,
            "metric": row[1].metric,
            "series": "",
        }
        return f"{links.page(project, 'compare', **state)}#evidence"

    shown, runnable = _address_of(gate), {each.name for each in project.suite.benchmark}
    rows, held = comparison.gated_rows, holdups(comparison.waiting)
    uploads = [each for _, each in rows if each.objects and each.benchmark not in runnable]
    said = (text for case in comparison.cases[:1] for text in _explanations(comparison, case))
    explanation = next(said, "")
    context |= {
        "gate": gate,
        "comparison": comparison,
        "explanation": explanation,
        "other_waits": _other_waits(comparison, explanation),
        "series": series,
        "waiting": [(job, held.get(job.pk)) for job in comparison.waiting],
        "pull": project.pull_requests.filter(head_sha=gate.head.sha).order_by("updated_at").last(),
        "group": gate.head.position is None and project.merge_groups.filter(head=gate.head).first(),
        "held": next((c for c in (gate.head, gate.base) if approval_wanted(c)), None),
        "forest": verdicts.forest_table("verdicts", "Changes", rows, url, every_row=gate.full),
        "markdown": _markdown(gate, comparison, f"{link_to('compare', project.name)}?{shown}"),
        "shown": shown,
        "seen": fingerprint(gate, comparison.waivable),
        "uploads": uploads,
        "uploads_undecided": any(each.reason in ("noisy", "too_little_data") for each in uploads),
        "noisy": comparison.may_get_more_pairs,
    }
    if chosen:
        rows = [(chosen, each) for each in chosen.verdicts]
        context["metrics"] = verdicts.forest_table("metrics", "Every metric", rows, url)
        context["explanations"] = _explanations(comparison, chosen)
        context |= _evidence(gate, chosen, metric)
    return responses.page(request, "compare.html", context)


def _explanations(comparison: Comparison, case: Compared) -> list[str]:
    """A pending case's jobs are listed with their states, which were read a moment later."""
    first = case.verdicts[0]
    listed = {(job.benchmark, job.hardware) for job in comparison.waiting}
    hidden = first.verdict == "pending" and (first.benchmark, first.hardware) in listed
    return [] if hidden else case.explanations


def _other_waits(comparison: Comparison, said: str) -> list[tuple[str, str]]:
    """Why the cases are pending that have no paired job, by benchmark."""
    pending = (case for case in comparison.cases if case.verdicts[0].verdict == "pending")
    waits = ((case.benchmark, text) for case in pending for text in _explanations(comparison, case))
    return [(name, text) for name, text in dict.fromkeys(waits) if text != said]


def _choice(request: HttpRequest, project: Project, context: dict[str, object]) -> HttpResponse:
    opened = project.pull_requests.open().order_by("-updated_at")
    queued = project.merge_groups.open().exclude(head=None).order_by("pk")
    more = {
        "pulls": pull_table(project, opened),
        "queue": queue_table(project, queued),
        "recent": recent_table(project),
        "baseline": baseline_of(project),
    }
    return responses.page(request, "compare_choice.html", context | more)


def _address_of(gate: Gate) -> str:
    """The query of this very comparison. It names commits by SHA, since a branch can move."""
    parts = {"base": [gate.base.sha] if gate.base else [], "head": gate.head.sha}
    parts |= {"benchmark": gate.scope.benchmarks, "hardware": gate.scope.hardware}
    return urlencode(parts | {"full": ["1"] * gate.full}, doseq=True)


def _markdown(gate: Gate, comparison: Comparison, link: str) -> str:
    project = gate.project
    return verdict_markdown(
        comparison.verdict,
        project=project.name,
        suite_options=suite_options(project),
        link=link,
        runnable=[each.name for each in project.suite.benchmark],
    )


def _evidence(gate: Gate, chosen: Compared, metric: str) -> dict[str, object]:
    verdict = next((each for each in chosen.verdicts if each.metric == metric), chosen.verdicts[0])
    base, head = results_behind(gate, chosen)
    stored = {name: each for name, each in [("base", base), ("head", head)] if each}
    sides = {name: each.as_reported(artifacts=True) for name, each in stored.items()}
    changed = differences(base, head) if base and head else None
    findings = [finding for each in chosen.verdicts for finding in each.findings]
    threshold = Policy(gate.project).threshold(verdict.benchmark, verdict.metric)
    return {
        "chosen": chosen,
        "findings": finding_tables(findings),
        "charts": list(evidence_charts(sides, verdict.metric, threshold)),
        "flame": flame_of(sides.get("base"), sides["head"]) if head else None,
        "sides": [(n, stored[n], Speedscope.KEY in each.artifacts) for n, each in sides.items()],
        "environment": None if changed is None else verdicts.difference_table(changed),
    }


def _gate(request: HttpRequest, project: Project) -> Gate:
    base, usual = query.commit(request, project, "base"), None
    if (number := query.number(request, "pull")) is not None:
        head, usual = _commits_of_pull(project, number)
    else:
        head = find_commit(project, query.text(request, "head").strip())
    # Links to this page name the default base too, which is then nobody's choice.
    judged = (project.pull_requests, project.merge_groups)
    of_pulls = (rows.filter(head=head, base=base).exists() for rows in judged)
    named = bool(base and base != default_base(head) and not any(of_pulls))
    benchmarks, hardware = query.texts(request, "benchmark"), query.texts(request, "hardware")
    full = query.choice(request, "full", ["", "1", "true"]) != ""
    base = base or usual or default_base(head)
    return Gate(project, head, base, benchmarks, hardware, full, named)


def _commits_of_pull(project: Project, number: int) -> tuple[Commit, Commit | None]:
    """Its head and base as they were compared, or else the commit that merged it."""
    pull = project.pull_requests.filter(number=number).order_by("updated_at").last()
    if pull and pull.head:
        return pull.head, pull.base
    if merged := merged_commit(project, number):
        return merged, None
    if pull:
        return find_commit(project, pull.head_sha), pull.base
    raise NotFoundError(
        f"{project} has heard of no pull request {number}, and no commit on {project.branch} "
        "names it. Compare its commit."
    )


@members_only
@project_page
@action
def measure(request: HttpRequest, project: Project) -> str:
    gate = _gate(request, project)
    if gate.obstacle:
        raise InputError(gate.obstacle[1])
    given = PairsForm(request.POST).checked()
    gate = replace(gate, benchmark=given["benchmark"] or gate.benchmark)
    jobs = ask(gate, profile=given["profile"] is not None, more_pairs=True)
    if not jobs:
        raise InputError("Nothing can run. It takes two fetched commits and a live worker.")
    waiting = sum(not job.finished for job in jobs)
    if waiting:
        return f"{counted(waiting, 'job')} to go."
    if any(map(rounds.is_spent, jobs)):
        raise InputError(rounds.LAST_ROUND)
    return "That is measured already."


@admins_only
@project_page
@action
def waive(request: HttpRequest, project: Project) -> str:
    reason = WaiverForm(request.POST).checked()["reason"]
    gate, seen = _gate(request, project), query.text(request, "seen") or None
    if not seen and query.text(request, "head") != gate.head.sha:
        raise InputError("A waiver names all 40 digits of a commit. Load the page again.")
    cases = comparison_of(gate).waivable
    if not waivers.waive(gate, request.user.get_username(), reason, cases=cases, seen=seen).pk:
        return waivers.NOTHING_TO_WAIVE
    return f"Waived what was shown for {gate.head}. A new push is judged afresh."


@admins_only
@project_page
@action
def withdraw(request: HttpRequest, project: Project) -> str:
    waivers.withdraw(project, query.number(request, "waiver") or 0, request.user.get_username())
    return "The waiver is withdrawn."


@admins_only
@project_page
@action
def approve(request: HttpRequest, project: Project, sha: str) -> str:
    """Takes the whole SHA, since a branch can move after it is reviewed."""
    commit = find_commit(project, sha)
    if commit.sha != sha:
        raise InputError("An approval names all 40 digits of a commit.")
    lifecycle.approve(commit, request.user.get_username())
    return f"{commit} may run."
