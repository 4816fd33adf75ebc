"""Reads result files from memory."""

import io
import json
from pathlib import Path

from runners.formats import batch
from runners.formats.labelling import Labels

FIXTURES = Path(__file__).parent.parent / "fixtures" / "formats"


def fixture(name):
    return (FIXTURES / name).read_bytes().decode()


def prepared(*contents, **labels):
    def as_bytes(content):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        return text.encode() if isinstance(text, str) else text

    sources = [batch.Source.of("file", io.BytesIO(as_bytes(each))) for each in contents]
    return batch.prepare(sources, Labels(**labels), restoring=False)


def read(*contents, **labels):
    files = prepared(*contents, **labels)
    assert [file.report.error for file in files] == [""] * len(files)
    return [run.result for file in files for run in file.runs]


def refusal(content, **labels):
    [file] = prepared(content, **labels)
    assert (file.report.outcome, file.runs) == ("refused", [])
    return file.report.error


def values(result):
    return {name: float(f"{metric.median:.9g}") for name, metric in result.metrics.items()}
