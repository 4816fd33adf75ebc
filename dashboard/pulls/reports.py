"""Puts a pull request's commit status and comment in the outbox, and sends them from there."""

from collections.abc import Mapping

from django.utils import timezone
from pydantic import BaseModel

from dashboard.models import Candidate, Channel, Message, Project, PullRequest
from dashboard.outbox.links import link_to
from dashboard.outbox.messages import write
from dashboard.pulls.forges.access import forge_of
from dashboard.pulls.forges.base import Forge, State, Status
from dashboard.pulls.markdown import block, code, tally, verdict_markdown
from runners.protocol.verdicts import Overall, Verdict
from runners.redaction import redact
from runners.suite.variables import as_text

_STATES: dict[Overall, State] = {
    "pass": "success",
    "regression": "failure",
    "broken": "failure",
    "inconclusive": "inconclusive",
    "pending": "pending",
}
# Of a comment's length, this much is kept for the marker and the remark.
_RESERVED = 16_000
_MOST_EXTRAS = 10


class CommentText(BaseModel):
    number: int
    text: str


def report_verdict(pull: Candidate, verdict: Verdict, extras: Mapping[str, Verdict]) -> None:
    """`extras` are the benchmarks that someone asked for. They do not count towards the status."""
    if not (forge := forge_of(pull.project)):
        return
    shown: dict[str | None, Verdict] = {None: verdict}
    shown.update(list(extras.items())[-_MOST_EXTRAS:])
    sections = [
        verdict_markdown(
            each,
            project=pull.project.name,
            suite_options=suite_options(pull.project),
            link=_link(pull, name),
            benchmark=name,
            ref=_ref_of(pull, forge),
            limit=(forge.COMMENT_LIMIT - _RESERVED) // len(shown),
        )
        for name, each in shown.items()
    ]
    outcome = "Waived" if verdict.waived else verdict.verdict.capitalize()
    summary = "Comparing with the merge base" if verdict.verdict == "pending" else tally(verdict)
    _write(pull, _STATES[verdict.verdict], f"{outcome}. {summary}", "\n".join(sections))


def _ref_of(pull: Candidate, forge: Forge) -> str:
    """What a clone must fetch to have the head and its base."""
    if not isinstance(pull, PullRequest):
        return pull.head_sha  # A merge queue deletes its branches.
    return forge.PULL_REF.format(pull.number) if pull.fork else ""


def report_held(pull: Candidate) -> None:
    text = (
        "### Pacewatch: waiting for approval\n\n"
        f"{code(pull.head_sha[:10])} comes from a fork, and benchmarks would run its code. "
        "Someone with write access can read it, then comment:\n\n"
        f"    /pacewatch approve {pull.head_sha}\n"
    )
    if label := pull.project.approval_label:
        text += f"\nOr they can put the label {code(label)} on, anew if it is there already.\n"
    _write(pull, "held", "Waiting for a maintainer to approve this commit", text, approvable=True)


def report_unfetched(pull: Candidate) -> None:
    """Reports a head that could not be fetched.

    Git's error is shown only on the dashboard, since it may reveal details of the server.
    """
    waiting = pull.fetch_at is not None
    text = (
        f"### Pacewatch: {'pending' if waiting else 'inconclusive'}\n\n"
        f"{code(pull.head_sha[:10])} could not be fetched. "
        f"{'It will be tried again.' if waiting else 'To try again, comment `/pacewatch run`.'}\n"
    )
    state: State = "held" if waiting else "inconclusive"
    _write(pull, state, "The commit could not be fetched", text, remark=False)


def report_cancelled(pull: Candidate, why: str) -> None:
    """Reports a cancelled comparison, so that its commit's status is not left pending for ever."""
    text = f"### Pacewatch: cancelled\n\n{code(pull.head_sha[:10])} was not judged: {code(why)}.\n"
    _write(pull, "cancelled", f"Cancelled: {why}", text, remark=False)


def repeat_status(pull: Candidate) -> None:
    """Sends the status again, even if it has not changed."""
    now, message = timezone.now(), Message.objects.filter(key=_status_key(pull))
    if not message.update(due_at=now, written_at=now, sent_at=None):
        pull.row().update(judged_from="")


def send(forge: Forge, message: Message) -> None:
    if message.channel == Channel.STATUS:
        forge.set_status(Status(**message.content))
        return
    comment = CommentText(**message.content)
    rows = message.project.pull_requests.filter(forge=forge.access.kind, number=comment.number)
    marker = f"<!-- pacewatch:{message.project} -->"
    known = rows.values_list("comment_id", flat=True).first()
    rows.update(comment_id=forge.keep_comment(comment.number, known, marker, comment.text))


def _write(
    pull: Candidate,
    state: State,
    description: str,
    text: str,
    *,
    remark: bool = True,
    approvable: bool = False,
) -> None:
    project, forge = pull.project, forge_of(pull.project)
    if not (forge and forge.access.kind == pull.forge):
        return
    text += f"\nLast command:\n\n{block(pull.remark)}\n" if remark and pull.remark else ""
    status = Status(
        sha=pull.head_sha,
        number=pull.number,
        fork=pull.fork,
        name=status_name(project),
        state=state,
        description=description,
        link=_link(pull, None),
        report=text if forge.access.app_id else "",
        approvable=approvable,
    )
    about = f"{pull.head_sha[:10]}: {description}"
    write(project, Channel.STATUS, _status_key(pull), f"Status of {about}", status)
    if isinstance(pull, PullRequest):
        comment, summary = (
            CommentText(number=pull.number, text=text),
            f"Comment on {pull} at {about}",
        )
        write(project, Channel.COMMENT, f"comment/{pull.pk}", summary, comment)


def status_name(project: Project) -> str:
    return f"pacewatch/{project}"


def _status_key(pull: Candidate) -> str:
    return f"status/{pull.project.pk}/{pull.head_sha}"


def suite_options(project: Project) -> list[str]:
    """What `pacewatch compare` needs to measure as the server does."""
    source = {
        Project.SuiteSource.PRESET.value: ["--preset", project.suite_preset],
        Project.SuiteSource.FILE.value: ["--suite", "THE_SERVERS_SUITE.toml"],
    }.get(project.suite_source, [])
    for name, value in project.suite_vars.items():
        source += ["--var", redact(f"{name}={as_text(value)}")]
    return [*source, "--unmerged"] if project.suite.install.unmerged else source


def _link(pull: Candidate, benchmark: str | None) -> str:
    base = pull.base.sha if pull.base else None
    return link_to("compare", pull.project.name, base=base, head=pull.head_sha, benchmark=benchmark)
