"""What someone with write access asks for on the forge: by comment, by label or by button."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import ParamSpec

from django.utils import timezone

from dashboard.models import Candidate, Project, PullRequest, PullStanding
from dashboard.pulls import approvals, lifecycle, reports
from dashboard.pulls.forges.access import forge_of
from dashboard.pulls.forges.events import Actor, Button, Comment, Label
from runners.errors import InputError

_COMMAND = re.compile(r" {0,3}/pacewatch(?:[ \t]+(.*))?")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})(.*)")
_HIDDEN = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_MOST_COMMANDS = 10
_USAGE = "The commands are /pacewatch run [BENCHMARK] and /pacewatch approve SHA."
_WHAT_RERUNS = "What broke, was too noisy or has no result runs again. A measured verdict stands."

_P = ParamSpec("_P")


class _IgnoredError(Exception):
    pass


def _or_ignored(handle: Callable[_P, str]) -> Callable[_P, str]:
    @wraps(handle)
    def outcome(*args: _P.args, **more: _P.kwargs) -> str:
        try:
            return handle(*args, **more)
        except _IgnoredError as why:
            return f"Ignored: {why}"

    return outcome


def commands_in(text: str) -> list[str]:
    """What follows `/pacewatch` on each line that starts with it, unless quoted, code or hidden."""
    found, fence = [], ""
    for line in re.split(r"\r\n?|\n", _HIDDEN.sub("<>", text)):
        marks = _FENCE.fullmatch(line)
        if fence:
            fence = "" if marks and marks[1].startswith(fence) and not marks[2].strip() else fence
        elif marks:
            fence = marks[1]
        elif command := _COMMAND.fullmatch(line):
            found.append((command[1] or "").strip()[:300])
    return found[:_MOST_COMMANDS]


@_or_ignored
def run_commands(
    project: Project, kind: str, comment: Comment, said_at: datetime | None = None
) -> str:
    """Runs a comment's commands, and returns the outcome to record."""
    when = said_at or timezone.now()
    pull = _pull_for(project, kind, comment, comment.number)
    answers = (_answer(pull, each, comment.author, when) for each in commands_in(comment.text))
    return _remark(pull, " ".join(answers))


@_or_ignored
def follow_label(project: Project, kind: str, label: Label, put_at: datetime) -> str:
    pull, forge = _pull_for(project, kind, label, label.pull.number), forge_of(project)
    if not (forge and pull.fork):
        return f"{pull} needs no approval."
    return _remark(pull, approvals.approve_labelled(pull, forge, label, put_at))


@_or_ignored
def press(project: Project, kind: str, button: Button) -> str:
    """A check run names only its commit: GitHub lists no pull request for a fork's."""
    _check_writer(project, button)
    found: list[Candidate] = [
        *project.pull_requests.open().filter(forge=kind, head_sha=button.sha),
        *project.merge_groups.open().filter(head_sha=button.sha),
    ]
    answers = []
    for each in found:
        if button.approves and isinstance(each, PullRequest):
            answers.append(_remark(each, approvals.approve_head(each, button.author)))
        else:
            lifecycle.request_rerun(each)
            answers.append(_remark(each, f"{button.author} asked for a re-run. {_WHAT_RERUNS}"))
        reports.repeat_status(each)  # GitHub shows the checks as queued until it hears again.
    return " ".join(answers) or f"Ignored: {button.sha[:10]} is the head of nothing that is open."


def _check_writer(project: Project, actor: Actor) -> None:
    """Someone without write access gets no reply on the forge."""
    forge = forge_of(project)
    if forge and not forge.may_write(actor):
        raise _IgnoredError(f"{actor.author} has no write access.")
    if not (forge or actor.writer):
        raise _IgnoredError(
            f"it takes a forge token to check that {actor.author} has write access."
        )


def _pull_for(project: Project, kind: str, actor: Actor, number: int) -> PullRequest:
    _check_writer(project, actor)
    # Fetch the pull request's current state, since its webhooks may have been lost.
    if (forge := forge_of(project)) and (current := forge.pull(number)):
        lifecycle.record(project, kind, current)
    if pull := project.pull_requests.open().filter(forge=kind, number=number).first():
        return pull
    raise _IgnoredError(f"no open pull request {number} is known.")


def _remark(candidate: Candidate, answer: str) -> str:
    candidate.row().update(remark=answer, remark_is_fetch_error=False)
    return answer


def _answer(pull: PullRequest, command: str, author: str, when: datetime) -> str:
    verb, argument = [*command.split(maxsplit=1), "", ""][:2]
    try:
        if verb == "run":
            lifecycle.request_run(pull, argument or None)
            hint = "" if argument else _ungated_ones(pull.project)
            wanted = argument or "the gated benchmarks"
            return f"{author} asked for {wanted}. {_what_runs(pull)}{hint}"
        if verb == "approve":
            return approvals.approve_named(pull, argument.lower(), author, when)
    except InputError as error:
        return str(error)
    return _USAGE


def _what_runs(pull: PullRequest) -> str:
    if pull.standing == PullStanding.APPROVAL:
        return "Nothing runs until this commit is approved."
    return "Only what has no result runs, or what was too noisy and has a round left."


def _ungated_ones(project: Project) -> str:
    others = ", ".join(each.name for each in project.suite.benchmark if not each.gated)
    return f" These run when named: {others}." if others else ""
