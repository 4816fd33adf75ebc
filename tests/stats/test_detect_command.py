import gzip
import json
import subprocess
import sys

import pytest

from runners.cli.main import main

LINES = (
    json.dumps({"id": "step", "values": [1] * 10 + [None] + [2] * 10, "unit": "s"})
    + "\n\n"
    + json.dumps({"id": 7, "values": []})
).encode()


@pytest.fixture
def detect(tmp_path, capsys):
    def run(content, *options):
        path = tmp_path / "series"
        if content is not None:
            path.write_bytes(content)
        return main(["detect", str(path), *options]), *capsys.readouterr()

    return run


@pytest.mark.parametrize("content", [LINES, gzip.compress(LINES, mtime=0)], ids=["plain", "gzip"])
def test_it_prints_the_first_changed_index_of_each_series(detect, content):
    code, out, _ = detect(content)
    assert (code, json.loads(out)) == (0, {"step": [11], "7": []})


def test_details_add_the_levels_and_the_range(detect):
    (change,) = json.loads(detect(LINES, "--details")[1])["step"]
    assert change.items() >= {"before": 1, "after": 2, "earliest": 10, "latest": 11}.items()


def test_it_reads_standard_input():
    command = [sys.executable, "-m", "runners", "detect", "-"]
    out = subprocess.run(command, input=LINES, capture_output=True, check=True).stdout
    assert json.loads(out)["step"] == [11]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        (gzip.compress(LINES, mtime=0)[:-9], "damaged gzip"),
        (LINES + b"\n{", "line 4: not JSON"),
        (b"\xff\xfe\xfa", "line 1: not JSON"),
        (b"[1, 2]", "expected an object"),
        (b'{"values": []}', '"id" must be'),
        (b'{"id": "a"}', '"values" must be a list'),
        (b'{"id": "a", "values": [1, "2"]}', '"values"[1] must be a number'),
        (b'{"id": "a", "values": [true]}', '"values"[0] must be a number'),
        (b'{"id": "a", "values": [1' + b"0" * 400 + b"]}", "too large"),
        (LINES + b'\n{"id": "7", "values": []}', "also on line 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause_and_no_result(detect, content, cause):
    code, out, err = detect(content)
    assert (code, out) == (2, "")
    assert cause in err
