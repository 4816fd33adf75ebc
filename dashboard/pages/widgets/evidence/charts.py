"""The charts that can be drawn from a result's artifacts, alone or against another result's."""

from collections.abc import Iterator, Mapping

from dashboard.pages.widgets.evidence import samples, startup
from dashboard.pages.widgets.evidence.flame import flame_chart
from dashboard.pages.widgets.figure import Chart
from dashboard.pages.widgets.stages import STAGES_TITLE
from runners.protocol.metrics import default_threshold
from runners.protocol.results import CaseResult
from runners.verdicts.artifacts.import_tree import ImportTree
from runners.verdicts.artifacts.serving import Breakdown, ServingArtifacts
from runners.verdicts.artifacts.speedscope import Speedscope
from runners.verdicts.artifacts.stages import stage_times
from runners.verdicts.startup.evidence import Evidence
from runners.verdicts.startup.flame import stack_tree
from runners.verdicts.startup.import_diff import costliest_dependencies
from runners.verdicts.startup.phases import phase_changes

# Results by what to call them: "base" and "head", or one result alone.
Sides = Mapping[str, CaseResult]
# In seconds. An import that costs less is lost in the noise of one run.
_WORTH_A_BAR = 0.001


def evidence_charts(sides: Sides, metric: str, threshold: float | None = None) -> Iterator[Chart]:
    """For two sides, give the `threshold` that their verdict used."""
    measured = {name: r.metrics[metric] for name, r in sides.items() if metric in r.metrics}
    if any(len(each.samples) > 1 for each in measured.values()):
        yield samples.samples_chart(metric, measured)
    yield from _imports(sides, metric, threshold or default_threshold(metric))
    phases = {
        name: {phase.name: phase.head or 0 for phase in phase_changes(None, result)}
        for name, result in sides.items()
    }
    if phases := {name: found for name, found in phases.items() if found}:
        yield startup.phases_chart("Startup phases", phases)
    if parts := {name: found for name, r in sides.items() if (found := _request_phases(r))}:
        yield startup.phases_chart("Where the mean request spent its time", parts)
    if stages := {name: found for name, r in sides.items() if (found := stage_times(r))}:
        yield startup.phases_chart(STAGES_TITLE, stages)
    yield from _requests({name: ServingArtifacts.read(r.artifacts) for name, r in sides.items()})


def flame_of(base: CaseResult | None, head: CaseResult) -> Chart | None:
    before, after = Speedscope.of(base) if base else None, Speedscope.of(head)
    return flame_chart(stack_tree(before, after), compared=bool(before)) if after else None


def _imports(sides: Sides, metric: str, threshold: float) -> Iterator[Chart]:
    results = list(sides.values())
    if len(results) == 2:
        evidence = Evidence.gather(results[0], results[1], metric, threshold)
        if evidence.imports:
            yield startup.import_changes_chart(evidence.imports)
    elif results and (tree := ImportTree.of(results[0])):
        heavy = [each for each in costliest_dependencies(tree) if each.seconds >= _WORTH_A_BAR]
        if heavy:
            yield startup.dependencies_chart(heavy)


def _request_phases(result: CaseResult) -> dict[str, float]:
    """Reads the phases from the metrics, which cover every launch, as a verdict does."""
    metrics = {phase: result.metrics.get(f"mean_{phase}_time") for phase in Breakdown.model_fields}
    return {phase: metric.median for phase, metric in metrics.items() if metric}


def _requests(sides: Mapping[str, ServingArtifacts]) -> Iterator[Chart]:
    if len(sides) == 1:
        yield from samples.histograms(next(iter(sides.values())).latencies)
        return
    for latency in ("ttft", "tpot"):
        if found := {n: a.latencies[latency] for n, a in sides.items() if latency in a.latencies}:
            yield samples.percentile_chart(latency, found)
