"""How often real comparisons get their answer, on any repository and suite.

    python -m benchmarks.real_verdicts BASE HEAD --repo DIR --suite FILE --record FILE

Each comparison is installed, sampled and judged as by `pacewatch compare`. Only the untimed runs
that explain a verdict are left out. Every verdict is appended to the record, and the summary covers
the whole record, so a long measurement can be made in pieces.
"""

import argparse
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

from benchmarks import real_runs
from benchmarks.neighbours import bursty_neighbours
from runners.verdicts.judging import Judge, gated_metric_count


def compare(lab: real_runs.Lab, base: str, head: str) -> dict[str, Any]:
    report = lab.perform(head, base=base)
    judge = Judge(lab.benchmark, "local", gated_metric_count([lab.benchmark]))
    (case, *_) = judge.verdicts(report.base.results, report.head.results)
    return case.model_dump(include={"verdict", "base", "change", "low", "high", "pairs"})


def summarise(rows: Sequence[dict[str, Any]]) -> None:
    verdicts = Counter(row["verdict"] for row in rows)
    print(f"{len(rows)} comparisons: {', '.join(f'{n} {v}' for v, n in verdicts.most_common())}")
    for name, form in [("pairs", "g"), ("change", "+.1%"), ("base", ".3g"), ("others", ".1f")]:
        if values := [row[name] for row in rows if row[name] is not None]:
            low, middle, high = min(values), statistics.median(values), max(values)
            print(f"{name:<8}median {middle:{form}}, from {low:{form}} to {high:{form}}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base")
    parser.add_argument("head")
    parser.add_argument("--count", type=int, default=20, help="how many the record should hold")
    real_runs.add_options(parser)
    args = parser.parse_args()
    lab, record = real_runs.Lab(args), real_runs.Record(args.record, args.seconds)
    with bursty_neighbours(args.neighbours):
        while len(record.rows) < args.count and record.has_time():
            record.add(lambda: compare(lab, args.base, args.head))
    summarise(record.rows)


if __name__ == "__main__":
    main()
