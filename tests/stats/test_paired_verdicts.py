from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.hosts import Host
from benchmarks.verdicts import COMMAND, NOISY, QUIET, SERVING, Rates, sample_until_settled
from runners.stats.comparison import Rule, compare_pairs, compare_unpaired
from runners.stats.noise import Noise
from tests.support.series import all_finite, awkward_series, noisy

RULE = Rule(threshold=0.03, better="lower", max_pairs=40)
rules = st.builds(
    Rule,
    threshold=st.sampled_from([0, 0.03, 0.1, 2]),
    better=st.sampled_from(["lower", "higher"]),
    max_pairs=st.integers(1, 40),
    family=st.integers(0, 500),
    noise=st.none() | st.builds(Noise, st.just(0.0) | st.floats(0, 1e100), st.integers(0, 300)),
)


def simulate(host, loss, rule, trials=100):
    rng = np.random.default_rng(0)
    samples = (host.pairs(rng, rule.max_pairs) for _ in range(trials))
    return Rates([sample_until_settled(pairs, loss, rule) for pairs in samples])


@pytest.mark.parametrize(
    ("factor", "better", "outcome"),
    [
        (1.2, "lower", "regression"),
        (0.8, "lower", "improvement"),
        (1.2, "higher", "improvement"),
        (0.8, "higher", "regression"),
        (1.0, "lower", "pass"),
        (1.015, "lower", "pass"),
        (0.985, "higher", "pass"),
    ],
)
def test_the_outcome_follows_the_size_and_the_metrics_direction(factor, better, outcome):
    base, head = noisy([2] * 12, 0.003, 1), noisy([2 * factor] * 12, 0.003, 2)
    judgement = compare_pairs(base, head, replace(RULE, better=better))
    assert (judgement.outcome, judgement.settled, judgement.pairs) == (outcome, True, 12)
    assert judgement.low < factor - 1 < judgement.high
    assert judgement.change == pytest.approx(judgement.head / judgement.base - 1)


@pytest.mark.parametrize(
    ("base", "head", "outcome", "change", "absolute"),
    [
        (1200, 1200, "pass", 0, False),
        (1200, 1212, "pass", 0.01, False),
        (100, 103, "regression", 0.03, False),
        (0, 0, "pass", 0, True),
        (0, 2, "regression", 2, True),
        (5, 0, "improvement", -1, False),
        (-10, -5, "regression", 0.5, False),
    ],
)
@pytest.mark.parametrize("compare", [compare_pairs, compare_unpaired])
def test_a_noise_free_metric_is_settled_by_three_samples(
    compare, base, head, outcome, change, absolute
):
    judgement = compare([base] * 3, [head] * 3, COMMAND)
    assert (judgement.outcome, judgement.absolute, judgement.settled) == (outcome, absolute, True)
    assert (judgement.base, judgement.head) == (base, head)
    assert (judgement.low, judgement.change, judgement.high) == pytest.approx((change,) * 3)


def test_timer_ticks_that_tie_by_luck_are_not_taken_for_exact():
    assert compare_pairs([10, 11, 10], [11, 12, 11], RULE).outcome == "inconclusive"


@pytest.mark.parametrize("pairs", [6, 20])
def test_a_stall_neither_makes_nor_hides_a_regression(pairs):
    base, head = noisy([1] * pairs, 0.003, 1), noisy([1] * pairs, 0.003, 2)
    assert compare_pairs(base, [9, *head[1:]], RULE).outcome == "pass"
    assert compare_pairs([9, *base[1:]], [x * 1.1 for x in head], RULE).outcome == "regression"


def test_drift_that_both_sides_share_cancels():
    speed = np.linspace(1, 1.5, 20)
    judgement = compare_pairs(noisy(speed, 0.005, 1), noisy(speed * 1.06, 0.005, 2), RULE)
    assert judgement.outcome == "regression"
    assert judgement.change == pytest.approx(0.06, abs=0.01)


