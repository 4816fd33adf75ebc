from dataclasses import replace

import pytest

from runners.stats.comparison import Rule, compare_unpaired
from runners.stats.noise import estimate_noise
from tests.support.series import noisy

RULE = Rule(threshold=0.03, better="lower", max_pairs=40, family=3)
TIGHT = [1.0, 1.01, 0.99, 1.005, 0.995]


def with_history(values):
    return replace(RULE, noise=estimate_noise(values))


@pytest.mark.parametrize("samples", [2, 3, 5])
@pytest.mark.parametrize("points", [0, 3, 4, 7, 8, 30])
@pytest.mark.parametrize(
    ("factor", "outcome"),
    [(1, "pass"), (1.2, "regression"), (4, "regression"), (0.8, "improvement")],
)
def test_tight_samples_are_judged_at_any_age_of_a_steady_series(samples, points, factor, outcome):
    base = TIGHT[:samples]
    rule = with_history(noisy([1] * points, 0.003))
    assert compare_unpaired(base, [x * factor for x in base], rule).outcome == outcome


def test_without_history_a_small_change_could_be_the_host():
    assert compare_unpaired(TIGHT, [x * 1.05 for x in TIGHT], RULE).outcome == "inconclusive"


def test_a_steady_history_makes_that_change_a_regression():
    rule = with_history(noisy([1] * 20, 0.003))
    assert compare_unpaired(TIGHT, [x * 1.05 for x in TIGHT], rule).outcome == "regression"


@pytest.mark.parametrize("head", [[1.0], [4.0], []])
def test_single_samples_without_history_decide_nothing(head):
    judgement = compare_unpaired([1.0], head, RULE)
    assert (judgement.outcome, judgement.low) == ("inconclusive", None)
    assert "too little data" in judgement.reason


@pytest.mark.parametrize("samples", [TIGHT, [1.0] * 5])
@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_series_usual_scatter_is_no_regression(samples, seed):
    rule = with_history(noisy([1] * 20, 0.08, seed))
    assert compare_unpaired(samples, [x * 1.15 for x in samples], rule).outcome == "inconclusive"


@pytest.mark.parametrize("history", [[1.0] * 3, noisy([1] * 4, 0.003), noisy([1] * 30, 0.005)])
def test_a_steady_series_needs_only_one_sample_a_commit(history):
    assert compare_unpaired([1.0], [1.002], with_history(history)).outcome == "pass"
    assert compare_unpaired([1.0], [1.2], with_history(history)).outcome == "regression"


def test_scattered_samples_outweigh_a_steady_history():
    rule = with_history(noisy([1] * 30, 0.002))
    assert compare_unpaired(TIGHT, [0.7, 1.1, 1.6], rule).outcome == "inconclusive"
