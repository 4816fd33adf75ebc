"""Starts the server that a benchmark names, for one commit."""

from collections.abc import Callable, Mapping

from runners.kinds.site import Site
from runners.protocol.fields import Params
from runners.serving.server import Server, free_port
from runners.suite.server import MaybeServerBenchmark


def launch_server(
    benchmark: MaybeServerBenchmark,
    case: Params,
    site: Site,
    *,
    variables: Mapping[str, str] | None = None,
    on_line: Callable[[str], None] | None = None,
) -> Server:
    """Starts it without waiting for it. `variables` go on top of the benchmark's own."""
    port = free_port()
    values = {**case, "port": port}
    return Server(
        site.words(benchmark.server_command(case), values),
        port=port,
        cwd=site.checkout,
        env={
            # Otherwise its log arrives in blocks, late, or not at all when it is killed.
            "PYTHONUNBUFFERED": "1",
            **site.variables_with(benchmark.env, values),
            **(variables or {}),
        },
        ready_path=benchmark.ready_path,
        on_line=on_line,
    )
