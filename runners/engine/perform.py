"""Does one piece of work from start to finish: install, then measure or compare."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runners.engine.cards import own_cards, with_cards
from runners.engine.containers.sites import image_checks, in_image
from runners.engine.model_view import with_models
from runners.engine.models import Model
from runners.engine.sampling import sample_alone, sample_beside, sample_in_pairs
from runners.engine.tally import failures
from runners.engine.workspace import Workspace, pack_path
from runners.errors import BrokenError, PacewatchError
from runners.kinds.registry import sampler_class
from runners.kinds.site import Site
from runners.measure.process.container import Container
from runners.protocol.fields import Params, case_label
from runners.protocol.jobs import Report, Side, Source, Work
from runners.protocol.results import OWN_TOOL, CaseResult
from runners.suite.schema import Benchmark, Suite
from runners.verdicts.judging import Judge


@dataclass(frozen=True)
class Bench:
    """Where work is done."""

    workspace: Workspace
    # The folder with a pack for each commit that is not installed yet.
    packs: Path
    variables: Mapping[str, str]
    log: Callable[[str], None]
    # The work's models, already fetched.
    models: Sequence[Model] = ()
    # Takes what the work is doing now, for the job's page.
    on_step: Callable[[str], None] = lambda step: None
    # A running container for each of the work's images.
    containers: Sequence[Container] = ()

    def with_cards_for(self, suite: Suite, benchmark: Benchmark) -> "Bench":
        """For a local run. A worker has already chosen its job's cards."""
        cards = own_cards(self.variables)
        return replace(self, variables=with_cards(self.variables, suite, benchmark, cards))

    def site(self, source: Source, suite: Suite) -> Site | BrokenError:
        pack = pack_path(self.packs, source.commit)
        if not self.workspace.has(source.commit, suite):
            self.on_step(f"Installing {source.commit[:10]}")
        try:
            site = self.workspace.site(source, suite, pack, self.variables, self.log)
            site = replace(site, on_step=self.on_step)
        except BrokenError as error:
            self.log(f"Broken: {error}")
            return error
        return with_models(in_image(site, suite, self.containers), self.models, suite.env)

    def reference(self, source: Source, suite: Suite) -> Site | BrokenError:
        """Whatever keeps the reference from being installed, the job's own commit is measured."""
        try:
            return self.site(source, suite)
        except (PacewatchError, OSError) as error:
            self.log(f"Going on without the reference commit: {error}")
            return BrokenError(str(error))


def perform(work: Work, bench: Bench) -> Report:
    suite = Suite.model_validate(work.suite)
    (benchmark,) = suite.benchmark
    if work.side_by_side:
        benchmark = benchmark.model_copy(update={"side_by_side": True})
    kind = sampler_class(benchmark)
    if not work.lockstep:
        benchmark = benchmark.model_copy(update={"lockstep": False})
    # Head is installed last, in case a suite's install also writes outside its own environment.
    base = bench.reference(work.reference, suite) if work.reference and not work.base else None
    head = bench.site(work.head, suite)
    if work.base and isinstance(head, Site):
        base = bench.site(work.base, suite)
    base_results: list[CaseResult] = []
    head_results: list[CaseResult] = []
    for cases in _wanted(kind.batches(benchmark), work.cases):
        if isinstance(head, BrokenError):
            head_results += failures(benchmark.name, cases, head)
            continue
        head.begin(f"Measuring {'; '.join(case_label(benchmark.name, case) for case in cases)}")
        if isinstance(base, Site):
            sites = base.logging_as("base" if work.base else "reference"), head.logging_as("head")
            sides = kind(benchmark, cases, sites[0]), kind(benchmark, cases, sites[1])
            if work.base:
                judge = Judge(benchmark, "", work.family, work.noise, work.round, work.earlier)
                before, after = sample_in_pairs(*sides, judge, profile=work.profile)
            else:
                before, after = sample_beside(*sides, profile=work.profile)
            base_results += before
            head_results += after
        else:
            base_results += failures(benchmark.name, cases, base) if base else []
            head_results += sample_alone(kind(benchmark, cases, head), profile=work.profile)
    for result in [*base_results, *head_results]:
        result.tool = result.tool or OWN_TOOL
        result.settings = suite.settings_digest(benchmark)
    other, own = _side(base_results, base), _side(head_results, head)
    if work.base:
        return Report(outcome="measured", base=other, head=own)
    return Report(outcome="measured", reference=other, head=own)


def _wanted(batches: list[list[Params]], cases: Sequence[Params] | None) -> list[list[Params]]:
    chosen = [[case for case in batch if cases is None or case in cases] for batch in batches]
    return [batch for batch in chosen if batch]


def _side(results: list[CaseResult], site: Site | BrokenError | None) -> Side:
    if not isinstance(site, Site):
        return Side(results=results)
    for result in results:
        result.checks = [*result.checks, *image_checks(site)]
    return Side(results=results, packages=dict(site.packages))
