import json

import pytest

from runners.cli.main import main
from runners.errors import InputError
from runners.kinds.serving import ServingSampler
from runners.protocol.metrics import one_sample_each
from runners.protocol.results import CaseResult
from runners.verdicts.judging import Judge
from runners.verdicts.serving import explain
from tests.support.formats import read
from tests.support.serving import FAKE_COMMAND, benchmark_from, fake_vllm, recorded, site_in

SUITE = f'''
[vars]
seconds = "0.01"
unused = 1
sizes = [1]

[[benchmark]]
name = "nap"
kind = "command"
command = "sleep {{seconds}}"
warmup = 0

[[benchmark]]
name = "serve"
kind = "serving"
server = """{FAKE_COMMAND} --ttft {{ttft}}"""
num_prompts = 3
warmup = 0
output_len = 2
gate_on = ["median_ttft"]
max_pairs = 3
matrix = {{ ttft = [0.02], concurrency = "{{sizes}}" }}
'''


def load(url, options, export):
    words = ["load", "--base-url", url, "--model", "tiny-vl", "--output-len", "2", *options.split()]
    return main([*words, "--export-json", str(export)]), export.exists() and export.read_text()


@pytest.fixture
def vary(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PACEWATCH_HOME", str(tmp_path / "home"))
    (tmp_path / "suite.toml").write_text(SUITE)
    common = ["--repo", str(repo.path), "--suite", str(tmp_path / "suite.toml")]
    return lambda options: main(["compare", "main", *options.split(), *common])


def test_a_variable_is_judged_on_the_benchmarks_that_it_changes(vary, capsys):
    assert vary("--vary seconds=0.01,0.15") == 1
    out = capsys.readouterr().out
    assert out.startswith("regression: seconds=0.15 against seconds=0.01")
    assert "serve" not in out


def test_a_matrix_key_may_take_values_that_the_suite_lacks(vary, capsys):
    vary("--vary ttft=0.3 --vary ttft=0.01 --json")
    out, log = capsys.readouterr()
    assert all(f"\n{side}: The server was ready" in log for side in ("base", "head"))
    verdict = json.loads(out)
    ttft = next(case for case in verdict["cases"] if case["metric"] == "median_ttft")
    assert (ttft["params"], ttft["pairs"]) == ({"concurrency": 1}, 3)
    assert ttft["head"] < 0.3 <= ttft["base"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--vary secnds=1,2", "There are: concurrency, seconds, sizes, ttft, unused"),
        ("--vary seconds=1,2 --var seconds=3", "--var and --vary both set seconds"),
        ("--vary seconds=1,2,3", "one key and two values"),
        ("--vary seconds=1,1", "both values"),
        ("--vary unused=1,2", "changes no benchmark"),
        ("--vary seconds=1,2 --benchmark serve", "changes nap, and not 'serve'"),
        ("--vary concurrency=1,0", "matrix.concurrency"),
        ("--vary sizes=1,2 --vary sizes=3", "one concurrency"),
        ("main --vary seconds=1,2", "one commit"),
    ],
)
def test_a_wrong_experiment_is_named(vary, capsys, options, cause):
    assert vary(options) == 2
    assert cause in capsys.readouterr().err


def test_a_sweep_sends_new_prompts_at_each_load_and_draws_the_curve(tmp_path, capsys):
    with fake_vllm(f"--record {tmp_path}/log") as server:
        options = "--max-concurrency 1,4 --num-prompts 4 --modality image"
        code, text = load(server.url, options, tmp_path / "out.json")
    assert code == 0
    assert [result.params["concurrency"] for result in read(text)] == [1, 4]
    runs = json.loads(text)
    runs[1]["total_input_tokens"] += 1
    one, other = read(json.dumps(runs))
    assert one.params | {"concurrency": 4} == other.params
    assert (other.params["input_len"], "image_size" in other.params) == (32, True)
    assert "media_tokens" in {check.name for check in other.checks}
    assert max(request["in_flight"] for request in recorded(tmp_path / "log")[1]) <= 4
    table, _, plot = capsys.readouterr().out.partition("against throughput")
    assert "Valid runs: 2 of 2." in table
    assert {"a", "b"} <= set(plot)


def test_the_highest_rate_is_below_what_the_server_can_do(tmp_path):
    with fake_vllm("--ttft 0.05 --one-at-a-time") as server:
        options = "--find-rate --num-prompts 10 --warmup 0 --goodput"
        code, text = load(server.url, f"{options} ttft:10s", tmp_path / "out.json")
        _, hopeless = load(server.url, f"{options} ttft:10ms", tmp_path / "none.json")
        assert load(server.url, "--find-rate", tmp_path / "no.json") == (2, False)
    rate = json.loads(text)["max_request_rate"]
    assert (code, json.loads(hopeless)["max_request_rate"]) == (0, 0)
    assert 0 < rate <= 20
    [imported] = read(text)
    assert imported.params["request_rate"] == "highest"
    assert imported.metrics["max_request_rate"].samples == [rate]


def test_a_suite_tracks_the_highest_rate(tmp_path):
    keys = f"server = '''{FAKE_COMMAND} --one-at-a-time'''\nfind_rate = true\nnum_prompts = 5\n"
    benchmark = benchmark_from("serving", keys + 'output_len = 2\ngoodput = { ttft = "10s" }')
    [result] = ServingSampler(benchmark, benchmark.cases(), site_in(tmp_path)).sample(0)
    assert (result.status, benchmark.gate_on) == ("ok", ["max_request_rate"])
    assert 0 < result.metrics["max_request_rate"].median <= 50
    with pytest.raises(InputError, match="find_rate: it needs objectives"):
        benchmark_from("serving", keys)


def measured(**values):
    return CaseResult(benchmark="serve", metrics=one_sample_each(values))


def test_objectives_that_base_never_meets_prove_no_pass():
    keys = "server = 'serve {port}'\nfind_rate = true\ngoodput = { ttft = '1ms' }"
    (side := measured(max_request_rate=0)).metrics["max_request_rate"].samples *= 3
    (verdict,) = Judge(benchmark_from("serving", keys), "cpu").verdicts([side], [side])
    assert (verdict.verdict, verdict.reason) == ("inconclusive", "no_baseline")


@pytest.mark.parametrize(("whole", "placed"), [(0.35, True), (0.26, False)])
def test_no_phase_is_blamed_if_the_phases_outlast_the_request(whole, placed):
    same = {"mean_queue_time": 0, "mean_prefill_time": 0.05, "mean_decode_time": 0.2}
    base = measured(mean_before_engine_time=0.01, mean_e2el=0.26, **same)
    head = measured(mean_before_engine_time=0.1, mean_e2el=whole, **same)
    assert ("before the engine" in explain("median_ttft", base, head)) == placed
