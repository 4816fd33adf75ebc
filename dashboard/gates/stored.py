"""Judges all that history holds at a gate's two commits, and keeps the answer for the next time."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from django.conf import settings
from django.core.cache.backends.filebased import FileBasedCache
from django.db.models import Count, Max, Sum
from pydantic import BaseModel

import dashboard
import runners
from dashboard.gates.scope import Gate
from dashboard.gates.unpaired import Histories, judge_history
from dashboard.models import Artifact, Case, Purpose, Result
from dashboard.series.policy import Policy
from runners.protocol.fields import digest
from runners.protocol.verdicts import CaseVerdict
from runners.verdicts.startup.evidence import counted

# A benchmark's name and a hardware.
Place = tuple[str, str]

_KEPT_SECONDS = 24 * 3600
_NONE_AT_HEAD = "Head has no upload of it, or only a hidden one."


class Stored(BaseModel):
    # The uploads in the gate's scope, those that head lacks included.
    uploads: list[CaseVerdict] = []
    uploads_left_out: list[Place] = []
    # What workers measured for history, in scope or not, by the key of the case.
    measured: dict[str, list[CaseVerdict]] = {}
    notes: list[str] = []


def stored_verdicts(gate: Gate, suite_metrics: int, paired: Collection[Place]) -> Stored:
    """`suite_metrics` share the gate's error rate. Jobs have answered for the `paired` places."""
    key = _key(gate, suite_metrics, paired)
    # The state folder is shared by the server's processes, and writing to it takes no lock.
    with suppress(OSError):
        if kept := _cache().get(key):
            return Stored.model_validate_json(kept)
    stored = _judge(gate, suite_metrics, paired)
    if _key(gate, suite_metrics, paired) == key:
        with suppress(OSError):
            _cache().set(key, stored.model_dump_json(), _KEPT_SECONDS)
    return stored


def _cache() -> FileBasedCache:
    return FileBasedCache(str(settings.PACEWATCH_HOME / "verdicts"), {})


def _key(gate: Gate, suite_metrics: int, paired: Collection[Place]) -> str:
    """A digest of everything that `_judge` reads. Results for newer commits leave it alone."""
    project, sides = gate.project, [commit for commit in (gate.base, gate.head) if commit]
    # Noise and ancestors come from the commits up to base. Off the branch, any commit may count.
    if gate.base and gate.base.position is not None:
        behind = project.commits.filter(position__lte=gate.base.position)
        tip = None
    else:
        behind = project.commits.all()
        tip = project.commits.on_branch().values_list("sha", flat=True).last()
    own = project.commits.filter(pk__in=[commit.pk for commit in sides]).order_by("pk")
    artifacts = Artifact.objects.filter(result__commit__in=sides)
    return digest(
        [
            _code_version(),
            [project.pk, project.suite_text, project.suite_vars],
            [gate.head.sha, gate.base and [gate.base.sha, gate.base.position, gate.base.fetched]],
            [gate.scope.model_dump(), gate.named_base, suite_metrics, sorted(paired)],
            [list(own.values_list("results_stamp")), tip],
            behind.aggregate(Sum("results_stamp"))["results_stamp__sum"],
            artifacts.aggregate(count=Count("pk"), newest=Max("pk")),
        ]
    )


@cache
def _code_version() -> str:
    """Differs after any upgrade, also one that keeps the version number."""
    folders = map(Path, [*dashboard.__path__, *runners.__path__])
    files = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return digest([(stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, files)])


def _judge(gate: Gate, suite_metrics: int, paired: Collection[Place]) -> Stored:
    histories, policy, stored = Histories(gate), Policy(gate.project), Stored()
    newest = {case: results[-1] for case, results in (histories.base | histories.head).items()}
    uploads = {case for case, result in newest.items() if result.purpose == Purpose.UPLOAD}
    wanted = {case for case in uploads if gate.scope.allows(case.benchmark, case.hardware)}
    stored.uploads_left_out = sorted({(c.benchmark, c.hardware) for c in uploads - wanted})
    uploaded = histories.unpaired(case for case in histories.head if case in wanted)
    measured = histories.unpaired(
        case
        for case in histories.judgeable()
        if case not in uploads
        and policy.benchmark(case)
        and (case.benchmark, case.hardware) not in paired
    )
    family = suite_metrics + sum(len(each.gate_on) for each in uploaded)
    for each in uploaded:
        verdicts, notes = judge_history(gate, each, family)
        stored.uploads += verdicts
        stored.notes += notes
    for each in measured:
        stored.measured[each.case.key], notes = judge_history(gate, each, family)
        stored.notes += notes
    lacking = [case for case in histories.base if case in wanted and case not in histories.head]
    for case in lacking:
        stored.uploads += _not_uploaded(case, histories.base[case], policy)
    if lacking:
        first, more = f"{lacking[0]} on {lacking[0].hardware}", len(lacking) - 1
        stored.notes.append(
            f"{first} and {counted(more, 'more case')} were uploaded for base. "
            "Head has no uploads of them, or only hidden ones."
            if more
            else f"{first} was uploaded for base. {_NONE_AT_HEAD}"
        )
    return stored


def _not_uploaded(case: Case, base: list[Result], policy: Policy) -> list[CaseVerdict]:
    names = dict.fromkeys(name for result in base for name in result.metrics)
    return [
        CaseVerdict(
            benchmark=case.benchmark,
            params=case.params,
            hardware=case.hardware,
            metric=metric,
            verdict="inconclusive",
            reason="not_measured",
            explanation=f"This case was uploaded for base. {_NONE_AT_HEAD}",
        )
        for metric in policy.watched_metrics(case, names) or ["status"]
    ]
