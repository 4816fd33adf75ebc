"""The noise of a history line over harmless commits: adjusted by a reference commit, and raw.

    python -m benchmarks.real_history FIRST..LAST --repo DIR --suite FILE --record FILE

FIRST is the reference, and each later commit is measured against it as a worker would. Every point
is appended to the record, so a long measurement can be made in pieces.
"""

import argparse
import math
import statistics
from collections.abc import Sequence
from functools import partial
from typing import Any

from benchmarks import real_runs
from benchmarks.neighbours import bursty_neighbours
from benchmarks.targets import report
from runners.stats.noise import estimate_noise


def point(lab: real_runs.Lab, reference: str, commit: str) -> dict[str, Any]:
    done = lab.perform(commit, reference=reference)
    own, theirs = (side.results[0].metrics["wall_time"] for side in (done.head, done.reference))
    ratios = [ours / other for ours, other in zip(own.samples, theirs.samples, strict=True)]
    return {"raw": own.median, "ratio": statistics.median(ratios), "pairs": len(ratios)}


def summarise(rows: Sequence[dict[str, Any]]) -> None:
    lines = [[row[name] for row in rows] for name in ("ratio", "raw")]
    others = [row["others"] for row in rows]
    print(f"{len(rows)} points, beside {min(others):.1f} to {max(others):.1f} busy cores")
    spreads = {
        "standard deviation": [statistics.stdev(map(math.log, line)) for line in lines],
        "the series' own estimate": [n.spread for line in lines if (n := estimate_noise(line))],
    }
    for name, (adjusted, raw) in spreads.items():
        report(name, f"{adjusted:.2%} against {raw:.2%} raw", "a third", adjusted <= raw / 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", metavar="FIRST..LAST")
    real_runs.add_options(parser)
    args = parser.parse_args()
    lab, record = real_runs.Lab(args), real_runs.Record(args.record, args.seconds)
    commits = lab.repository.text("rev-list", "--first-parent", "--reverse", args.commits).split()
    with bursty_neighbours(args.neighbours):
        for commit in commits[len(record.rows) :]:
            if record.has_time():
                record.add(partial(point, lab, args.commits.partition("..")[0], commit))
    if len(record.rows) > 5:
        summarise(record.rows)


if __name__ == "__main__":
    main()
