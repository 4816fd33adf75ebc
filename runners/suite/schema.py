"""The whole suite file."""

from collections import Counter
from typing import Annotated

from pydantic import Field, field_validator

from runners.protocol.fields import digest
from runners.suite.command import CommandBenchmark
from runners.suite.fields import CommandLine, Seconds, Table, Variables
from runners.suite.serving import ServingBenchmark

Benchmark = Annotated[CommandBenchmark | ServingBenchmark, Field(discriminator="kind")]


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

    def only(self, benchmark: Benchmark) -> "Suite":
        return self.model_copy(update={"benchmark": [benchmark]})
