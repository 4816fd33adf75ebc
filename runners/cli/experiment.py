"""`pacewatch compare --vary`"""

import argparse
from collections.abc import Mapping
from functools import partial

from runners.checkouts.archives import local_parts
from runners.cli.local_bench import alone_on_this_machine, local_bench
from runners.cli.verdict_report import report
from runners.engine.experiments import Variant, compare_variants
from runners.errors import InputError
from runners.git import Repository
from runners.protocol.jobs import Source, Work
from runners.protocol.verdicts import GateScope, Verdict, names_in, overall
from runners.suite.experiments import Experiment, varied_params
from runners.suite.loading import parse_suite
from runners.suite.schema import Suite
from runners.suite.variables import VarValue, parse_assignments
from runners.verdicts.judging import Judge, gated_metric_count


def run_experiment(
    args: argparse.Namespace,
    repository: Repository,
    commit: str,
    suite_file: tuple[str, str],
    hardware: str,
) -> int:
    """`suite_file` is the suite's text, and what to call it in a message."""
    tags = {commit: repository.text("tag", "--points-at", commit).split()}

    def load(varied: Mapping[str, VarValue]) -> Suite:
        return parse_suite(*suite_file, {**parse_assignments(args.var), **varied}).for_releases(
            tags
        )

    experiment = Experiment.parse(args.vary)
    if experiment.key in parse_assignments(args.var):
        raise InputError(f"--var and --vary both set {experiment.key}. Leave one of them out.")
    scope = GateScope(benchmarks=names_in(args.benchmark), full=args.full)
    pairs = _variants(experiment, *experiment.suites(load), scope)
    family, cases = gated_metric_count([head.benchmark for _, head in pairs]), []
    with alone_on_this_machine():
        for pair in pairs:
            works = [_work(side, commit) for side in pair]
            with local_bench(
                repository, partial(local_parts, repository, holders={}), works
            ) as bench:
                judge = Judge(pair[1].benchmark, hardware, family)
                cases += compare_variants(commit, *pair, bench, judge, profile=args.profile)
    base_name, head_name = experiment.names
    note = f"Both sides are {commit[:10]}, without any uncommitted edits. "
    note += f"Base has {base_name}, and head has {head_name}."
    return report(
        Verdict(
            verdict=overall(cases), base=commit, head=commit, cases=cases, scope=scope, notes=[note]
        ),
        as_json=args.json,
        allow_inconclusive=args.allow_inconclusive,
        tolerate_noise=args.tolerate_noise,
        head_name=head_name,
        base_name=base_name,
    )


def _variants(
    experiment: Experiment, one: Suite, other: Suite, scope: GateScope
) -> list[tuple[Variant, Variant]]:
    """Of the benchmarks that the key changes: those that are named, or else the gated ones."""
    before = {each.name: each for each in one.benchmark}
    reinstalled = one.install_digest() != other.install_digest()
    changed = [
        b for b in other.benchmark if b.name in before and (reinstalled or b != before[b.name])
    ]
    names = [each.name for each in changed]
    if not names:
        raise InputError(
            f"--vary: {experiment.key} changes no benchmark that runs with both values"
        )
    if unaffected := [name for name in scope.benchmarks if name not in names]:
        raise InputError(
            f"--vary: {experiment.key} changes {', '.join(names)}, and not {unaffected[0]!r}"
        )
    chosen = scope.select(changed) or changed
    for each in chosen:
        varied_params(before[each.name], each)  # Refuses a wrong one before anything is measured.
    return [(Variant(one, before[each.name]), Variant(other, each)) for each in chosen]


def _work(side: Variant, commit: str) -> Work:
    models = side.suite.needs.models_for(side.benchmark.cases())
    return Work(suite=side.suite.only(side.benchmark), head=Source(commit=commit), models=models)
