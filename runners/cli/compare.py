"""`pacewatch compare`"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from runners.checkouts.archives import Part, local_parts
from runners.checkouts.working_tree import Snapshot, snapshot
from runners.cli.experiment import run_experiment
from runners.cli.local_bench import alone_on_this_machine, local_bench, say
from runners.cli.verdict_report import add_tolerance_options, report
from runners.engine.perform import perform
from runners.errors import InputError
from runners.git import GitError, Repository
from runners.home import home
from runners.protocol.fields import Params, case_label
from runners.protocol.jobs import Source, Work
from runners.protocol.results import CaseResult
from runners.protocol.verdicts import (
    CaseVerdict,
    Gap,
    GateScope,
    Verdict,
    gap_notes,
    names_in,
    overall,
)
from runners.suite.fields import placeholders
from runners.suite.loading import (
    PRESETS,
    SUITE_FILE,
    decode_suite,
    parse_suite,
    preset_text,
    read_suite_text,
)
from runners.suite.schema import Benchmark, Suite
from runners.suite.serving import is_side_by_side
from runners.suite.variables import parse_assignments
from runners.verdicts.ancestors import (
    against_ancestor,
    ancestor_notes,
    broken_at_base,
    next_distance,
    without_ancestor,
)
from runners.verdicts.judging import Judge, gated_metric_count, lockstep_fallbacks
from runners.verdicts.startup.evidence import counted

HARDWARE = "local"
_NAMED_FILES = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="a commit, branch or tag")
    parser.add_argument(
        "head", nargs="?", metavar="HEAD", help="default: the working tree, with uncommitted edits"
    )
    parser.add_argument("--repo", type=Path, default=Path(), metavar="DIR", help="default: here")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--suite", type=Path, metavar="FILE", help=f"default: the repository's {SUITE_FILE}"
    )
    source.add_argument("--preset", choices=PRESETS, help="a ready suite")
    parser.add_argument(
        "--var",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="override one of the suite's [vars]; a list is written with commas",
    )
    parser.add_argument(
        "--vary",
        action="append",
        metavar="KEY=A,B",
        help="compare two values of a variable or matrix key, on the one commit BASE",
    )
    parser.add_argument(
        "--unmerged", action="store_true", help="install both by the suite's [install.unmerged]"
    )
    parser.add_argument(
        "--benchmark", action="append", metavar="B", help="only this one, gated or not; repeatable"
    )
    parser.add_argument("--full", action="store_true", help="every benchmark, gated or not")
    parser.add_argument("--profile", action="store_true", help="profile both commits as well")
    add_tolerance_options(parser)
    parser.add_argument("--json", action="store_true", help="print the verdict as JSON")


def run(args: argparse.Namespace) -> int:
    repository = _open(args.repo)
    base = _resolve(repository, args.base)
    if getattr(args, "vary", None):
        if args.head is not None or args.unmerged:
            raise InputError("--vary compares two values on one commit, so name only that commit")
        return run_experiment(
            args, repository, base, _suite_file(args, repository, [base]), HARDWARE
        )
    if args.head is not None:
        return _run(args, repository, base, _resolve(repository, args.head), None)
    with snapshot(repository, leave_out=home()) as tree:
        return _run(args, tree.repository, base, tree.commit, tree)


def _run(
    args: argparse.Namespace, repository: Repository, base: str, head: str, tree: Snapshot | None
) -> int:
    text, source = _suite_file(args, repository, [base, head])
    suite = parse_suite(text, source, parse_assignments(args.var))
    # No build is published for edits or local commits, so they need the other way to install.
    local = tree and suite.install.unmerged and _count_commits(repository, f"{base}..{head}")
    if args.unmerged or local:
        suite = _for_unmerged(suite, repository, base, head)
    if tree and tree.edited() and "commit" in placeholders(suite.install.image or ""):
        raise InputError(
            f"the suite measures each commit in its own image, {suite.install.image}, and "
            "uncommitted edits have none. Commit them, build that image, and name the commit."
        )
    tags = {sha: repository.text("tag", "--points-at", sha).split() for sha in (base, head)}
    suite = suite.for_releases(tags)
    scope = GateScope(benchmarks=names_in(args.benchmark), full=getattr(args, "full", False))
    benchmarks = scope.select(suite.benchmark)
    for name in scope.benchmarks:
        if not suite.for_gate(name):
            names = ", ".join(benchmark.name for benchmark in suite.benchmark)
            raise InputError(f"the suite has no benchmark {name!r}; it has: {names}")
    with alone_on_this_machine():
        parts = partial(local_parts, repository, holders=tree.submodules if tree else {})
        cases, plain = _compare(
            repository, parts, base, head, suite, benchmarks, profile=args.profile
        )
    notes = [] if benchmarks else ["No benchmark has `gate = true`. Name one with --benchmark."]
    notes += _working_tree_notes(tree, args.base, base) if tree else []
    why = "not_named" if scope.benchmarks else "not_gated"
    gaps = [Gap(benchmark=each.name, why=why) for each in suite.benchmark if each not in benchmarks]
    verdict = Verdict(
        verdict=overall(cases),
        base=base,
        head=head,
        base_tag=repository.tag_of(base),
        head_tag=repository.tag_of(head),
        cases=cases,
        scope=scope,
        not_covered=gaps,
        notes=[*notes, *suite.warnings(), *ancestor_notes(cases), *gap_notes(gaps), *plain],
    )
    return report(
        verdict,
        as_json=args.json,
        allow_inconclusive=args.allow_inconclusive,
        tolerate_noise=getattr(args, "tolerate_noise", False),
        head_name="the working tree" if tree else "",
    )


def _working_tree_notes(tree: Snapshot, base_name: str, base: str) -> Iterator[str]:
    edits = "no uncommitted edits"
    if edited := tree.edited():
        more = f" and {len(edited) - _NAMED_FILES:,} more" if edited[_NAMED_FILES:] else ""
        edits = f"uncommitted edits to {', '.join(edited[:_NAMED_FILES])}{more}"
    yield f"The working tree is {tree.checked_out[:10]} with {edits}."
    if lacking := _count_commits(tree.repository, f"{tree.commit}..{base}"):
        yield (
            f"It lacks {counted(lacking, 'commit')} of {base_name}, which can also cause a "
            "difference. Rebase to measure your change alone."
        )


def _count_commits(repository: Repository, span: str) -> int:
    return int(repository.text("rev-list", "--count", span, "--"))


def _compare(
    repository: Repository,
    parts: Callable[[str], Iterator[Part]],
    base: str,
    head: str,
    suite: Suite,
    benchmarks: list[Benchmark],
    *,
    profile: bool,
) -> tuple[list[CaseVerdict], list[str]]:
    """The verdicts, and a note on each case that left lockstep, unless its verdict says so."""
    family = gated_metric_count(benchmarks)
    notes: list[str] = []

    def measure(benchmark: Benchmark, against: str) -> list[CaseVerdict]:
        work = Work(
            suite=suite.only(benchmark),
            base=Source(commit=against),
            head=Source(commit=head),
            family=family,
            profile=profile,
            side_by_side=is_side_by_side(benchmark),
            models=suite.needs.models_for(benchmark.cases()),
        )
        with local_bench(repository, parts, [work]) as bench:
            done = perform(work, bench.with_cards_for(suite, benchmark))
        verdicts = Judge(benchmark, HARDWARE, family).verdicts(done.base.results, done.head.results)
        notes.extend(_plain_pair_notes(done.head.results, verdicts))
        return verdicts

    cases = [
        case
        for benchmark in benchmarks
        for case in _past_broken_base(repository, base, partial(measure, benchmark))
    ]
    return cases, list(dict.fromkeys(notes))


def _plain_pair_notes(results: list[CaseResult], verdicts: list[CaseVerdict]) -> Iterator[str]:
    for result in results:
        explanations = [each.explanation for each in verdicts if each.params == result.params]
        for check in lockstep_fallbacks(result):
            if not any(check.detail in each for each in explanations):
                yield f"{case_label(result.benchmark, result.params)}: {check.detail}"


def _past_broken_base(
    repository: Repository, base: str, measure: Callable[[str], list[CaseVerdict]]
) -> Iterator[CaseVerdict]:
    """One benchmark's verdicts against base, or where that is broken, against an ancestor."""
    verdicts = measure(base)
    broken = broken_at_base(verdicts)
    yield from (each for each in verdicts if each.params not in broken)
    ancestors = repository.text("rev-list", "--first-parent", base).split()[1:] if broken else []
    tried: dict[int, list[CaseVerdict]] = {}

    def search(params: Params) -> int | None:
        while True:
            works = {at: params not in broken_at_base(found) for at, found in tried.items()}
            if (distance := next_distance(len(ancestors), works)) is None or distance in tried:
                return distance
            say(f"Base is broken. Trying its ancestor {ancestors[distance - 1][:10]}")
            tried[distance] = measure(ancestors[distance - 1])

    for params in broken:
        distance = search(params)
        if distance and (found := [each for each in tried[distance] if each.params == params]):
            yield from against_ancestor(found, ancestors[distance - 1])
        else:
            yield from without_ancestor(
                (v for v in verdicts if v.params == params), named_base=True
            )


