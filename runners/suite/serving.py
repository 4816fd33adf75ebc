"""`kind = "serving"`: start a chat server and put it under load."""

from typing import Literal

from pydantic import Field

from runners.protocol.fields import Name
from runners.suite.benchmark import BenchmarkBase
from runners.suite.fields import CommandLine, Fraction, Seconds


class ServingBenchmark(BenchmarkBase):
    kind: Literal["serving"]
    server: CommandLine
    num_prompts: int | None = Field(None, ge=1)
    output_len: int = Field(128, ge=1)

    gate_on: list[Name] = Field(["output_throughput", "median_ttft", "median_tpot"], min_length=1)
    threshold: Fraction = 0.10
    max_pairs: int = Field(6, ge=2, le=1000)
    timeout: Seconds = 3600.0
