"""Judges results that were not taken in pairs, against their series' own noise."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from django.db.models import prefetch_related_objects

from dashboard.gates.ancestors import nearest_with_result
from dashboard.gates.scope import Gate
from dashboard.models import Case, Commit, Purpose, Result, Series
from dashboard.series.ingest.points import pooled_samples
from dashboard.series.noise import noise_for_comparing
from dashboard.series.policy import Policy, may_pool, obstacle
from runners.protocol.metrics import MAIN_METRICS
from runners.protocol.results import OWN_TOOL, CaseResult, Metric
from runners.protocol.verdicts import CaseVerdict, overall
from runners.stats.comparison import Judgement, Rule, compare_unpaired
from runners.stats.noise import Noise
from runners.suite.schema import Benchmark
from runners.verdicts.ancestors import against_ancestor, broken_at_base, without_ancestor
from runners.verdicts.case_verdicts import CasePair
from runners.verdicts.judging import Judge, compare_counts, is_count
from runners.verdicts.scores import by_standard_error, rule_for


class Histories:
    """What history holds at a gate's two commits: by case, its results, oldest first."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        cases = gate.project.cases.in_bulk()
        self.base, self.head = (_results_at(commit, cases) for commit in (gate.base, gate.head))

    def judgeable(self) -> list[Case]:
        """Those with something to compare, or with a head that is broken or invalid."""
        return [c for c, runs in self.head.items() if c in self.base or runs[-1].status != "ok"]

    def unpaired(self, wanted: Iterable[Case]) -> list["UnpairedCase"]:
        """Takes cases that head has. The number of queries does not depend on how many."""
        cases = list(wanted)
        series = Series.objects.filter(case__in=[case.pk for case in cases if case in self.base])
        names = {
            pk: (case, metric) for pk, case, metric in series.values_list("pk", "case", "metric")
        }
        noise: dict[int, dict[str, Noise]] = defaultdict(dict)
        for pk, known in noise_for_comparing(names, self._gate.base, self._gate.head).items():
            case_id, metric = names[pk]
            noise[case_id][metric] = known
        # Our own results explain a change, and an imported summary can stand in for history.
        read = [case for case in cases if case.tool == OWN_TOOL or not noise[case.pk]]
        newest = [side[c][-1] for side in (self.base, self.head) for c in read if c in side]
        prefetch_related_objects(newest, "artifacts")
        benchmarks = {each.name: each for each in self._gate.project.suite.benchmark}
        policy = Policy(self._gate.project)
        return [
            UnpairedCase(
                case,
                self.base.get(case, []),
                self.head[case],
                benchmarks.get(case.benchmark),
                noise[case.pk],
                policy,
            )
            for case in cases
        ]


def _results_at(commit: Commit | None, cases: Mapping[int, Case]) -> dict[Case, list[Result]]:
    results = defaultdict(list)
    for result in commit.results.history().order_by("pk") if commit else []:
        # A case that came after `cases` was read belongs to the next answer.
        if case := cases.get(result.case_id):
            result.case = case
            results[case].append(result)
    return dict(results)


