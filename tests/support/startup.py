"""Small Python projects, measured by the real samplers."""

import os
import sys
import textwrap
from contextlib import closing
from pathlib import Path

from runners.engine.tally import Tally
from runners.kinds.registry import sampler_class
from runners.kinds.site import Site
from runners.suite.loading import parse_suite


def table(kind="command", more="", **keys):
    lines = [f"{key} = {value!r}" for key, value in {"name": "x", "kind": kind, **keys}.items()]
    return parse_suite("\n".join(["[[benchmark]]", *lines, more])).benchmark[0]


def project(folder, files=None, packages=None, **variables):
    """Files whose path starts with `site-packages/` are dependencies, outside the checkout."""
    checkout = folder / "checkout"
    checkout.mkdir(parents=True)
    for name, text in (files or {}).items():
        path = (folder if name.startswith("site-packages/") else checkout) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        path.chmod(0o755)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    env = {"PATH": path, "PYTHONPATH": str(folder / "site-packages"), **variables}
    return Site("a" * 40, checkout, folder / "scratch", env, lambda line: None, packages or {})


def measure(benchmark, site, *, runs=1, profile=False, case=None):
    with closing(sampler_class(benchmark)(benchmark, [case or {}], site)) as sampler:
        tally = Tally(sampler)
        tally.warm_up()
        for index in range(runs):
            if tally.alive:
                tally.sample(index)
        if not tally.alive:
            return tally.results[0]
        results = sampler.finish(tally.results)
        return (sampler.profile(results) if profile else results)[0]


def timed(result, seconds, metric="wall_time"):
    """With a known time, where a test is about what is said and not about the clock."""
    result.metrics[metric].samples = [seconds]
    return result
