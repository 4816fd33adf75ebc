"""How many probes bisection takes and how often it is right, under the real verdict rule."""

import sys
from collections import Counter

import numpy as np

from benchmarks.hosts import Host
from benchmarks.verdicts import NOISY, QUIET, sample_until_settled
from runners.stats.bisection import Probe, Step, narrow
from runners.stats.comparison import Judgement, Rule

COMMITS = 17
TRIALS = 300
RULE = Rule(threshold=0.03, better="lower", max_pairs=40)


def bisect(
    host: Host, planted: dict[int, float], rng: np.random.Generator
) -> tuple[list[Step], int]:
    def measure(position: int) -> Judgement:
        loss = np.prod([1 + size for at, size in planted.items() if at <= position]) - 1
        return sample_until_settled(host.pairs(rng, RULE.max_pairs), float(loss), RULE)

    total = measure(COMMITS - 1)
    probes: dict[int, Judgement] = {}
    while isinstance(answer := narrow(COMMITS, total, RULE.threshold, probes), Probe):
        probes[answer.position] = measure(answer.position)
    return answer, len(probes)


def grade(steps: list[Step], culprits: list[int]) -> str:
    if not all(any(step.first <= at <= step.last for at in culprits) for step in steps):
        return "innocent"
    if not all(any(step.first <= at <= step.last for step in steps) for at in culprits):
        return "missed one"
    return "exact" if all(step.first == step.last for step in steps) else "range"


def main() -> int:
    rng = np.random.default_rng(0)
    grades = ("exact", "range", "missed one", "innocent")
    print(f"{'host':<7}{'changes':<12}{''.join(f'{each:>12}' for each in grades)}  probes  p95")
    most_probes = 0.0
    for name, host in (("quiet", QUIET), ("noisy", NOISY)):
        for sizes in ([0.05], [0.2], [3.0], [0.1, 0.1], [0.3, 0.1], [0.3, -0.1]):
            tally: Counter[str] = Counter()
            counts = []
            for _ in range(TRIALS):
                culprits = rng.choice(np.arange(1, COMMITS), len(sizes), replace=False).tolist()
                steps, count = bisect(host, dict(zip(culprits, sizes, strict=True)), rng)
                tally[grade(steps, culprits)] += 1
                counts.append(count)
            high = float(np.percentile(counts, 95))
            most_probes = max(most_probes, high if len(sizes) == 1 else 0)
            shares = "".join(f"{tally[each] / TRIALS:>12.1%}" for each in grades)
            label = " ".join(f"{size:+.0%}" for size in sizes)
            print(f"{name:<7}{label:<12}{shares}{np.mean(counts):>8.1f}{high:>5.0f}")
    met = most_probes <= 6
    print(f"{'met' if met else 'MISSED'}: one change in 16 commits within 6 probes, 19 times in 20")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
