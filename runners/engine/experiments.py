"""Measures two versions of a benchmark against each other, on one commit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from runners.engine.perform import Bench
from runners.engine.sampling import sample_in_pairs
from runners.engine.tally import failures
from runners.errors import BrokenError
from runners.kinds.registry import sampler_class
from runners.protocol.jobs import Source
from runners.protocol.results import CaseResult
from runners.protocol.verdicts import CaseVerdict
from runners.suite.experiments import varied_params
from runners.suite.schema import Benchmark, Suite
from runners.suite.serving import ServingBenchmark
from runners.suite.workload import Workload
from runners.verdicts.judging import Judge


@dataclass(frozen=True)
class Variant:
    suite: Suite
    benchmark: Benchmark


@dataclass(frozen=True)
class _VariantJudge(Judge):
    """Takes results for one case if they differ only in the varied parameters."""

    varied: Collection[str] = ()

    def verdicts(self, base: Sequence[CaseResult], head: Sequence[CaseResult]) -> list[CaseVerdict]:
        return super().verdicts(self._common(base), self._common(head))

    def settled(self, base: Sequence[CaseResult], head: Sequence[CaseResult]) -> bool:
        return super().settled(self._common(base), self._common(head))

    def slower(self, base: Sequence[CaseResult], head: Sequence[CaseResult]) -> bool:
        return super().slower(self._common(base), self._common(head))

    def _common(self, results: Sequence[CaseResult]) -> list[CaseResult]:
        return [
            each.model_copy(
                update={"params": {k: v for k, v in each.params.items() if k not in self.varied}}
            )
            for each in results
        ]


def compare_variants(
    commit: str, base: Variant, head: Variant, bench: Bench, judge: Judge, *, profile: bool
) -> list[CaseVerdict]:
    varied = varied_params(base.benchmark, head.benchmark)
    judge = _VariantJudge(judge.benchmark, judge.hardware, judge.family, varied=varied)
    one, other = (_for_experiment(side.benchmark, varied) for side in (base, head))
    at_base, at_head = (
        bench.with_cards_for(side.suite, side.benchmark).site(Source(commit=commit), side.suite)
        for side in (base, head)
    )
    if isinstance(at_head, BrokenError):
        return judge.verdicts([], failures(other.name, other.cases(), at_head))
    if isinstance(at_base, BrokenError):
        return judge.verdicts([], failures(one.name, one.cases(), at_base))
    # The sides may share an installation, but one's caches must not serve the other.
    at_head = replace(at_head, scratch=at_head.scratch / "varied")
    at_head.scratch.mkdir(parents=True, exist_ok=True)
    at_base, at_head = at_base.logging_as("base"), at_head.logging_as("head")
    kind, verdicts = sampler_class(other), []
    for before, after in zip(kind.batches(one), kind.batches(other), strict=True):
        samplers = kind(one, before, at_base), kind(other, after, at_head)
        verdicts += judge.verdicts(*sample_in_pairs(*samplers, judge, profile=profile))
    return verdicts


def _for_experiment(benchmark: Benchmark, varied: Collection[str]) -> Benchmark:
    if not (varied and isinstance(benchmark, ServingBenchmark)):
        return benchmark
    # Two servers take turns only over the same cases.
    changes = {"side_by_side": False}
    if {"model", *Workload.model_fields}.intersection(varied):
        changes["check_answers"] = False  # Another model or workload is meant to answer otherwise.
    return benchmark.model_copy(update=changes)
