"""Loads a long history into a real server, and times what people then ask of it."""

import argparse
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path

import django
import numpy as np

from benchmarks.scale.bulk import repeat_history
from benchmarks.scale.crowd import READERS, WEBHOOKS, WORKERS, Crowd
from benchmarks.scale.history import MOST_METRICS, Measurements, make_repository
from benchmarks.scale.server import PROJECT, ROUTES, Server, running
from benchmarks.targets import report

_POINTS_PER_REQUEST = 6400
# The history behind the first timing of an analysis. It is longer than an analysis reads.
_EARLY = 400
_TIMED_ANALYSES = 5
# The newest commits are uploaded while pages are timed, to keep the analysis at work.
_HELD_BACK = 200
_ROUNDS = 60


def ingest(server: Server, data: Measurements, positions: range) -> float:
    """Returns the seconds spent waiting for the server."""
    waited, step = 0.0, _POINTS_PER_REQUEST // data.series
    for start in range(0, len(positions), step):
        body = data.body(positions[start : start + step])
        began = time.perf_counter()
        server.upload(body)
        waited += time.perf_counter() - began
    return waited


def analysis_cost(server: Server, data: Measurements, first: int) -> float:
    """The seconds that one more commit's results take to analyse, timed in this process."""
    from django.conf import settings

    from dashboard.incidents.analysis import analyse_changes
    from runners.home import file_lock

    times = []
    with file_lock(settings.PACEWATCH_HOME / "locks" / "analysis"):
        analyse_changes()
        for position in range(first, first + _TIMED_ANALYSES):
            server.upload(data.body(range(position, position + 1)))
            began = time.perf_counter()
            analyse_changes()
            times.append(time.perf_counter() - began)
    return statistics.median(times)


def answer_times(
    server: Server, data: Measurements, addresses: Mapping[str, str], new: range
) -> dict[str, float]:
    """The 95th percentile for each address, while a new commit's results arrive every second."""
    done = threading.Event()

    def keep_uploading() -> None:
        for position in new:
            server.upload(data.body(range(position, position + 1)))
            if done.wait(1):
                return

    uploader = threading.Thread(target=keep_uploading)
    uploader.start()
    times: dict[str, list[float]] = {name: [] for name in addresses}
    for _ in range(_ROUNDS):
        for name, address in addresses.items():
            answer = server.http.get(address).raise_for_status()
            times[name].append(answer.elapsed.total_seconds())
    done.set()
    uploader.join()
    return {name: float(np.percentile(each, 95)) for name, each in times.items()}


def load(server: Server, data: Measurements, database_url: str) -> list[bool]:
    until = len(data.commits) - _HELD_BACK - _TIMED_ANALYSES
    waited = ingest(server, data, range(_EARLY))
    early = analysis_cost(server, data, _EARLY)
    rest = range(_EARLY + _TIMED_ANALYSES, until)
    if database_url:
        repeat_history(database_url, rest.start, until)
    else:
        waited += ingest(server, data, rest)
    points = data.series * (_EARLY + (0 if database_url else len(rest)))
    rate = points / waited
    met = [report("ingest", f"{rate:,.0f} points/s, over {points:,}", "≥ 5,000", rate >= 5000)]
    late = analysis_cost(server, data, until)
    figure = f"{late:.2f} s at {until:,} commits, {early:.2f} s at {_EARLY}"
    # Equal work differs by this much from one minute to the next on a shared host.
    return [*met, report("analysing one commit", figure, "no growth", late < 1.5 * early)]


def use(server: Server, data: Measurements) -> list[bool]:
    new = range(len(data.commits) - _HELD_BACK, len(data.commits))
    series = server.items("series")[0]["id"]
    addresses = {
        "overview": "/",
        "project page": f"/projects/{PROJECT}/",
        "1,000 points of a series": f"{ROUTES}/series/{series}/points?limit=1000",
        "gate": f"{ROUTES}/gate?head={data.commits[new.start - 1]}",
    }
    met = [
        report(name, f"{seconds * 1e3:.0f} ms at the 95th percentile", "≤ 300 ms", seconds <= 0.3)
        for name, seconds in answer_times(server, data, addresses, new).items()
    ]
    crowd = Crowd(server)
    crowd.run(list(addresses.values()), data.commits, seconds=30)
    sizes = {"readers": READERS, "heartbeats": WORKERS, "webhooks": WEBHOOKS}
    for who, times in crowd.seconds.items():
        slow = np.percentile(times, 95)
        print(f"  {sizes[who]} {who}: {len(times)} requests, {slow:.2f} s at the 95th percentile")
    figure = " ".join([f"{len(crowd.errors)} errors", *crowd.errors[:1]])
    met.append(report("all of those at once", figure, "no error", not crowd.errors))
    peak = server.peak_memory()
    return [*met, report("largest process", f"{peak / 1e6:.0f} MB", "≤ 500 MB", peak <= 500e6)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--commits", type=int, default=16_000)
    add("--series", type=int, help="default: 64, or 640 on PostgreSQL")
    add("--metrics-per-case", type=int, default=MOST_METRICS, choices=[1, 2, MOST_METRICS])
    add("--postgres", default="", metavar="URL", help="an empty database, as a superuser")
    add("--keep", type=Path, metavar="FOLDER", help="leave the state here, to profile it")
    args = parser.parse_args()
    if args.commits < 2 * (_EARLY + _HELD_BACK):
        parser.error(f"--commits must be at least {2 * (_EARLY + _HELD_BACK)}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).absolute()
        commits = make_repository(folder / "repository", args.commits)
        series = args.series or (640 if args.postgres else 64)
        data = Measurements(commits, series, args.metrics_per_case)
        with running(folder / "home", folder / "repository", args.postgres) as server:
            os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
            django.setup()
            met = load(server, data, args.postgres) + use(server, data)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
