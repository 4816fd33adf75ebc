"""The sentences under a verdict's table."""

import pytest

from runners.cli.verdict_report import report
from runners.protocol.results import CaseResult
from runners.protocol.verdicts import Verdict, overall
from runners.suite.loading import parse_suite
from runners.verdicts.judging import Judge
from tests.support.repos import SUITE

FAILED = CaseResult(benchmark="app", status="failed", message="no such file")


def timed(**samples):
    metrics = {name: {"unit": "s", "better": "lower", "samples": s} for name, s in samples.items()}
    return CaseResult(benchmark="app", metrics=metrics)


@pytest.fixture
def printed(capsys):
    def lines(base, head):
        (benchmark,) = parse_suite(SUITE + 'gate_on = ["wall_time", "cpu_time"]\n').benchmark
        cases = Judge(benchmark, "cpu").verdicts([base], [head])
        verdict = Verdict(verdict=overall(cases), base="a" * 40, head="b" * 40, cases=cases)
        report(verdict, as_json=False, allow_inconclusive=False)
        return [line.strip() for line in capsys.readouterr().out.splitlines()]

    return lines


def test_a_sentence_names_its_metric_and_claims_no_more_than_its_interval(printed):
    base = timed(wall_time=[1] * 4, cpu_time=[1] * 4)
    *_, one, other = printed(
        base, timed(wall_time=[1, 1.001, 0.999, 1], cpu_time=[0.7, 0.8, 0.75, 0.72])
    )
    sentences = dict(line.split(": ", 1) for line in (one, other))
    assert sentences["wall_time"].startswith("No measurable change")
    assert sentences["cpu_time"].startswith("No loss that matters, and perhaps a gain")


def test_a_broken_head_says_whether_base_works(printed):
    assert printed(timed(wall_time=[1]), FAILED)[-1] == "Head is broken: no such file"
    assert printed(FAILED, FAILED)[-1] == "Head is broken, and so is base: no such file"
