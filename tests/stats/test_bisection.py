import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.bisection import bisect, grade
from benchmarks.verdicts import QUIET
from runners.stats.bisection import Measured, Probe, Step, narrow
from tests.support.series import all_finite


def search(commits, total, measure, absolute=False):
    probes = {}
    while isinstance(answer := narrow(commits, total, 0.03, probes, absolute), Probe):
        assert 0 < answer.position < commits - 1
        assert answer.position not in probes
        probes[answer.position] = measure(answer.position)
    return answer, len(probes)


def measured(planted, position, margin=0.01):
    change = math.prod(1 + size for at, size in planted.items() if at <= position) - 1
    return Measured(change, change - margin, change + margin)


def search_planted(commits, planted, instead=None):
    def measure(position):
        return (instead or {}).get(position, measured(planted, position))

    return search(commits, measured(planted, commits), measure)


@given(st.data(), st.integers(2, 1100), st.sampled_from([0.04, 0.2, 3, -0.5]))
def test_one_change_takes_a_logarithmic_number_of_probes(data, commits, size):
    culprit = data.draw(st.integers(1, commits - 1))
    steps, probes = search_planted(commits, {culprit: size})
    assert steps == [Step(culprit, culprit, pytest.approx(size))]
    assert probes <= math.ceil(math.log2(commits - 1))


@given(
    st.lists(st.integers(1, 16), min_size=2, max_size=2, unique=True),
    st.sampled_from([(0.1, 0.1), (0.3, 0.06), (0.3, -0.1), (3, 0.3)]),
)
def test_two_changes_are_both_named_with_their_own_sizes(culprits, sizes):
    planted = dict(zip(culprits, sizes, strict=True))
    steps, probes = search_planted(17, planted)
    assert steps == [Step(at, at, pytest.approx(planted[at])) for at in sorted(planted)]
    assert probes <= 7


@given(
    st.integers(1, 16),
    st.sets(st.integers(1, 15), max_size=5),
    st.sampled_from([None, Measured(0.1, None, None), Measured(0.02, -0.3, 0.4)]),
)
def test_broken_and_vague_commits_widen_the_range_only_next_to_the_culprit(culprit, bad, answer):
    (step,), _ = search_planted(17, {culprit: 0.2}, dict.fromkeys(bad, answer))
    assert step.first == max(at for at in range(culprit) if at not in bad) + 1
    assert step.last == min(at for at in range(culprit, 17) if at not in bad)


def test_a_long_broken_stretch_is_not_probed_to_the_last_commit():
    (step,), probes = search_planted(1000, {500: 0.2}, dict.fromkeys(range(100, 900)))
    assert step.first <= 100
    assert step.last >= 900
    assert probes <= 30


def test_a_vague_probe_halfway_up_does_not_put_two_changes_on_one_commit():
    planted = {7: 0.1, 10: 0.1}
    vague = {at: Measured(0.09, -0.01, 0.19) for at in (7, 8, 9)}
    assert search_planted(17, planted, vague)[0] == [Step(7, 10, pytest.approx(0.21))]


def test_changes_from_a_zero_baseline_add_up():
    def measure(position):
        change = 2 * (position >= 3) + 5 * (position >= 12)
        return Measured(change, change, change)

    assert search(17, measure(16), measure, absolute=True)[0] == [Step(3, 3, 2), Step(12, 12, 5)]


@pytest.mark.parametrize("seed", range(10))
def test_judgements_that_stopped_early_still_tell_two_changes_apart(seed):
    steps, _ = bisect(QUIET, {5: 0.3, 11: 0.1}, np.random.default_rng(seed))
    assert grade(steps, [5, 11]) == "exact"


any_measure = st.builds(
    lambda bounds, error, pairs: Measured(bounds[1], bounds[0], bounds[2], error, pairs),
    st.lists(st.floats(-2, 5) | st.sampled_from([-1, 0, 1e100]), min_size=3, max_size=3).map(
        sorted
    ),
    st.none() | st.floats(0, 1),
    st.integers(0, 40),
)


@settings(max_examples=150)
@given(st.data(), st.integers(0, 25), any_measure, st.booleans())
def test_any_answers_end_in_ordered_steps_inside_the_range(data, commits, total, absolute):
    steps, _ = search(commits, total, lambda _: data.draw(st.none() | any_measure), absolute)
    assert bool(steps) == (commits > 1)
    previous = 0
    for step in steps:
        assert all_finite(step)
        assert previous < step.first <= step.last < commits
        previous = step.last
