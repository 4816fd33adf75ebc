"""`kind = "command"`: time a process from start to exit."""

from typing import Literal

from pydantic import Field

from runners.protocol.fields import Name
from runners.suite.benchmark import BenchmarkBase
from runners.suite.cache import Cache, VariablesBesideCache
from runners.suite.fields import CommandLine, Fraction, Seconds


class CommandBenchmark(BenchmarkBase):
    NOT_SETTINGS = BenchmarkBase.NOT_SETTINGS | {"warmup", "runs", "budget", "forbid_imports"}

    kind: Literal["command"]
    command: CommandLine
    cache: Cache = "warm"
    warmup: int = Field(1, ge=0)
    runs: int | None = Field(None, ge=1)
    budget: Seconds | None = None
    forbid_imports: list[Name] = []

    env: VariablesBesideCache = {}
    gate_on: list[Name] = Field(["wall_time"], min_length=1)
    threshold: Fraction = 0.03
    max_pairs: int = Field(40, ge=2, le=1000)
    timeout: Seconds = 600.0
