"""The registry of known metrics: each one's unit, direction and default threshold."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

from runners.protocol.results import Better, Metric
from runners.units import FRACTION

# The smallest relative change that matters, unless a suite says otherwise.
COMMAND_THRESHOLD = 0.03
SERVER_THRESHOLD = 0.10
# For an accuracy, a threshold is absolute: this is three percentage points.
ACCURACY_THRESHOLD = COMMAND_THRESHOLD

MAX_REQUEST_RATE = "max_request_rate"
MAIN_METRICS = ("wall_time", "time_to_ready", "output_throughput", "median_ttft", "median_tpot")
# In a result, how far a launch's answers lie from each other. In a verdict, head's from base's.
ANSWER_DISTANCE = "answer_distance"
# Some tools keep only the means, or the throughput of one GPU.
_STAND_INS = {
    "mean_ttft": "median_ttft",
    "mean_tpot": "median_tpot",
    "output_throughput_per_gpu": "output_throughput",
}


@dataclass(frozen=True)
class MetricType:
    unit: str
    better: Better = "lower"
    threshold: float = COMMAND_THRESHOLD


# By a pattern for the whole name. The first that matches counts.
_REGISTRY = {
    r"(wall|cpu|user|system)_time": MetricType("s"),
    r"module_count|cpu_cycles|instructions": MetricType("count"),
    r"cache_references|(cache|branch)_misses": MetricType("count"),
    r"time_to_\w+": MetricType("s", threshold=SERVER_THRESHOLD),
    r"(phase|stage)_\w+|first_request_ttft": MetricType("s"),
    r"(mean|median|std|min|max|p[\d.]+)_(ttft|tpot|itl|e2el)": MetricType(
        "s", threshold=SERVER_THRESHOLD
    ),
    r"mean_(before_engine|queue|prefill|decode)_time": MetricType("s"),
    MAX_REQUEST_RATE: MetricType("req/s", "higher", SERVER_THRESHOLD),
    r"request_(throughput|goodput)": MetricType("req/s", "higher", SERVER_THRESHOLD),
    r"\w+_(throughput(_per_gpu)?|goodput)": MetricType("tok/s", "higher", SERVER_THRESHOLD),
    r"mean_prompt_tokens|media_tokens": MetricType("count"),
    r"video_frames|kv_cache_tokens": MetricType("count", "higher"),
    r"peak_\w*memory|(weights|activation|cuda_graph)_memory": MetricType("B"),
    ANSWER_DISTANCE: MetricType(""),
    r"gpu_utilisation": MetricType("%", "higher"),
    r"energy_per_token": MetricType("J/tok"),
}


@lru_cache(maxsize=4096)
def metric_type(name: str) -> MetricType | None:
    """None for a metric of the user's own, whose results state its unit and direction."""
    return next(
        (known for pattern, known in _REGISTRY.items() if re.fullmatch(pattern, name)), None
    )


def one_sample_each(values: Mapping[str, float | None]) -> dict[str, Metric]:
    """Takes known metrics by name, in their registered units. Those that are None are left out."""
    metrics = {}
    for name, value in values.items():
        known = metric_type(name)
        assert known, f"{name} is missing from the registry"
        if value is not None:
            metrics[name] = Metric(unit=known.unit, better=known.better, samples=[float(value)])
    return metrics


def main_metrics(names: Collection[str]) -> list[str]:
    """Which metrics to judge, of results that come without a suite to say so.

    Beside a main metric, the other known ones are only reported. A metric of the user's own is
    always judged.
    """
    if not any(name in MAIN_METRICS for name in names):
        return list(names)
    stand_ins = [other for other, main in _STAND_INS.items() if main not in names]
    judged = {*MAIN_METRICS, *stand_ins, MAX_REQUEST_RATE}
    if not any(name.startswith("output_throughput") for name in names):
        judged.add("request_throughput")
    return [name for name in names if name in judged or not metric_type(name)]


def default_threshold(name: str) -> float:
    return known.threshold if (known := metric_type(name)) else COMMAND_THRESHOLD


def is_accuracy(name: str, unit: str = FRACTION) -> bool:
    return unit == FRACTION and name.partition("_")[0] == "accuracy"


def relative_threshold(threshold: float, name: str, unit: str, level: float) -> float:
    """The threshold as a share of the metric's level. Only an accuracy's is not that already."""
    return threshold / level if is_accuracy(name, unit) and level > 0 else threshold
