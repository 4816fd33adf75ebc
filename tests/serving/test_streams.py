import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runners.serving.client import Run, arrival_times
from runners.serving.stream import ReplyReader
from runners.serving.summary import distribution, summarise, time_in_flight
from tests.support.serving import FIXTURES

ROLE = {"choices": [{"delta": {"role": "assistant", "content": ""}}]}


def recording(name):
    return (FIXTURES / "serving" / name).read_bytes().partition(b"\r\n\r\n")[2]


def text(content, finish=None):
    return {"choices": [{"delta": {"content": content}, "finish_reason": finish}]}


def usage(tokens):
    return {"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": tokens}}


def reply_to(*timed_events, start=0.0):
    reader = ReplyReader(start)
    for at, event in timed_events:
        reader.feed(f"data: {json.dumps(event)}\n\n".encode(), at)
    return reader.finish(timed_events[-1][0])


@given(st.lists(st.integers(0, 2500)), st.sampled_from([b"\n", b"\r\n"]))
def test_a_recorded_reply_reads_the_same_wherever_it_is_cut(cuts, newline):
    data, reader = recording("chat-video.http").replace(b"\n", newline), ReplyReader(0)
    edges = [0, *sorted(cuts), len(data)]
    for first, last in itertools.pairwise(edges):
        reader.feed(data[first:last], 1.0)
    reply = reader.finish(2.0)
    assert (reply.error, reply.prompt_tokens, reply.output_tokens) == ("", 1598, 8)
    assert len(reply.arrivals) == 8


def test_cached_tokens_are_read_from_the_usage():
    reader = ReplyReader(0)
    reader.feed(recording("chat-image-repeat.http"), 1.0)
    assert reader.finish(1.0).cached_tokens == 128


def test_an_error_inside_a_200_stream_fails_the_request():
    reader = ReplyReader(0)
    reader.feed(recording("error-engine-died-midstream.http"), 1.0)
    assert "EngineCore encountered an issue" in reader.finish(1.0).error


def test_latencies_follow_their_definitions():
    reply = reply_to(
        (0.1, ROLE), (1, text("a")), (2, text("bcd")), (3, text("e", "length")), (9, usage(5))
    )
    assert (reply.ttft, reply.e2el, reply.tpot) == (1, 3, 0.5)


def test_a_closing_chunk_without_text_is_no_token():
    assert (
        reply_to((1, text("a")), (2, text("b")), (7, text("", "length")), (7, usage(2))).e2el == 2
    )


def test_special_tokens_without_text_are_tokens():
    reply = reply_to((1, text("a")), (2, text("")), (3, text("", "length")), (3, usage(3)))
    assert (reply.e2el, reply.tpot) == (3, 1)


def test_a_stream_that_just_stops_is_a_failure():
    assert "cut off" in reply_to((1, text("a"))).error


_KEYS = st.sampled_from(["choices", "delta", "content", "usage", "completion_tokens", "error"])
_JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
)


@given(st.lists(_JSON.map(lambda value: json.dumps(value).encode()) | st.binary(), max_size=4))
def test_any_stream_gives_tokens_or_an_error(events):
    reader = ReplyReader(0)
    for event in events:
        reader.feed(b"data: " + event + b"\n\n", 1.0)
    reply = reader.finish(1.0)
    assert reply.error or reply.ttft == 1.0


def test_a_summary_counts_only_successes_over_the_whole_duration():
    fast = reply_to((1, text("a")), (2, text("b", "length")), (2, usage(2)))
    slow = reply_to((7, text("a")), (8, text("b", "length")), (8, usage(2)), start=4)
    run = Run([fast, slow, reply_to((1, text("a")))], start=0, duration=10, busy=0, lag=0)
    summary = summarise(run, {"ttft": 2.0})
    assert (summary.completed, summary.failed, summary.good) == (2, 1, 1)
    assert summary.per_second(summary.output_tokens) == 0.4
    assert summary.total_tokens == 24
    assert time_in_flight(run) == 0.6
    ttft = distribution(summary.latencies["ttft"])
    assert (ttft.percentiles[50], sum(ttft.counts)) == (2, 2)


@pytest.mark.parametrize("burstiness", [0.25, 1, 16])
def test_arrivals_have_the_rate_and_the_burstiness(burstiness):
    gaps = np.diff(arrival_times(20_000, 50, burstiness, seed=1))
    assert gaps.mean() == pytest.approx(1 / 50, rel=0.01)
    assert gaps.std() / gaps.mean() == pytest.approx(burstiness**-0.5, rel=0.05)
