"""The JSON of `vllm bench serve`, of benchmark_serving.py before it, and of `pacewatch load`."""

from contextlib import suppress

from pydantic import ValidationError

from runners.formats.common import metadata
from runners.formats.common.documents import Node
from runners.formats.common.runs import Run
from runners.formats.common.serving import LATENCY, RATE_UNITS, ServingRun
from runners.protocol.fields import Params
from runners.protocol.metrics import MAX_REQUEST_RATE, one_sample_each
from runners.protocol.results import OWN_TOOL, Check

NAME = "vllm bench serve"
LOAD_TOOL = "pacewatch load"

_RATE_KEYS = {name: name for name in RATE_UNITS} | {
    "request_goodput:": "request_goodput",
    "request_inthroughput": "request_throughput",
    "total_throughput": "total_token_throughput",
}
# Settings that `--metadata` or a sweep may add. These are parameters even where a worker
# reads the file.
SETTINGS = (
    *("label", "benchmark_name", "modality", "dataset", "dataset_name", "dtype", "quantization"),
    *("tp", "tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
    *("input_len", "output_len", "random_input_len", "random_output_len", "batch_size"),
    *("max_num_seqs", "max_num_batched_tokens", "ramp_up_strategy"),
    *("ramp_up_start_rps", "ramp_up_end_rps"),
)
# By modality, the keys of our own workload that set the size of its synthetic media.
_MEDIA = {"image": ("image_size", "media_count"), "video": ("video_size", "frames", "media_count")}
_NO_SETTINGS = {
    *("date", "timestamp", "model_id", "tokenizer_id", "run_number", "duration", "rtfx"),
    *("completed", "failed", "num_prompts", "max_concurrency", "request_rate"),
    *("max_output_tokens_per_s", "max_concurrent_requests", *_RATE_KEYS),
    *("model", "backend", "endpoint_type", "burstiness", "best_of", "use_beam_search"),
}


def recognises(document: Node) -> bool:
    return any(map(_latency_name, document.fields)) or (
        "completed" in document and "request_throughput" in document
    )


def read(document: Node) -> list[Run]:
    own = document["tool"].text() == OWN_TOOL
    run = common(document, LOAD_TOOL if own else NAME)
    run.params = {"model": (document["model_id"] or document["model"]).text(), **run.params}
    run.params |= settings(document)
    burstiness = document["burstiness"].load_level() if document["burstiness"] else 1
    if burstiness != 1 and run.params.get("request_rate") != "inf":
        run.params["burstiness"] = burstiness
    # Versions that write both keys chose their route by `endpoint_type`.
    run.backend = (document["endpoint_type"] or document["backend"]).text()
    if document["valid"].value is False:
        run.problems = [each.text() for each in document["problems"].each()] or ["marked invalid"]
    if own and (rate := document[MAX_REQUEST_RATE].number()) is not None:
        # A search ends at another rate each time, so that rate must not name the case.
        run.params["request_rate"] = "highest"
        kept = {name: each for name, each in run.metrics.items() if name.endswith("put")}
        run.metrics = kept | one_sample_each({MAX_REQUEST_RATE: rate})
    if own:
        return [_with_own_details(run.finish(), document)]
    return [metadata.add(run.finish(), _added(document))]


def _with_own_details(run: Run, document: Node) -> Run:
    """Adds the checks and the requested workload that `pacewatch load` saves.

    The case is named by that workload, since the counted tokens vary with the random prompts.
    """
    with suppress(ValidationError):
        if checks := [Check.model_validate(each.value) for each in document["checks"].each()]:
            run.result.checks = checks
    workload = document["workload"]
    if (words := workload["input_len"].number()) and not workload["datasets"].value:
        names = _MEDIA.get(workload["modality"].text(), ())
        media = {name: value for name, value in workload.scalars().items() if name in names}
        run.lengths["input_len"] = words
        run.traits |= media
        run.settings |= frozenset(media)
    return run


def _added(document: Node) -> Params:
    """What `--metadata` adds, which is always text, and the settings that a sweep adds."""
    swept = "run_number" in document
    added = {key: value for key, value in document.fields.items() if swept or type(value) is str}
    return {
        key: value
        for key, value in Node(added).scalars().items()
        if key not in _NO_SETTINGS and key not in SETTINGS
        if not (key.endswith("_ms") or key.startswith(("total_", "spec_decode_")))
    }


def settings(document: Node) -> Params:
    return {key: value for key, value in sorted(document.scalars().items()) if key in SETTINGS}


def common(document: Node, tool: str) -> ServingRun:
    """The keys that SGLang's client took over from vLLM's."""
    run = ServingRun(
        tool,
        params={
            "concurrency": document["max_concurrency"].load_level(),
            "request_rate": document["request_rate"].load_level(),
        },
        requested=document["num_prompts"].number(),
        completed=document["completed"].number(),
        failed=document["failed"].number(),
        duration=document["duration"].number(),
        input_tokens=document["total_input_tokens"].number(),
        output_tokens=document["total_output_tokens"].number(),
    )
    # Older clients write no concurrency because they had no limit, but all write their rate. A file
    # with neither key does not say what the load was.
    if not ("request_rate" in document or "max_concurrency" in document):
        run.params = {}
    if run.requested is None and (errors := document["errors"].each()):
        run.requested = len(errors)
    for key in document.fields:
        if key in _RATE_KEYS:
            run.add_rate(_RATE_KEYS[key], document[key].number())
        elif name := _latency_name(key):
            run.add_latency(name, document[key].number())
    return run


def _latency_name(key: str) -> str:
    name = key.replace("e2e_latency", "e2el").removesuffix("_ms")
    return name if key.endswith("_ms") and LATENCY.fullmatch(name) else ""