def test_a_wild_metric_runs_to_the_cap_and_says_what_it_could_have_seen():
    base, head = noisy([1] * 40, 0.3, 3), noisy([1.02] * 40, 0.3, 4)
    assert not compare_pairs(base[:39], head[:39], RULE).settled
    judgement = compare_pairs(base, head, RULE)
    assert (judgement.outcome, judgement.settled) == ("inconclusive", True)
    assert "40 pairs cannot rule out a loss, since one would have to reach" in judgement.reason


def test_missing_samples_never_pass_and_still_reach_the_cap():
    judgement = compare_pairs([1.0] * 6, [float("nan")] * 6, SERVING)
    assert (judgement.outcome, judgement.pairs, judgement.settled) == ("inconclusive", 0, True)
    assert "too little data" in judgement.reason


def test_error_rates_hold_although_every_pair_is_looked_at():
    rule = replace(RULE, max_pairs=20)
    wild = Host(jitter=0.1, drift=0.1, stall_rate=0.05)
    assert simulate(wild, 0, rule, 600).of("regression") <= 0.02
    assert simulate(NOISY, rule.threshold, rule, 600).of("pass") <= 0.06


def test_more_gated_metrics_raise_the_bar_for_a_regression_but_not_for_a_pass():
    base, head = noisy([1] * 20, 0.02, 1), noisy([1] * 20, 0.02, 2)
    alone, among_many = compare_pairs(base, head, RULE), compare_pairs(base, head, COMMAND)
    assert among_many.low < alone.low
    assert among_many.high == alone.high


@pytest.mark.parametrize(("loss", "outcome"), [(0.2, "regression"), (-0.2, "improvement")])
def test_a_fifth_either_way_is_settled_within_eight_pairs_on_a_quiet_host(loss, outcome):
    rates = simulate(QUIET, loss, COMMAND)
    assert rates.of(outcome) == 1
    assert rates.pairs(95) <= 8


def test_borrowed_noise_saves_pairs():
    borrowing = replace(SERVING, noise=Noise(0.005, 30))
    assert simulate(QUIET, 0.2, borrowing).pairs(50) < simulate(QUIET, 0.2, SERVING).pairs(50)


def test_a_calm_history_does_not_convict_on_a_noisy_day():
    rule = replace(SERVING, noise=Noise(0.001, 100))
    assert compare_pairs([1, 1, 1], [1.0, 1.15, 1.4], rule).outcome == "inconclusive"


@settings(max_examples=300)
@pytest.mark.parametrize("compare", [compare_pairs, compare_unpaired])
@given(base=awkward_series, head=awkward_series, rule=rules)
def test_any_samples_give_a_finite_and_coherent_judgement(compare, base, head, rule):
    judgement = compare(base, head, rule)
    assert all_finite(judgement)
    assert bool(judgement.reason) == (judgement.outcome == "inconclusive")
    assert judgement.settled or min(len(base), len(head)) < rule.max_pairs
    if judgement.low is None:
        assert judgement.outcome == "inconclusive"
    else:
        slack = 1e-9 * (1 + abs(judgement.change))
        assert judgement.low - slack <= judgement.change <= judgement.high + slack
    if judgement.outcome == "regression":
        assert judgement.low > 0 if rule.better == "lower" else judgement.high < 0


@given(seed=st.integers(0, 999), pairs=st.integers(3, 40), unit=st.sampled_from([1e-9, 1e9]))
def test_the_unit_makes_no_difference(seed, pairs, unit):
    base, head = noisy([1] * pairs, 0.02, seed), noisy([1.04] * pairs, 0.02, seed + 1)
    plain = compare_pairs(base, head, RULE)
    scaled = compare_pairs([x * unit for x in base], [x * unit for x in head], RULE)
    assert scaled.outcome == plain.outcome
    assert (scaled.low, scaled.high) == pytest.approx((plain.low, plain.high), abs=1e-9)


def test_a_throughput_that_falls_to_zero_loses_all_and_no_more():
    judged = compare_pairs([13.1, 13.3, 14.2] * 2, [0] * 6, replace(SERVING, better="higher"))
    assert (judged.outcome, judged.head, judged.change, judged.low) == ("regression", 0, -1, -1)
