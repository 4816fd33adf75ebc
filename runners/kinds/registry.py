"""Which sampler measures which kind of benchmark."""

from typing import Any

from runners.kinds.base import Sampler
from runners.kinds.command import CommandSampler
from runners.kinds.external import ExternalSampler
from runners.kinds.server_startup import ServerStartupSampler
from runners.kinds.serving import ServingSampler
from runners.suite.schema import Benchmark

AnySampler = Sampler[Any]

_SAMPLERS: dict[str, type[AnySampler]] = {
    "command": CommandSampler,
    "server-startup": ServerStartupSampler,
    "serving": ServingSampler,
    "external": ExternalSampler,
}


def sampler_class(benchmark: Benchmark) -> type[AnySampler]:
    return _SAMPLERS[benchmark.kind]
