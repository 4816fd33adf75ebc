import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runners.cli.main import main
from runners.kinds.serving import ServingSampler
from runners.measure.profiling import attaching
from runners.measure.profiling.sources import Sources
from runners.protocol.metrics import one_sample_each
from runners.protocol.results import CaseResult, Check
from runners.serving import stages
from runners.serving.stage_stacks import StageSorter
from runners.suite.stages import STAGES
from runners.verdicts.artifacts.serving import Breakdown
from runners.verdicts.artifacts.speedscope import Speedscope
from runners.verdicts.artifacts.stages import FunctionTime, Stages, stage_times
from runners.verdicts.explainers import explainer_for
from runners.verdicts.stages import changed_stage
from tests.support.serving import (
    FAKE_COMMAND,
    FAKE_VLLM,
    FIXTURES,
    benchmark_from,
    fake_vllm,
    outcomes,
    site_in,
)

PATTERNS = "stage_patterns = { media_decode = ':decode_until$', encoder = ':chat$' }"


@pytest.fixture(autouse=True)
def short_pass(monkeypatch):
    monkeypatch.setattr(stages, "_SECONDS", 0)


def sampler_for(delay):
    keys = f"server = '''{FAKE_COMMAND} --spin --image-delay {delay}'''\n{PATTERNS}\n"
    keys += 'modality = "image"\nmedia_source = "url"\nnum_prompts = 3\nwarmup = 0\noutput_len = 2'
    benchmark = benchmark_from("serving", keys)
    return ServingSampler(benchmark, benchmark.cases(), site_in(FAKE_VLLM.parent))


def test_a_slower_stage_and_its_function_are_named_and_profiled():
    samplers = [sampler_for(0.02), sampler_for(0.25)]
    [base], [head] = (sampler.profile(sampler.sample(0)) for sampler in samplers)
    times = stage_times(head)
    # On a busy host, the two tokens of a reply can arrive together.
    assert (head.status, [each for each in head.warnings if "no ITL" not in each]) == ("ok", [])
    assert times["media_decode"] > 0.1 > times["prefill"] >= 0
    assert times["media_fetch"] > 0
    explainer = explainer_for(samplers[1].benchmark)
    text = explainer.explain("median_ttft", base, head)
    assert "decoding media (media_decode)" in text
    assert "in decode_until of fake_vllm.py" in text
    assert explainer.findings(base, head)[-1].rows[0][:2] == ["decode_until", "fake_vllm.py"]


def staged(*, sampled=True, **times):
    result = CaseResult(benchmark="serving", metrics=one_sample_each({"mean_ttft": 1}))
    functions = [FunctionTime(stage="processor", name="resize", file="a.py", seconds=0.01)]
    detail = Stages(requests=4, functions=functions if sampled else [])
    stages.Staged(Check(name="stages", outcome="passed", detail=""), times, detail).add_to(result)
    return result


@pytest.mark.parametrize(
    ("base", "head", "named"),
    [
        ({"hashing": 0.001}, {"processor": 0.2}, "in the processor: 10.0 ms → 200 ms"),
        ({}, {"hashing": 0.2}, "in hashing: not seen → 200 ms"),
        ({}, {"encoder": 0.04, "prefill": 0.2}, "in prefill: 50.0 ms → 240 ms"),
    ],
)
def test_a_stage_that_one_side_never_showed_hides_no_change(base, head, named):
    usual = {"processor": 0.01, "prefill": 0.05, "unexplained": 0.002}
    assert named in changed_stage(staged(**usual | base), staged(**usual | head), slower=True)


def test_no_stage_is_named_against_a_side_whose_stacks_were_not_read():
    base = staged(sampled=False, prefill=0.05, unexplained=0.1)
    assert not changed_stage(base, staged(processor=0.3, prefill=0.05), slower=True)


def test_time_on_a_gpu_is_not_read_from_stacks(monkeypatch):
    monkeypatch.setattr(stages, "_works_on_gpu", lambda pid: True)
    sampler = sampler_for(0.1)
    patterns = {"stage_patterns": {"encoder": ":decode_until$"}}
    sampler.benchmark = sampler.benchmark.model_copy(update=patterns)
    [result] = sampler.sample(0)
    assert "encoder" not in stage_times(result)
    assert "inside prefill" in result.checks[-1].detail


def test_a_host_without_ptrace_keeps_its_timing_and_gets_the_remedy(monkeypatch):
    refusal = "echo 'Permission Denied: Try running again with elevated permissions'; exit 1"
    monkeypatch.setattr(attaching, "recorder", lambda file, rate: ["sh", "-c", refusal])
    [result] = sampler_for(0.02).sample(0)
    assert (result.status, outcomes(result.checks)["stages"]) == ("ok", "unknown")
    assert "ptrace_scope" in result.checks[-1].detail
    assert stage_times(result)["prefill"] == pytest.approx(0.02)


def test_load_saves_the_stages_that_it_saw(tmp_path):
    with fake_vllm("--ttft 0.05") as server:
        options = f"--model tiny-vl --num-prompts 1 --output-len 2 --base-url {server.url}"
        main(["load", *options.split(), "--profile", "--export-json", str(tmp_path / "out.json")])
    saved = json.loads((tmp_path / "out.json").read_text())["stages"]
    assert list(saved) == ["queue", "prefill", "unexplained"]
    assert saved["prefill"] == pytest.approx(0.05)


def test_the_patterns_fit_three_recorded_video_requests_to_vllm(tmp_path):
    """From vLLM 0.32.0 on a CPU. Equal stacks are joined, and cut to vLLM's frames and the last."""
    stacks = Speedscope.model_validate_json((FIXTURES / "serving/video-stacks.json").read_text())
    (sources := Sources(tmp_path)).claim(["vllm"])
    sorter = StageSorter({}, sources)
    found = sorter.times(stacks)
    ranked = sorted(found.stages, key=found.stages.get, reverse=True)
    assert ranked[:3] == ["encoder", "media_decode", "processor"]
    assert max(found.functions, key=found.functions.get)[:2] == ("encoder", "apply_sdpa")
    working = {f.name for stack, _ in sorter.without_spinning(stacks).stacks() for f in stack}
    assert "apply_sdpa" in working
    assert "sched_yield" not in working


seconds = st.floats(0, 10)


@given(
    st.dictionaries(st.sampled_from(STAGES), seconds),
    st.tuples(seconds, seconds, seconds),
    st.booleans(),
)
def test_stages_add_up_to_the_time_to_the_first_token(seen, parts, timed):
    timers = Breakdown(before_engine=parts[0], queue=parts[1], prefill=parts[2])
    times = stages.split(sum(parts), seen, timers if timed else None)
    assert sum(times.values()) == pytest.approx(sum(parts))
    assert min(times.values()) >= 0
    if timed:
        assert times.get("encoder", 0) + times["prefill"] == pytest.approx(parts[2])
