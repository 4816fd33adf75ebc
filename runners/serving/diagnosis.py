"""Concludes what limited a run, from CPU and GPU use together.

Neither says enough alone. One saturated thread is a small share of a large host, and a thread
also spins at 100% while it waits for CUDA.
"""

from runners.verdicts.artifacts.serving import Breakdown, Diagnosis
from runners.verdicts.artifacts.timeline import ProcessUse, Timeline

# Percentages. Their exact values matter little: in recorded workloads the GPU was 3% or 99% busy.
_GPU_FULL = 85
_GPU_STARVED = 60
_CPU_FULL = 80
_CPU_SPARE = 50
_MOSTLY_LOADED = 0.7
_SHORTEST = 0.5


def diagnose(timeline: Timeline | None, in_flight: float, breakdown: Breakdown | None) -> Diagnosis:
    """`in_flight` is the share of the run in which the server had any request."""
    if in_flight < _MOSTLY_LOADED:
        reason = f"the server had no request for {1 - in_flight:.0%} of the run"
        return Diagnosis(bottleneck="under-loaded", reason=reason)
    if timeline is None:
        return Diagnosis(bottleneck="unknown", reason="the server's process was not sampled")
    if timeline.times[-1] < _SHORTEST:
        return Diagnosis(bottleneck="unknown", reason="the run was too short to sample")
    loads = [gpu.mean_utilisation for gpu in timeline.gpus if gpu.mean_utilisation is not None]
    if timeline.gpus and not loads:
        reason = f"the GPU does not report its utilisation ({timeline.gpus[0].name})"
        return Diagnosis(bottleneck="unknown", reason=reason)
    gpu_load = max(loads, default=0.0)
    gpu = f"the GPU was {gpu_load:.0f}% busy" if loads else "no GPU was in use"
    if gpu_load >= _GPU_FULL:
        return Diagnosis(bottleneck="gpu-bound", reason=gpu)
    process = _suspect(timeline)
    name = f"{process.name} (pid {process.pid})"
    reason = (
        f"{name} used {process.mean_cpu:.0f}% of a core, "
        f"{process.mean_busiest_thread:.0f}% in its busiest thread, and {gpu}"
    )
    if len(timeline.processes) > 1:
        reason += f"; all the server's processes used {timeline.mean_cpu:.0f}% of a core"
    if gpu_load < _GPU_STARVED:
        # Processes that take turns, as at concurrency 1, fill one core between them.
        if timeline.mean_cpu >= _CPU_FULL:
            return Diagnosis(bottleneck="cpu-bound", process=name, reason=reason)
        queued = breakdown is not None and breakdown.queue > breakdown.prefill
        if timeline.mean_cpu < _CPU_SPARE and timeline.mean_host_cpu < _CPU_FULL and not queued:
            return Diagnosis(bottleneck="under-loaded", reason=reason)
    reason += f"; the host's CPUs were {timeline.mean_host_cpu:.0f}% busy"
    return Diagnosis(bottleneck="unknown", reason=reason)


def _suspect(timeline: Timeline) -> ProcessUse:
    """The process to name as the bottleneck.

    A GPU worker spins at 100% while it waits, so prefer a saturated process that holds no GPU.
    """
    feeders = (one for one in timeline.processes if not one.holds_gpu and one.mean_cpu >= _CPU_FULL)
    return next(feeders, timeline.processes[0])
