"""A report as plain text for a terminal."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from runners.printable import printable
from runners.serving.report import Report
from runners.units import format_quantity

_ROWS = {
    "request_throughput": "Request throughput",
    "request_goodput": "Request goodput",
    "output_throughput": "Output token throughput",
    "total_token_throughput": "Total token throughput",
    "mean_prompt_tokens": "Prompt tokens a request",
    "media_tokens": "Media tokens a request",
    "video_frames": "Frames a video, by tokens",
    "mean_before_engine_time": "TTFT before the engine",
    "mean_queue_time": "TTFT in the queue",
    "mean_prefill_time": "TTFT in prefill",
    "mean_decode_time": "Decode",
    "peak_memory": "Server's peak memory",
    "gpu_utilisation": "GPU utilisation",
    "peak_gpu_memory": "Peak GPU memory",
    "energy_per_token": "Energy per output token",
}
_VERDICTS = {"ok": "is valid", "invalid": "is INVALID", "failed": "FAILED"}


def as_text(report: Report, percentiles: Sequence[float]) -> str:
    return "\n".join(map(printable, _lines(report, percentiles)))


def stage_table(times: Mapping[str, float]) -> str:
    whole = sum(times.values()) or 1
    rows = [
        f"  {stage:<14}{format_quantity(seconds, 's'):>10}{seconds / whole:>6.0%}"
        for stage, seconds in times.items()
    ]
    return "\n".join(["A lone request's time to its first token, which sampling lengthens", *rows])


def _lines(report: Report, percentiles: Sequence[float]) -> Iterator[str]:
    workload, summary, metrics = report.workload, report.summary, report.metrics()
    yield (
        f"{report.model}: {workload.modality}, concurrency {workload.concurrency}, "
        f"rate {float(workload.request_rate):.4g}, seed {workload.seed}"
    )
    took = format_quantity(summary.duration, "s")
    yield f"{summary.completed} of {workload.measured_requests} requests completed in {took}"
    percentiles = [percentile for percentile in percentiles if percentile != 50]
    if metrics:
        yield ""
        yield _row("", ["mean", "median", *(f"p{percentile:g}" for percentile in percentiles)])
        for name, seconds in summary.latencies.items():
            values = [seconds.mean(), *np.percentile(seconds, [50, *percentiles])]
            yield _row(name.upper(), [format_quantity(value, "s") for value in values])
        yield ""
    for key, label in _ROWS.items():
        if metric := metrics.get(key):
            yield f"  {label:<26}{format_quantity(metric.median, metric.unit)}"
    if diagnosis := report.artifacts.diagnosis:
        yield f"  {'Bottleneck':<26}{diagnosis.bottleneck}: {diagnosis.reason}"
    yield ""
    for check in report.checks:
        yield f"  {check.outcome:<9}{check.name:<17}{check.detail}"
    yield ""
    yield f"The run {_VERDICTS[report.status]}."


def _row(label: str, cells: Sequence[str]) -> str:
    return f"  {label:<6}" + "".join(f"{cell:>11}" for cell in cells)
