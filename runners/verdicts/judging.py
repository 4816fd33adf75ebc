"""Compares results. A worker uses it to decide when to stop, and the server for its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from runners.protocol.fields import Params
from runners.protocol.jobs import EarlierPairs, KnownNoise
from runners.protocol.results import LOCKSTEP_CHECK, CaseResult, Check, Metric
from runners.protocol.verdicts import CaseVerdict
from runners.stats.comparison import Judgement, Rule, compare_pairs, compare_unpaired
from runners.stats.noise import Noise
from runners.suite.schema import Benchmark
from runners.verdicts.case_verdicts import CasePair, Compare, is_about, result_key
from runners.verdicts.explainers import explainer_for
from runners.verdicts.scores import by_standard_error, rule_for

# An interval that reaches so far on the good side does not show that nothing changed.
_LARGE_GAIN = 0.25


def gated_metric_count(benchmarks: Sequence[Benchmark]) -> int:
    return sum(len(benchmark.cases()) * len(benchmark.gate_on) for benchmark in benchmarks)


def is_count(base: Metric, head: Metric) -> bool:
    return head.unit == "count" and len(base.samples) == len(head.samples) == 1


def compare_counts(base: Metric, head: Metric, rule: Rule) -> Judgement:
    """Judges two single counts as exact: more untimed runs would only repeat them."""
    repeated = compare_pairs(base.samples * rule.max_pairs, head.samples * rule.max_pairs, rule)
    return replace(repeated, pairs=1)


@dataclass(frozen=True)
class Judge:
    benchmark: Benchmark
    hardware: str
    family: int = 1
    noise: Sequence[KnownNoise] = ()
    round: int = 1
    earlier: Sequence[EarlierPairs] = ()

    def verdicts(self, base: Sequence[CaseResult], head: Sequence[CaseResult]) -> list[CaseVerdict]:
        """The verdicts on results whose samples were taken in pairs."""
        verdicts = [
            verdict
            for pair in self._pairs(base, head)
            for verdict in self.explained(pair, partial(self.compare, pair.head.params))
        ]
        if any(result.status != "ok" for result in head):
            return verdicts
        at_head = set(map(result_key, head))
        return verdicts + [
            CaseVerdict(
                benchmark=result.benchmark,
                params=result.params,
                hardware=self.hardware,
                metric=metric,
                verdict="inconclusive",
                reason="not_measured",
                explanation="Base has a result for this case, and head has none.",
            )
            for result in base
            if result.status == "ok" and result_key(result) not in at_head
            for metric in self.benchmark.gate_on
        ]

    def settled(self, base: Sequence[CaseResult], head: Sequence[CaseResult]) -> bool:
        return all(judged.settled for judged in self._gated(base, head))

    def slower(self, base: Sequence[CaseResult], head: Sequence[CaseResult]) -> bool:
        return any(judged.outcome == "regression" for judged in self._gated(base, head))

    def explained(self, pair: CasePair, compare: Compare) -> list[CaseVerdict]:
        """A case's verdicts, with the causes that its kind can name and the suite's own limits."""
        explainer = explainer_for(self.benchmark)
        verdicts = {verdict.metric: verdict for verdict in pair.verdicts(compare)}
        if pair.head.status != "ok":
            return list(verdicts.values())
        if pair.base and pair.base.status == "ok":
            for verdict in filter(lambda each: each.gated, verdicts.values()):
                cause = explainer.explain(verdict.metric, pair.base, pair.head)
                remarks = [_summary(verdict), _why_plain(verdict, pair.head), cause]
                verdict.explanation = " ".join(filter(None, remarks))
            first = next(iter(verdicts.values()))
            first.findings = explainer.findings(pair.base, pair.head)
            if answers := explainer.on_answers(pair):
                verdicts[answers.metric] = answers
        for breach in explainer.breaches(pair.head):
            verdict = verdicts.setdefault(breach.metric, pair.verdict(breach.metric, "pass", ""))
            known = verdict.explanation if verdict.verdict == "regression" else ""
            verdict.verdict, verdict.gated, verdict.reason = "regression", True, None
            verdict.explanation = f"{breach.explanation} {known}".strip()
        return list(verdicts.values())

    def _pairs(self, base: Sequence[CaseResult], head: Sequence[CaseResult]) -> list[CasePair]:
        by_case = {result_key(result): result for result in base}
        failed = [result for result in base if result.status == "failed"]

        def at_base(result: CaseResult) -> CaseResult | None:
            same = (each for each in failed if is_about(each, result))
            return by_case.get(result_key(result)) or next(same, None)

        return [CasePair(self.hardware, at_base(r), r, self.benchmark.gate_on) for r in head]

    def _gated(self, base: Sequence[CaseResult], head: Sequence[CaseResult]) -> Iterator[Judgement]:
        for pair in self._pairs(base, head):
            if pair.base and pair.base.status == pair.head.status == "ok":
                before, after = pair.base.metrics, pair.head.metrics
                for name in set(pair.gate_on) & before.keys() & after.keys():
                    yield self.compare(pair.head.params, name, before[name], after[name])

    def compare(self, params: Params, name: str, base: Metric, head: Metric) -> Judgement:
        known = next((n for n in self.noise if (n.params, n.metric) == (params, name)), None)
        rule = Rule(
            threshold=self.benchmark.threshold,
            better=head.better,
            max_pairs=self.benchmark.max_pairs,
            family=self.family,
            noise=Noise(known.spread, known.points) if known else None,
            round=self.round,
        )
        rule = rule_for(name, base, rule)
        if judged := by_standard_error(base, head, rule):
            return judged
        if is_count(base, head):
            return compare_counts(base, head, rule)
        # Some launches did not log this phase, so the samples cannot be paired.
        if len(base.samples) != len(head.samples):
            return compare_unpaired(base.samples, head.samples, rule)
        for earlier in self.earlier:
            if (earlier.params, earlier.metric) == (params, name):
                rule = replace(rule, max_pairs=rule.max_pairs + len(earlier.base))
                return compare_pairs(earlier.base + base.samples, earlier.head + head.samples, rule)
        return compare_pairs(base.samples, head.samples, rule)


def lockstep_fallbacks(result: CaseResult) -> list[Check]:
    """Its checks that say why pairs were taken plainly and not in lockstep."""
    return [c for c in result.checks if c.name == LOCKSTEP_CHECK and c.outcome != "passed"]


def _why_plain(verdict: CaseVerdict, head: CaseResult) -> str:
    """Why there was no lockstep, if that left the verdict noisy or may be a rare crash of head."""
    noisy = verdict.reason == "noisy" and verdict.pairs
    return next((c.detail for c in lockstep_fallbacks(head) if noisy or c.crashed), "")


def _summary(verdict: CaseVerdict) -> str:
    if verdict.verdict != "pass" or verdict.low is None or verdict.high is None:
        return f"{verdict.explanation.removesuffix('.')}." if verdict.explanation else ""
    gain = -verdict.low if verdict.better == "lower" else verdict.high
    if gain > _LARGE_GAIN and not verdict.absolute:
        return f"No loss that matters, and perhaps a gain ({verdict.interval_text})."
    if verdict.low <= 0 <= verdict.high:
        return f"No measurable change ({verdict.interval_text})."
    return f"The change is within the threshold ({verdict.interval_text})."
