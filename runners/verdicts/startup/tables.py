"""The tables behind the explanation of a start."""

from runners.protocol.findings import Finding
from runners.protocol.results import CaseResult
from runners.verdicts.artifacts.calls import CallProfile
from runners.verdicts.artifacts.import_tree import ARROW, ImportTree
from runners.verdicts.artifacts.speedscope import Speedscope
from runners.verdicts.startup.evidence import Evidence, counted, duration, signed
from runners.verdicts.startup.flame import own_costs
from runners.verdicts.startup.import_diff import ImportChange
from runners.verdicts.startup.profile_diff import largest_costs

_MOST_ROWS = 10
_MOST_COSTS = 6
_MOST_DEPENDENCIES = 3
_MOST_LINES = 3


def findings(evidence: Evidence, head: CaseResult) -> list[Finding]:
    tables = [_phases(evidence), _imports(evidence), _versions(evidence), _functions(evidence)]
    tables += largest_costs_of(head, "Largest costs at head", _MOST_COSTS)
    return [table for table in tables if table.rows]


def lazy_imports(tree: ImportTree) -> Finding:
    rows = []
    for saving in tree.lazy:
        lines = [f"{line.place}: {line.code}" for line in saving.lines[:_MOST_LINES]]
        if rest := saving.line_count - len(lines):
            lines.append(f"and {counted(rest, 'more line')}")
        rows.append(
            [saving.subject, duration(saving.seconds), f"{saving.modules:,}", "\n".join(lines)]
        )
    title = "Imports that could be made lazy (the savings can overlap)"
    return Finding(title=title, columns=["Import", "Saves at most", "Modules", "Lines"], rows=rows)


def largest_costs_of(result: CaseResult, heading: str, count: int) -> list[Finding]:
    tables = []
    if stacks := Speedscope.of(result):
        rows = [[c.name, c.file, duration(c.seconds)] for c in own_costs(stacks, count)]
        caveat = "sampled, which misses the first moments of a run"
        title = f"{heading}, by the project's function that incurs them ({caveat})"
        tables.append(Finding(title=title, columns=["Function", "File", "Time"], rows=rows))
    if profile := CallProfile.of(result):
        rows = [
            [each.name, each.place, f"{each.cost.calls:,}", duration(each.cost.self_seconds)]
            for each in largest_costs(profile, count)
        ]
        title = f"{heading}, by time in a function's own code (under cProfile)"
        tables.append(
            Finding(title=title, columns=["Function", "File", "Calls", "Time"], rows=rows)
        )
    return tables


def _phases(evidence: Evidence) -> Finding:
    rows = [
        [
            phase.name.replace("_", " "),
            *("not found" if time is None else duration(time) for time in (phase.base, phase.head)),
            "" if phase.seconds is None else signed(phase.seconds),
        ]
        for phase in evidence.phases
    ]
    return Finding(title="Phases", columns=["Phase", "Base", "Head", "Change"], rows=rows)


def _imports(evidence: Evidence) -> Finding:
    rows = [_import_row(change) for change in evidence.imports[:_MOST_ROWS]]
    if rest := evidence.imports[_MOST_ROWS:]:
        seconds, modules = sum(c.seconds for c in rest), sum(c.modules for c in rest)
        rows.append([counted(len(rest), "smaller change"), signed(seconds), f"{modules:,}", "", ""])
    columns = ["Import", "Time", "Modules", "Imported at", "Chain"]
    return Finding(title="Imports that changed", columns=columns, rows=rows)


def _import_row(change: ImportChange) -> list[str]:
    chain = ARROW.join(change.dependencies[0].chain if change.dependencies else change.chain)
    loads = [f"{d.package} {duration(d.seconds)}" for d in change.dependencies[:_MOST_DEPENDENCIES]]
    return [
        f"{change.module} ({change.kind})",
        signed(change.seconds),
        f"{change.modules:,}",
        change.place or change.importer,
        f"{chain} ({', '.join(loads)})" if loads else chain,
    ]


def _versions(evidence: Evidence) -> Finding:
    rows = [[change.distribution, change.base, change.head] for change in evidence.versions]
    return Finding(title="Versions that changed", columns=["Package", "Base", "Head"], rows=rows)


def _functions(evidence: Evidence) -> Finding:
    """Each reason gets its own rows, or changed times could crowd out a changed count."""
    changes = evidence.functions
    by_reason = [
        [c for c in changes if c.reason == reason] for reason in ("edited", "time", "calls")
    ]
    rows = [
        [
            change.name + " (edited)" * (change.reason == "edited"),
            change.place,
            f"{change.base.calls:,} → {change.head.calls:,}",
            f"{duration(change.base.total_seconds)} → {duration(change.head.total_seconds)}",
        ]
        for group in by_reason
        for change in group[:_MOST_COSTS]
    ]
    shown = f"{len(rows)} of {len(changes):,}, " if len(rows) < len(changes) else ""
    caveat = f"; {evidence.caveat}" if evidence.caveat else ""
    title = f"Functions that changed ({shown}under cProfile{caveat})"
    return Finding(
        title=title, columns=["Function", "File", "Calls", "Time with callees"], rows=rows
    )
