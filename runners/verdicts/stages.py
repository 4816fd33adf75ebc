"""Names the stage of a request that changed between two results, and the function in it."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import median
from typing import TypeVar

from runners.protocol.findings import Finding
from runners.protocol.results import CaseResult
from runners.verdicts.artifacts.speedscope import Speedscope
from runners.verdicts.artifacts.stages import STAGE_METRICS, Stages, in_words, stage_times
from runners.verdicts.startup.evidence import duration, signed
from runners.verdicts.startup.flame import own_costs

K = TypeVar("K")
# A function's name and its file.
_Function = tuple[str, str]

# A smaller share of the whole is within the error of sampling.
_NOTABLE = 0.04
# With fewer parts than this, the median of their ratios may be the one that changed.
_FEWEST_FOR_HOST = 3
# A function is named only if it holds this much of its stage's change.
_MOST_OF_IT = 0.4
_MOST_ROWS = 8


def changed_stage(base: CaseResult, head: CaseResult, *, slower: bool) -> str:
    """A sentence, or nothing if no stage stands out in that direction."""
    before, after = _same_stages(base, head)
    if not before:
        return ""
    host, sign = _host_factor(before, after), 1 if slower else -1
    excess = {stage: sign * (after[stage] - host * before[stage]) for stage in before}
    stage = max(excess, key=lambda name: excess[name])
    if excess[stage] <= _NOTABLE * sum(before.values()):
        return ""
    times = f"{_seen(before[stage])} → {_seen(after[stage])}"
    words = in_words(stage)
    where = words if stage in words else f"{words} ({stage})"
    text = f"for a lone request, slowed by sampling, the change lies in {where}: {times}"
    old, new = (_functions(result, stage) for result in (base, head))
    moves = {key: sign * (new.get(key, 0) - host * old.get(key, 0)) for key in old | new}
    if (
        moves
        and moves[key := max(moves, key=lambda each: moves[each])] >= _MOST_OF_IT * excess[stage]
    ):
        text += f", in {key[0]} of {key[1]} ({signed(new.get(key, 0) - old.get(key, 0))})"
    return text


def findings(base: CaseResult, head: CaseResult) -> list[Finding]:
    before, after = _same_stages(base, head)
    rows = [
        [stage, _seen(before[stage]), _seen(seconds), signed(seconds - before[stage])]
        for stage, seconds in after.items()
    ]
    title = "Stages of a lone request's time to its first token, which sampling lengthens"
    tables = [Finding(title=title, columns=["Stage", "Base", "Head", "Change"], rows=rows)]
    if (old := Speedscope.of(base)) and (new := Speedscope.of(head)):
        tables.append(_changed_functions(old, new))
    return [table for table in tables if table.rows]


def _seen(seconds: float) -> str:
    """What no sample caught may still have taken time."""
    return duration(seconds) if seconds else "not seen"


def _same_stages(base: CaseResult, head: CaseResult) -> list[dict[str, float]]:
    """Each side's time in every stage that either showed. Empty if they cannot be compared."""
    sides = [stage_times(base), stage_times(head)]
    if not all("encoder" in times for times in sides):
        for times in sides:
            if "encoder" in times:  # The other side has it inside prefill.
                times["prefill"] = times.get("prefill", 0) + times.pop("encoder")
    # Sampling misses a very short stage. Where no stack was read, it could have had any length.
    sampled = all((found := Stages.of(result)) and found.functions for result in (base, head))
    if sides[0].keys() != sides[1].keys() and not sampled:
        return [{}, {}]
    seen = [stage for stage in STAGE_METRICS.values() if any(stage in times for times in sides)]
    return [{stage: times.get(stage, 0) for stage in seen} for times in sides]


def _changed_functions(base: Speedscope, head: Speedscope) -> Finding:
    before, after = (
        {(cost.name, cost.file): cost.seconds for cost in own_costs(profile, count=10_000)}
        for profile in (base, head)
    )
    host, least = _host_factor(before, after), _NOTABLE * sum(before.values())
    # A function that stood still while the host's speed moved has not changed either.
    excess = {
        key: min(abs(after.get(key, 0) - factor * before.get(key, 0)) for factor in (host, 1))
        for key in before | after
    }
    ranked = sorted((key for key in excess if excess[key] > least), key=lambda key: -excess[key])
    rows = [
        [*key, _seen(before.get(key, 0)), _seen(after.get(key, 0))] for key in ranked[:_MOST_ROWS]
    ]
    title = "Functions that changed under load: sampled totals, over all requests and processes"
    return Finding(title=title, columns=["Function", "File", "Base", "Head"], rows=rows)


def _functions(result: CaseResult, stage: str) -> dict[_Function, float]:
    totals: dict[_Function, float] = defaultdict(float)
    for each in found.functions if (found := Stages.of(result)) else []:
        if each.stage == stage:
            totals[each.name, each.file] += each.seconds
    return dict(totals)


def _host_factor(before: Mapping[K, float], after: Mapping[K, float]) -> float:
    """How much slower the typical part was at head, which is put down to the host."""
    least = _NOTABLE * sum(before.values())
    ratios = [after[key] / old for key, old in before.items() if old > least and key in after]
    return median(ratios) if len(ratios) >= _FEWEST_FOR_HOST else 1
