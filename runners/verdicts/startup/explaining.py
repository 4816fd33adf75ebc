"""Says in one paragraph why a start got slower or faster."""

from collections.abc import Sequence

from runners.suite.phases import UNEXPLAINED
from runners.verdicts.artifacts.import_tree import ARROW
from runners.verdicts.startup.evidence import Evidence, counted, duration, signed
from runners.verdicts.startup.import_diff import ImportChange
from runners.verdicts.startup.profile_diff import FunctionChange

_MOST_NAMED = 3
_MOST_VERSIONS = 5
_LONGEST_CHAIN = 6
# A cause under this share of the largest cause, or of the whole change, appears only in the tables.
_MINOR = 0.1
# Imports are timed in a run of their own, so only a share well under a half counts as little.
_LITTLE = 0.3


def explain(evidence: Evidence) -> str:
    imports, functions = map(_import, named_imports(evidence)), _functions(evidence)
    rest = functions or [_shortfall(evidence)]
    parts = [_phases(evidence), *imports, *rest, _versions(evidence)]
    return " ".join(f"{part}." for part in parts if part)


def _phases(evidence: Evidence) -> str:
    shift = evidence.shift
    moved = [(phase.seconds or 0, phase.name) for phase in evidence.phases]
    moved = [pair for pair in moved if shift and pair[0] / shift >= 2 * _MINOR]
    if not moved or len(evidence.phases) == 1:
        return ""
    names = [
        f"{name.replace(UNEXPLAINED, 'the unexplained rest').replace('_', ' ')} ({signed(by)})"
        for by, name in sorted(moved, reverse=shift > 0)[:_MOST_NAMED]
    ]
    return f"The time was {'lost' if shift > 0 else 'gained'} in {_listed(names)}"


def named_imports(evidence: Evidence) -> list[ImportChange]:
    if not (changes := evidence.imports):
        return []
    least = _MINOR * max(abs(changes[0].seconds), abs(evidence.shift) / 2)
    return [change for change in changes[:_MOST_NAMED] if abs(change.seconds) >= least]


def _shortfall(evidence: Evidence) -> str:
    """A warning, if the imports that are named would be taken for the whole cause."""
    imported = sum(change.seconds for change in evidence.imports)
    if named_imports(evidence) and evidence.shift and imported / evidence.shift < _LITTLE:
        return f"Imports explain only a small part of the whole {signed(evidence.shift)}"
    return ""


def _import(change: ImportChange) -> str:
    if change.kind in ("slower", "faster"):
        way = f", through {_abridged(change.chain)}" if len(change.chain) > 1 else ""
        return f"Importing {change.module} is {duration(abs(change.seconds))} {change.kind}{way}"
    added = change.kind == "added"
    chain = change.dependencies[0].chain if change.dependencies else change.chain
    text = (
        f"{change.importer or 'The command'} {'now' if added else 'no longer'} imports "
        f"{change.module} ({signed(change.seconds)}, {counted(change.modules, 'module')})"
    )
    heavy = [d for d in change.dependencies if d.seconds >= _MINOR * abs(change.seconds)]
    if heavy:
        names = [f"{each.package} ({duration(each.seconds)})" for each in heavy[:_MOST_NAMED]]
        text += f", which {'loads' if added else 'loaded'} {_listed(names)}"
    else:
        chain = change.chain
    return f"{text}: {_abridged(chain)}" if len(chain) > 2 else text


def named_functions(evidence: Evidence) -> list[FunctionChange]:
    """The functions that changed, unless imports explain most of the change."""
    imported = sum(change.seconds for change in evidence.imports)
    if evidence.shift and imported / evidence.shift > 0.5:
        return []
    edited = [change for change in evidence.functions if change.reason == "edited"]
    others = [
        change
        for change in evidence.functions
        if (change.reason == "time" and evidence.shift)
        or (change.reason == "calls" and change.own and not edited)
    ]
    return [*edited[:2], *others][:_MOST_NAMED]


def _functions(evidence: Evidence) -> list[str]:
    sentences = [_function(change) for change in named_functions(evidence)]
    if sentences and evidence.caveat:
        sentences.append(f"The host's speed varied: {evidence.caveat}")
    return sentences


def _function(change: FunctionChange) -> str:
    base, head = change.base, change.head
    name = f"{change.name} ({change.place})"
    before = f"{counted(base.calls, 'call')} in {duration(base.total_seconds)}"
    after = f"{counted(head.calls, 'call')} in {duration(head.total_seconds)}"
    if not base.calls:
        return f"{name} is new, with {after}"
    if not head.calls:
        return f"{name} is no longer called; it had {before}"
    return f"{name} {'was edited, and ' * (change.reason == 'edited')}went from {before} to {after}"


def _versions(evidence: Evidence) -> str:
    """A sentence on changed versions, starting with the packages whose imports changed."""
    named = {name.replace("_", "-") for change in evidence.imports for name in change.chain}
    changes = sorted(evidence.versions, key=lambda change: change.distribution not in named)
    items = [f"{change.distribution} {change.base} → {change.head}" for change in changes]
    if len(items) > _MOST_VERSIONS:
        items[_MOST_VERSIONS:] = [f"{len(items) - _MOST_VERSIONS} more"]
    return f"Versions changed: {_listed(items)}" if items else ""


def _abridged(chain: Sequence[str]) -> str:
    """A long chain of imports without its middle. The table of imports shows all of it."""
    return ARROW.join([*chain[:3], "…", *chain[-2:]] if len(chain) > _LONGEST_CHAIN else chain)


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
