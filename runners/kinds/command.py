"""`kind = "command"`: times a process from start to exit."""

import shlex
from collections.abc import Sequence
from typing import Self

from runners.kinds.base import Pair, Sampler
from runners.kinds.inspection import PROFILER_SLOWDOWN, Attach, Collect, add_profiles, attempt
from runners.kinds.site import Site
from runners.measure.caches import Caches
from runners.measure.process.launch import Launch
from runners.measure.process.running import run_launch
from runners.measure.profiling.imports.recording import record_imports
from runners.measure.timing.lockstep import Contender, Lockstep
from runners.measure.timing.steadiness import pairs_needed, runs_needed, timing_warnings
from runners.measure.timing.timer import Run, Timer
from runners.protocol.fields import Params
from runners.protocol.metrics import one_sample_each
from runners.protocol.results import LOCKSTEP_CHECK, CaseResult, Check
from runners.suite.cache import Cache, cache_of
from runners.suite.command import CommandBenchmark
from runners.verdicts.artifacts.import_tree import ImportTree
from runners.verdicts.startup import rules


class CommandSampler(Sampler[CommandBenchmark]):
    def __init__(self, benchmark: CommandBenchmark, cases: Sequence[Params], site: Site) -> None:
        super().__init__(benchmark, cases, site)
        (self._case,) = cases
        self._argv = site.words(benchmark.command, self._case)
        self._cache = cache_of(self._case, benchmark.cache)
        self._caches = Caches(site.scratch)
        self._timer = Timer(site.container)
        self._contender = Contender(self._timer, self._launch, benchmark.timeout)
        self._lockstep: Lockstep | None = None

    def warm_up(self) -> None:
        # A first run after an install is never a sample, even with `warmup = 0`.
        for _ in range(max(1, self.benchmark.warmup)):
            run = self._timer.run(self._launch("warm"), self.benchmark.timeout, keep_stdout=True)
        self._contender.alone = run if self._cache == "warm" else None

    def sample(self, index: int) -> list[CaseResult]:
        return self._results(self._timer.run(self._launch(), self.benchmark.timeout))

    def sample_with(self, base: Self, index: int) -> Pair | None:
        if not self.benchmark.lockstep:
            return None
        lockstep = self._lockstep or Lockstep([base._contender, self._contender])
        self._lockstep = base._lockstep = lockstep
        if lockstep.obstacle:
            return None
        if runs := lockstep.run():
            return base._results(runs[0]), self._results(runs[1])
        self.site.log(_lockstep_check(lockstep).detail)
        return None

    def _results(self, run: Run) -> list[CaseResult]:
        metrics = one_sample_each(
            {
                "wall_time": run.wall,
                "cpu_time": run.cpu,
                "user_time": run.user,
                "system_time": run.system,
                "peak_memory": run.peak_memory,
            }
        )
        command = shlex.join(self._argv)
        return [
            CaseResult(
                benchmark=self.benchmark.name, params=self._case, metrics=metrics, command=command
            )
        ]

    def enough(self, results: Sequence[CaseResult]) -> bool:
        times = results[0].metrics["wall_time"].samples
        return len(times) >= (self.benchmark.runs or runs_needed(times))

    def enough_beside(self, reference: Sequence[CaseResult], results: Sequence[CaseResult]) -> bool:
        theirs, ours = (side[0].metrics["wall_time"].samples for side in (reference, results))
        return len(ours) >= (self.benchmark.runs or pairs_needed(theirs, ours))

    def finish(self, results: Sequence[CaseResult]) -> list[CaseResult]:
        result = results[0].model_copy(deep=True)
        times = result.metrics["wall_time"].samples
        result.warnings += timing_warnings(times, self._timer.foreign_cores, "`warmup`")
        result.checks += [_lockstep_check(self._lockstep)] if self._lockstep else []
        if self._caches.saw_python() or self._launch().names_python():
            with attempt("imports", result, self.site):
                self._add_imports(result)
        return [result]

    def profile(self, results: Sequence[CaseResult]) -> list[CaseResult]:
        result = results[0].model_copy(deep=True)
        if ImportTree.of(result):
            add_profiles(result, self.site, self._drive, result.metrics["wall_time"].median)
        else:
            result.warnings.append("There is no profile, since no Python process was seen.")
        return [result]

    def close(self) -> None:
        self._timer.close()
        self._caches.discard_cold()

    def _launch(self, cache: Cache | None = None) -> Launch:
        variables = self.site.variables_with(self.benchmark.env, self._case)
        env = self._caches.prepare(cache or self._cache, variables)
        return Launch(self._argv, self.site.checkout, env, self.site.container)

    def _add_imports(self, result: CaseResult) -> None:
        sources = self.site.sources()
        if tree := record_imports(
            self._launch, self.benchmark.timeout, sources, self.site.packages
        ):
            tree.add_to(result)
            result.metrics |= one_sample_each({rules.MODULE_COUNT: len(tree.modules)})

    def _drive(self, attach: Attach, _: Collect) -> None:
        run_launch(attach(self._launch()), self.benchmark.timeout * PROFILER_SLOWDOWN)


def _lockstep_check(lockstep: Lockstep) -> Check:
    if not lockstep.obstacle:
        detail = f"Both sides ran in alternating turns, in all {lockstep.rounds} pairs."
        return Check(name=LOCKSTEP_CHECK, outcome="passed", detail=detail)
    which = f"From pair {lockstep.rounds + 1} on, the" if lockstep.rounds else "The"
    detail = f"{which} sides ran one after the other and not in lockstep, since {lockstep.obstacle}"
    detail = f"{detail.removesuffix('.')}."
    return Check(name=LOCKSTEP_CHECK, outcome="unknown", detail=detail, crashed=lockstep.crashed)
