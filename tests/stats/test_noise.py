import math

import pytest
from hypothesis import given, settings

from runners.stats.detection import suspicious
from runners.stats.noise import Noise, detectable_change, estimate_noise
from tests.support.series import all_finite, awkward_numbers, awkward_series, noisy


def test_noise_leaves_out_steps_outliers_and_gaps():
    values = noisy([1] * 100 + [4] * 100 + [2] * 100, 0.02)
    values[10::40] = [50] * 8
    noise = estimate_noise([math.nan, *values])
    assert noise.spread == pytest.approx(0.02, rel=0.15)
    assert noise.points == 300


def test_flipping_between_two_modes_is_noise():
    assert estimate_noise([1, 1, 1, 1.2, 1.2] * 10).spread > 0.05


@pytest.mark.parametrize("values", [[7] * 5, [0] * 5, [1, 1, 4], [1, 1, 9, 1, 1]])
def test_a_series_that_repeats_exactly_has_no_noise(values):
    assert estimate_noise(values) == Noise(0, len(values))


@pytest.mark.parametrize("values", [[], [1, 2], [-1, 0, 1, 0, -2, 2]])
def test_too_few_points_or_a_zero_level_give_no_relative_noise(values):
    assert estimate_noise(values) is None


def test_a_noisier_series_needs_a_larger_change():
    quiet, middling, wild = (detectable_change(Noise(x, 30)) for x in (0, 0.03, 0.1))
    assert 0 < quiet < middling < wild


@pytest.mark.parametrize(("new", "expected"), [(1.1, True), (0.9, True), (1.02, False), (1, False)])
@pytest.mark.parametrize("points", [1, 2, 4, 5, 50])
def test_one_point_past_the_threshold_is_suspicious_at_any_age(points, new, expected):
    assert suspicious(noisy([1] * points, 0.002), new, 0.03) is expected


def test_known_noise_is_rarely_suspicious_and_a_step_out_of_it_is():
    values = noisy([1] * 500, 0.05)
    assert sum(suspicious(values[:seen], values[seen], 0.03) for seen in range(20, 500)) <= 10
    assert suspicious(values, 1.35, 0.03)


def test_a_spike_that_keeps_coming_is_no_longer_suspicious():
    history = noisy(([1] * 9 + [1.3] + [1] * 5) * 3, 0.002)
    assert not suspicious(history, 1.25, 0.03)
    assert suspicious(history, 1.6, 0.03)


def test_a_step_is_suspicious_once_and_so_is_its_revert():
    history = noisy([1] * 20 + [1.5], 0.005)
    assert not suspicious(history, 1.5, 0.03)
    assert suspicious(history, 1.0, 0.03)


def test_leaving_zero_is_suspicious_and_staying_is_not():
    assert suspicious([0], 1, 0.03)
    assert not suspicious([0], 0, 0.03)
    assert not suspicious([], 1, 0.03)


@settings(max_examples=200)
@given(awkward_series, awkward_numbers)
def test_any_series_has_finite_noise_and_a_plain_answer(values, new):
    assert suspicious(values, new, 0.03) in (True, False)
    if noise := estimate_noise(values):
        assert all_finite(noise)
        assert 0 < detectable_change(noise) < math.inf
