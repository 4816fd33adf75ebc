"""Judges results that were not taken in pairs, against their series' own noise."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dashboard.gating.noise import recent_noise
from dashboard.ingest.points import pooled_samples
from dashboard.models import Case, Commit, Result
from runners.engine.case_verdicts import CasePair
from runners.engine.judging import Judge, compare_counts, is_count
from runners.protocol.metrics import default_threshold, main_metrics
from runners.protocol.results import OWN_TOOL, CaseResult, Metric
from runners.protocol.verdicts import CaseVerdict
from runners.stats.comparison import Judgement, Rule, compare_unpaired
from runners.suite.schema import Benchmark


def history_by_case(commit: Commit | None) -> dict[Case, list[Result]]:
    """Oldest first."""
    results = defaultdict(list)
    for result in commit.results.history().select_related("case").order_by("pk") if commit else []:
        results[result.case].append(result)
    return dict(results)


@dataclass(frozen=True)
class UnpairedCase:
    case: Case
    base: Sequence[Result]
    head: Sequence[Result]
    # The suite's benchmark of the same name, if it has one.
    benchmark: Benchmark | None

    @cached_property
    def gate_on(self) -> Collection[str]:
        if self.benchmark and self.case.tool == OWN_TOOL:
            return self.benchmark.gate_on
        names = dict.fromkeys(name for each in [*self.head, *self.base] for name in each.metrics)
        return main_metrics(names) or ["status"]

    def verdicts(self, family: int) -> list[CaseVerdict]:
        newest = self.head[-1]
        base = [result for result in self.base if _obstacle(result, newest) is None]
        own = self.benchmark is not None and self.case.tool == OWN_TOOL
        head = _pooled([each for each in self.head if _obstacle(each, newest) is None], own)
        pair = CasePair(
            self.case.hardware, _pooled(base, own) if base else None, head, self.gate_on
        )
        if self.base and not base and head.status == "ok":
            why = _obstacle(self.base[-1], newest) or ""
            return [pair.verdict(metric, "inconclusive", why) for metric in self.gate_on]
        series = {each.metric: each for each in self.case.series.all()}

        def compare(name: str, before: Metric, after: Metric) -> Judgement:
            threshold = self.benchmark.threshold if self.benchmark else default_threshold(name)
            rule = Rule(threshold, after.better, max_pairs=40, family=family)
            if own and is_count(before, after):
                return replace(compare_counts(before, after, rule), pairs=0)
            noise = recent_noise(series[name], base[-1].commit)
            return compare_unpaired(before.samples, after.samples, replace(rule, noise=noise))

        if own and self.benchmark:
            return Judge(self.benchmark, self.case.hardware).explained(pair, compare)
        return pair.verdicts(compare)


def _obstacle(base: Result, head: Result) -> str | None:
    if base.host and head.host and base.host != head.host:
        return f"Base ran on {base.host} and head on {head.host}. A comparison never spans hosts."
    if base.settings != head.settings:
        return "The benchmark's settings changed between base and head."
    return None


def _pooled(results: Sequence[Result], artifacts: bool) -> CaseResult:
    """The newest result, with the samples of the earlier valid ones as well."""
    pooled = results[-1].as_reported(artifacts=artifacts)
    if pooled.status == "ok":
        valid = [result for result in results if result.status == "ok"]
        units = {name: metric for result in valid for name, metric in result.metrics.items()}
        pooled.metrics = {
            name: Metric(**units[name] | {"samples": samples})
            for name, samples in pooled_samples(valid).items()
        }
    return pooled