@dataclass(frozen=True)
class UnpairedCase:
    case: Case
    base: Sequence[Result]
    head: Sequence[Result]
    # The suite's benchmark of the same name, if it has one.
    benchmark: Benchmark | None
    # By metric.
    noise: Mapping[str, Noise]
    policy: Policy | None = None

    @cached_property
    def _policy(self) -> Policy:
        return self.policy or Policy(self.case.project)

    @cached_property
    def gate_on(self) -> Collection[str]:
        names = dict.fromkeys(name for each in [*self.head, *self.base] for name in each.metrics)
        return self._policy.watched_metrics(self.case, names) or ["status"]

    def verdicts(self, family: int) -> list[CaseVerdict]:
        return self.verdicts_and_notes(family)[0]

    def verdicts_and_notes(self, family: int) -> tuple[list[CaseVerdict], list[str]]:
        """A regression stands, whatever arrives later. Any other turn gets a note.

        After each noisy answer a pass takes more evidence, or retrying would let a loss through.
        """
        noisy: Counter[str] = Counter()
        views = []
        for base, head in self._earlier_views():
            views.append(self._compare(base, head, family, noisy))
            noisy.update(each.metric for each in views[-1] if each.reason == "noisy")
        latest = self._compare(self.base, self.head, family, noisy)
        verdicts = {each.metric: each for each in latest}
        now, name, notes = overall(verdicts.values()), f"{self.case} on {self.case.hardware}", []
        for earlier in views:
            for each in earlier:
                current = verdicts.get(each.metric)
                if each.fails and each.verdict == "regression" and not (current and current.fails):
                    verdicts[each.metric] = each
                    notes = [
                        f"{name} showed a regression, and later results make it {now}. The "
                        "regression stands until the result that was wrong is hidden."
                    ]
            if not notes and (then := overall(earlier)) != now:
                notes = [f"{name} was {then} before a later result made it {now}."]
        return list(verdicts.values()), notes

    def _earlier_views(self) -> Iterator[tuple[list[Result], list[Result]]]:
        """Both sides as they stood after each earlier upload, and then head's other hosts."""
        for moment in sorted({result.created_at for result in [*self.base, *self.head]})[:-1]:
            base, head = (
                [r for r in side if r.created_at <= moment] for side in (self.base, self.head)
            )
            if base and head:
                yield base, head
        for last in {(each.host, each.settings): each for each in self.head}.values():
            if last is not self.head[-1] and any(not obstacle(r, last) for r in self.base):
                yield list(self.base), [each for each in self.head if may_pool(each, last)]

    def _compare(
        self, at_base: Sequence[Result], at_head: Sequence[Result], family: int, noisy: Counter[str]
    ) -> list[CaseVerdict]:
        """`noisy` counts each metric's earlier answers that were too noisy."""
        newest = at_head[-1]
        # A base that has worked is not broken, however a retry of it ended.
        at_base = [result for result in at_base if result.status == "ok"] or at_base
        base = [result for result in at_base if obstacle(result, newest) is None]
        own = self.benchmark is not None and self.case.tool == OWN_TOOL
        head = _pooled([each for each in at_head if may_pool(each, newest)], own)
        pair = CasePair(
            self.case.hardware, _pooled(base, own) if base else None, head, self.gate_on
        )
        if at_base and not base and head.status == "ok":
            why = obstacle(at_base[-1], newest) or ""
            return [
                pair.verdict(m, "inconclusive", why, reason="no_baseline") for m in self.gate_on
            ]

        def compare(name: str, before: Metric, after: Metric) -> Judgement:
            threshold = self._policy.threshold(self.case.benchmark, name)
            rule = Rule(threshold, after.better, max_pairs=40, family=family, round=1 + noisy[name])
            rule = rule_for(name, before, rule)
            if judged := by_standard_error(before, after, rule):
                return judged
            if own and is_count(before, after):
                return replace(compare_counts(before, after, rule), pairs=0)
            if (
                name in MAIN_METRICS
                and after.better == "lower"
                and after.median <= 0 < before.median
            ):
                # A script that failed often sends 0 or -1, which must not pass as a gain.
                judged = compare_unpaired(before.samples, [], rule)
                return replace(
                    judged, head=after.median, reason=f"Head's {name} is not above zero."
                )
            noise = self.noise.get(name)
            if name == "wall_time" and not self.noise:
                noise = _stated_noise([base[-1], newest])
            return compare_unpaired(before.samples, after.samples, replace(rule, noise=noise))

        if own and self.benchmark:
            return Judge(self.benchmark, self.case.hardware).explained(pair, compare)
        return pair.verdicts(compare)


def judge_history(
    gate: Gate, case: UnpairedCase, family: int
) -> tuple[list[CaseVerdict], list[str]]:
    """The verdicts and notes. For a broken base, the nearest ancestor with a result stands in."""
    verdicts, notes = case.verdicts_and_notes(family)
    if not broken_at_base(verdicts):
        return verdicts, notes
    if ancestor := nearest_with_result(gate, case.case.key):
        results = list(case.case.results.history().filter(commit=ancestor).order_by("pk"))
        verdicts, notes = replace(case, base=results).verdicts_and_notes(family)
        return against_ancestor(verdicts, ancestor.sha), notes
    if case.head[-1].purpose != Purpose.UPLOAD and gate.ancestors:
        return verdicts, notes  # A worker can still find out whether an ancestor works.
    return without_ancestor(verdicts, named_base=gate.named_base), notes


def _stated_noise(results: Sequence[Result]) -> Noise | None:
    """The scatter of single runs, where a tool kept it beside their mean. Means scatter less."""
    spreads = []
    for result in results:
        summary = next((a.content for a in result.artifacts.all() if a.name == "summary"), None)
        stddev = summary.get("stddev") if isinstance(summary, dict) else None
        samples = result.metrics.get("wall_time", {}).get("samples", [])
        if not (isinstance(stddev, float) and len(samples) == 1 and 0 < stddev < samples[0]):
            return None
        spreads.append(stddev / samples[0])
    # Worth the shortest history only, so that the usual allowance for a young series applies.
    return Noise(max(spreads), points=3)


def _pooled(results: Sequence[Result], artifacts: bool) -> CaseResult:
    """The newest result, with the samples of the earlier valid ones as well."""
    pooled = results[-1].as_reported(artifacts=artifacts)
    if pooled.status == "ok" and len(results) > 1:
        valid = [result for result in results if result.status == "ok"]
        units = {name: metric for result in valid for name, metric in result.metrics.items()}
        pooled.metrics = {
            name: Metric(**units[name] | {"samples": samples})
            for name, samples in pooled_samples(valid).items()
        }
    return pooled
