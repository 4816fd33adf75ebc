"""One installed commit, as a benchmark sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from runners.measure.process.container import Container
from runners.measure.profiling.sources import Sources
from runners.suite.fields import command_words, fill


@dataclass(frozen=True)
class Site:
    commit: str
    checkout: Path
    # A folder for this commit's caches. It lasts as long as the installation does.
    scratch: Path
    # The whole environment, without secrets, with the commit's virtual environment first on PATH.
    variables: Mapping[str, str]
    # Takes one line for the job's log.
    log: Callable[[str], None]
    # Installed distributions, by normalised name, and their versions.
    packages: Mapping[str, str] = field(default_factory=dict)
    # Takes what the job is doing now, for its page.
    on_step: Callable[[str], None] = lambda step: None
    # Where its commands run, if the suite names an image. `variables` are then the image's.
    container: Container | None = None
    # Writes a step to the job's log, where that differs from `log`.
    log_step: Callable[[str], None] | None = None

    def sources(self) -> Sources:
        return Sources(self.checkout, self.container)

    def logging_as(self, side: str) -> "Site":
        """For a comparison, whose two sides write to one log. The job's steps get no prefix."""
        return replace(self, log=lambda line: self.log(f"{side}: {line}"), log_step=self.log)

    def begin(self, step: str) -> None:
        """Reports a new step of the job, and writes it to the log."""
        self.on_step(step)
        (self.log_step or self.log)(step)

    def words(self, command: str, values: Mapping[str, object]) -> list[str]:
        """A suite's command line, ready to run in `checkout`."""
        return command_words(command, self._with_own(values))

    def variables_with(
        self, extra: Mapping[str, str], values: Mapping[str, object]
    ) -> dict[str, str]:
        """The process environment, with a benchmark's own `env` on top."""
        known = self._with_own(values)
        return {**self.variables, **{name: fill(text, known) for name, text in extra.items()}}

    def _with_own(self, values: Mapping[str, object]) -> dict[str, object]:
        return {**values, "commit": self.commit, "checkout": self.checkout}
