"""The whole suite file."""

from collections import Counter
from typing import Annotated, Any

from pydantic import Field, field_validator

from runners.protocol.fields import digest
from runners.suite.command import CommandBenchmark
from runners.suite.external import ExternalBenchmark
from runners.suite.fields import CommandLine, Seconds, Table, Variables
from runners.suite.server_startup import ServerStartupBenchmark
from runners.suite.serving import ServingBenchmark

Benchmark = Annotated[
    CommandBenchmark | ServerStartupBenchmark | ServingBenchmark | ExternalBenchmark,
    Field(discriminator="kind"),
]


class Install(Table):
    commands: list[CommandLine] = []
    python: str | None = Field(None, pattern=r"^[\w./]\S*$")
    timeout: Seconds = 3600.0
    wait_for: str | None = Field(None, pattern=r"^https?://\S+$")
    wait_at_most: Seconds = 6 * 3600.0


class Suite(Table):
    install: Install = Install()
    env: Variables = {}
    benchmark: list[Benchmark] = []

    @field_validator("benchmark")
    @classmethod
    def _check_names(cls, benchmarks: list[Benchmark]) -> list[Benchmark]:
        for name, count in Counter(benchmark.name for benchmark in benchmarks).items():
            if count > 1:
                raise ValueError(f"the name {name!r} is used {count} times")
        return benchmarks

    def install_digest(self) -> str:
        """Changes when a commit would be installed differently."""
        return digest([self.install.commands, self.install.python, self.env])

    def settings_digest(self, benchmark: Benchmark) -> str:
        return digest([self.install_digest(), benchmark.settings_digest()])

    def for_gate(self, name: str | None) -> list[Benchmark]:
        """The benchmark of that name, or without a name all that are gated."""
        return [each for each in self.benchmark if (each.name == name if name else each.gated)]

    def only(self, benchmark: Benchmark) -> dict[str, Any]:
        """The suite cut down to one benchmark, as a job carries it.

        Defaults are left out, so that an older worker can read what does not use a newer key.
        """
        cut = self.model_copy(update={"benchmark": [benchmark]})
        return cut.model_dump(mode="json", exclude_defaults=True)
