import json

import pytest

from runners.kinds.command import CommandSampler
from runners.measure.profiling import counting, sampling
from runners.measure.profiling.sources import Sources
from runners.verdicts.artifacts.calls import CallProfile
from runners.verdicts.artifacts.speedscope import Speedscope
from runners.verdicts.startup.flame import own_costs, stack_tree
from runners.verdicts.startup.profile_diff import function_changes, host_slowdown, largest_costs
from tests.support.startup import measure, project, table, timed

MAIN = table(command="python main.py")
MODEL = """
import time

def size():
    return 7

def load():
    time.sleep(0.6)

def start():
    size(), size(), size(), load()
"""
CACHED = "from functools import lru_cache\n" + MODEL.replace("def size", "@lru_cache\ndef size")
SCATTERED = """
import multiprocessing, os, signal, threading, time

def counted(): pass

def until_ended(ready):
    counted()
    ready.set()
    while True:
        time.sleep(0.01)

if __name__ == "__main__":
    counted()
    thread = threading.Thread(target=counted)
    thread.start(), thread.join()
    forked = multiprocessing.get_context("fork").Process(target=counted)
    forked.start(), forked.join()
    spawn = multiprocessing.get_context("spawn")
    ready = spawn.Event()
    engine = spawn.Process(target=until_ended, args=[ready])
    engine.start(), ready.wait(), engine.terminate(), engine.join()
    assert engine.exitcode == -signal.SIGTERM
"""


def profiled(folder, model):
    files = {"main.py": "import model; model.start()", "model.py": model}
    return timed(measure(MAIN, project(folder, files), profile=True), 0.6)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return profiled(tmp_path_factory.mktemp("base"), MODEL)


def test_a_cheap_function_that_was_cached_is_shown_with_its_calls_and_time(base, tmp_path):
    head = profiled(tmp_path, CACHED)
    text = CommandSampler.explain(MAIN, "wall_time", base, head)
    assert "size (model.py:5) was edited, and went from 3 calls in " in text
    assert " to 1 call in " in text
    assert "start (" not in text
    tables = {f.title.partition(" (")[0]: f for f in CommandSampler.findings(MAIN, base, head)}
    assert tables["Functions that changed"].rows[0][:3] == ["size (edited)", "model.py:5", "3 → 1"]
    assert largest_costs(CallProfile.of(head))[0].name == "load"


def test_a_function_that_got_slower_without_an_edit_is_named(base):
    head = timed(base.model_copy(deep=True), 1.6)
    row = next(row for row in head.artifacts["profile"]["files"]["model.py"][1] if row[0] == "load")
    row[3:5] = [1_600_000] * 2
    text = CommandSampler.explain(MAIN, "wall_time", base, head)
    assert text.startswith("load (model.py:6) went from 1 call in ")
    assert text.endswith("to 1 call in 1.60 s.")
    assert not function_changes(CallProfile.of(base), CallProfile.of(base))


def test_a_slower_host_is_not_blamed_on_any_function(base):
    def profile(slowdown, calls):
        times = [[f"f{i}", 1, calls if i == 0 else 1, *[9000 * slowdown] * 2] for i in range(20)]
        result = base.model_copy(deep=True)
        result.artifacts = {"profile": {"files": {"a.py": [True, times]}, "processes": 1}}
        return timed(result, slowdown)

    text = CommandSampler.explain(MAIN, "wall_time", profile(1, 2), profile(2, 1))
    assert text == (
        "f0 (a.py:1) went from 2 calls in 9.00 ms to 1 call in 18.0 ms. "
        "The host's speed varied: most functions took 2.0× as long in head's profile."
    )


def test_more_calls_are_not_mistaken_for_a_slower_host():
    def profile(calls):
        rows = [[f"f{i}", 1, calls, 9000 * calls, 9000 * calls] for i in range(20)]
        return CallProfile(files={"a.py": [True, rows]}, processes=1)

    assert host_slowdown(profile(1), profile(5)) == 1


def test_stacks_are_a_speedscope_file_and_merge_into_one_tree(base):
    if not (stacks := Speedscope.of(base)):
        pytest.skip(f"py-spy cannot read processes here: {base.warnings}")
    assert base.artifacts["speedscope"]["$schema"].endswith("file-format-schema.json")
    assert {"startValue", "endValue"} < set(base.artifacts["speedscope"]["profiles"][0])
    assert (own_costs(stacks)[0].name, own_costs(stacks)[0].file) == ("load", "model.py")
    main = next(node for node in stack_tree(stacks, stacks).children if node.file == "main.py")
    load = main.children[0].children[0]
    assert (load.name, load.own, load.base) == ("load", True, load.head)


def test_calls_are_counted_once_in_threads_forks_and_children_ended_by_a_signal(tmp_path):
    result = measure(MAIN, project(tmp_path, {"main.py": SCATTERED}), profile=True)
    assert CallProfile.of(result).entries()["main.py", "counted"].function.calls == 4


def test_counting_leaves_no_thread_for_python_to_kill_as_it_exits(tmp_path):
    script = """
import os, time

class Last:
    def __del__(self, sleep=time.sleep, listdir=os.listdir, abort=os.abort):
        sleep(0.02)
        if len(listdir("/proc/self/task")) > 1:
            abort()

last = Last()
time.sleep(0.01)
"""
    result = measure(MAIN, project(tmp_path, {"main.py": script}), profile=True)
    assert not [each for each in result.warnings if "call counts" in each]


def test_a_profile_that_cannot_be_taken_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling.sysconfig, "get_path", lambda name: str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    files = {"main.py": "import atexit; atexit._clear()"}
    result = measure(MAIN, project(tmp_path, files), profile=True)
    assert (result.status, set(result.artifacts)) == ("ok", {"imports"})
    assert "py-spy is not installed" in result.warnings[-2]
    assert "Could not record call counts" in result.warnings[-1]


def test_a_full_profile_keeps_the_projects_cheap_functions(base, tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "MOST_FUNCTIONS", 8)
    profile = CallProfile.of(profiled(tmp_path, MODEL))
    assert len(profile.entries()) == 8
    assert ("model.py", "size") in profile.entries()
    assert not [c for c in function_changes(CallProfile.of(base), profile) if not c.head.calls]


def test_deep_stacks_are_cut_to_a_bounded_size_and_lose_no_time(tmp_path):
    frames = [{"name": f"f{i}", "file": "/lib/deep.py"} for i in range(400)]
    samples = [[(first + i) % 400 for i in range(200)] for first in range(5000)]
    thread = {"name": "main", "endValue": 50, "samples": samples, "weights": [0.01] * 5000}
    raw = Speedscope.model_validate({"shared": {"frames": frames}, "profiles": [thread]})
    condensed = sampling.condense(raw, Sources(tmp_path))
    assert len(json.dumps(condensed.model_dump())) < 2e6
    assert sum(condensed.profiles[0].weights) == pytest.approx(50)