def _open(folder: Path) -> Repository:
    repository = Repository(folder.resolve())
    try:
        upwards = repository.text("rev-parse", "--show-cdup")
    except GitError as error:
        raise InputError(f"{repository.path} is not a git repository ({error})") from None
    return Repository((repository.path / upwards).resolve())


def _resolve(repository: Repository, name: str) -> str:
    if sha := repository.resolve(name):
        return sha
    raise InputError(f"{name!r} is not a commit, branch or tag in {repository.path}")


def _suite_file(
    args: argparse.Namespace, repository: Repository, commits: list[str]
) -> tuple[str, str]:
    """The suite's text, and what to call it in a message."""
    if args.preset:
        return preset_text(args.preset), args.preset
    named: Path | None = args.suite
    path = named or repository.path / SUITE_FILE
    if named or path.exists():
        return read_suite_text(path), str(path)
    for sha in commits:
        if content := repository.read_file(sha, SUITE_FILE):
            source = f"{SUITE_FILE} at {sha[:10]}"
            return decode_suite(content, source), source
    raise InputError(f"there is no {path}; write one with `pacewatch init`, or give --suite")


def _for_unmerged(suite: Suite, repository: Repository, base: str, head: str) -> Suite:
    if not (unmerged := suite.install.unmerged):
        raise InputError("--unmerged needs a suite with an [install.unmerged] table")
    try:
        start = repository.text("merge-base", base, head)
    except GitError:
        raise InputError("--unmerged needs two commits with a common ancestor") from None
    sides = (base, head) if unmerged.compiled else ()
    changed = [path for sha in sides for path in repository.changed(start, sha, unmerged.compiled)]
    if why := unmerged.objection(changed):
        raise InputError(why)
    return suite.for_unmerged(start)
