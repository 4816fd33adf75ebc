import json
import os
import pty
import re
import shlex
import subprocess
import sys

import pytest

from runners.cli.main import main

HYPERFINE_KEYS = {"command", "mean", "stddev", "median", "user", "system", "min", "max", "times"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def exported(tmp_path):
    return json.loads((tmp_path / "out.json").read_text())["results"]


def test_commands_are_compared_and_every_run_is_exported(tmp_path, capsys):
    options = ["--runs", "3", "--export-json", "out.json", "--export-markdown", "out.md"]
    assert main(["time", "sleep 0.3", "echo '[bold]|`'", *options]) == 0
    slow, _ = exported(tmp_path)
    assert set(slow) == HYPERFINE_KEYS | {"memory_usage_byte", "exit_codes"}
    assert len(slow["times"]) == len(slow["memory_usage_byte"]) == 3
    assert 0.3 <= slow["min"] <= slow["mean"] <= slow["max"]
    printed = capsys.readouterr().out
    for words in ("mean ± σ", "User:", "Range", "Peak memory", "'[bold]|`' ran", "than sleep 0.3"):
        assert words in printed
    assert "| `` echo '[bold]\\|`' `` |" in (tmp_path / "out.md").read_text()


def test_prepare_precedes_each_run_and_warm_ups_are_not_kept(tmp_path):
    options = ["-w", "2", "-r", "1", "--prepare", "printf p >> order", "--export-json", "out.json"]
    assert main(["time", "sh -c 'printf c >> order'", *options]) == 0
    assert (tmp_path / "order").read_text() == "pcpcpc"
    assert exported(tmp_path)[0]["stddev"] is None


@pytest.mark.parametrize("shell", [["--shell"], ["--shell", "sh"], ["--shell=/bin/sh -e"]])
def test_a_shell_is_used_on_request(tmp_path, shell):
    assert main(["time", "-r", "2", *shell, "echo a | cat >> seen"]) == 0
    assert (tmp_path / "seen").read_text() == "a\na\n"


def test_without_runs_it_decides_when_to_stop(tmp_path):
    assert main(["time", "true", "--export-json", "out.json"]) == 0
    assert 10 <= len(exported(tmp_path)[0]["times"]) <= 500


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["no-such-tool"], "was not found"),
        (["sh -c 'echo why; exit 2'", "--output", "pipe"], "exited with code 2: why"),
        (["sleep 100", "--timeout", "1"], "timed out"),
        (["true", "-p", "true", "-p", "exit 5"], "exited with code 5"),
    ],
)
def test_a_broken_command_exits_3_and_the_others_are_kept(tmp_path, capsys, words, reason):
    assert main(["time", "-r", "2", "--export-json", "out.json", "echo fine", *words]) == 3
    assert reason in capsys.readouterr().err
    assert [result["command"] for result in exported(tmp_path)] == ["echo fine"]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([], "name a command"),
        ([" "], "empty"),
        (["touch ran", "--lockstep"], "at least two"),
        (["echo 'open"], "no closing quotation"),
        *(
            ([f"touch ran{rest}"], "pass --shell")
            for rest in (" | cat", " < in", " <in", "; true", " >>out", " 2>&1", " &", "&& true")
        ),
        (["touch ran", "-p", "a", "-p", "b"], "--prepare once"),
        (["touch ran", "--export-json", "absent/out.json"], "cannot write"),
    ],
)
def test_wrong_usage_is_refused_before_anything_runs(tmp_path, capsys, words, reason):
    assert main(["time", *words]) == 2
    assert reason in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("word", "warned"),
    [("a>=1", True), ("$HOME", True), ("~", True), ("'a;b'", False), ("\\;", False)],
)
def test_what_may_be_text_is_passed_on_with_a_warning_unless_quoted(tmp_path, capsys, word, warned):
    assert main(["time", "-r", "1", f"touch {word}"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == shlex.split(word)
    assert ("is passed as text" in capsys.readouterr().err) == warned


def test_imports_and_a_profile_are_shown_without_a_base(tmp_path, capsys):
    (tmp_path / "main.py").write_text(
        "import time\nimport heavy\ndef work(): time.sleep(0.2)\nwork()"
    )
    (tmp_path / "heavy.py").write_text("import time; time.sleep(0.1)")
    options = ["-r", "1", "--imports", "--profile", "--cache", "warm", "-p", "echo >> prepared"]
    assert main(["time", f"{sys.executable} main.py", *options]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"heavy +[\d.]+ m?s +\d+% +main.py:2\n", printed)
    assert re.search(r"heavy +[\d.]+ m?s +1 +main.py:2: import heavy\n", printed)
    assert re.search(r"work +main.py:3 +1 +[\d.]+ m?s\n", printed)
    assert len((tmp_path / "prepared").read_text()) >= 6


@pytest.mark.parametrize("option", ["--imports", "--profile"])
def test_a_command_without_python_keeps_its_timing_and_gets_a_warning(capsys, option):
    assert main(["time", "-r", "1", option, "true"]) == 0
    printed = capsys.readouterr()
    assert "mean ± σ" in printed.out
    assert "started no Python process" in printed.err


def test_a_host_that_keeps_no_bytecode_is_pointed_out_unless_it_is_overruled(monkeypatch, capsys):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    command = f"{sys.executable} -S -c 'import sys; sys.exit(sys.dont_write_bytecode)'"
    assert main(["time", "-r", "1", "--cache", "warm", command]) == 0
    assert "PYTHONDONTWRITEBYTECODE" not in capsys.readouterr().err
    assert main(["time", "-r", "1", f"{sys.executable} -S -c pass"]) == 0
    assert "PYTHONDONTWRITEBYTECODE is set" in capsys.readouterr().err


def test_a_terminal_gets_a_progress_bar_on_standard_error():
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "runners", "time", "-r", "3", "true"]
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=theirs, env={"TERM": "xterm"})
    assert b"Timing" in os.read(ours, 65536)
    assert b"Timing" not in done.stdout
    os.close(ours)
    os.close(theirs)


def test_commands_in_lockstep_are_compared_pair_by_pair(tmp_path, capsys):
    options = ["--lockstep", "-r", "2", "--export-json", "out.json"]
    assert main(["time", *options, "sleep 0.21", "sleep 0.3"]) == 0
    quick, slow = exported(tmp_path)
    assert (len(quick["times"]), quick["min"] >= 0.21, slow["min"] >= 0.3) == (2, True, True)
    printed = capsys.readouterr()
    assert re.search(r"\d\.\d{3} ± \d\.\d{3} times faster", printed.out)
    assert "one command after the other" not in printed.err
    assert "ran in lockstep" in printed.err


@pytest.mark.parametrize(
    ("words", "why", "code"),
    [(["true", "-p", "true"], "--prepare", 0), (["false"], "a command is broken", 3)],
)
def test_where_lockstep_cannot_be_right_it_says_so_and_times_plainly(
    tmp_path, capsys, words, why, code
):
    options = ["--lockstep", "-r", "2", "--export-json", "out.json"]
    assert main(["time", *options, "echo", *words]) == code
    assert re.search(f"one command after the other, since .*{why}", capsys.readouterr().err)
    assert len(exported(tmp_path)[0]["times"]) == 2
