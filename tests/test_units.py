import pytest
from hypothesis import given
from hypothesis import strategies as st

from runners.protocol.results import Metric
from runners.units import format_quantity, parse_quantity, stored_unit


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (1.342, "s", "1.34 s"),
        (0.13, "s", "130 ms"),
        (2452.4, "tok/s", "2,452 tok/s"),
        (3 * 2**29, "B", "1.50 GiB"),
        (1204, "count", "1,204"),
        (0, "s", "0 s"),
        (0.09999, "s", "100 ms"),
    ],
)
def test_quantities_are_readable(value, unit, text):
    assert format_quantity(value, unit) == text


@pytest.mark.parametrize("unit", ["M", "H", "Mb", "Gb", "b"])
def test_an_upload_keeps_a_unit_whose_letter_case_may_mean_something_else(unit):
    metric = Metric(unit=unit, better="lower", samples=[3])
    assert (metric.unit, metric.samples) == (unit, [3])


@given(st.floats(1e-9, 1e12), st.sampled_from(["s", "B", "req/s"]))
def test_what_is_written_reads_back_within_rounding(value, unit):
    number, shown = format_quantity(value, unit).split()
    stored, factor = stored_unit(shown)
    assert stored == unit
    assert float(number.replace(",", "")) * factor == pytest.approx(value, rel=0.006, abs=1e-9)


@given(st.floats(1e-6, 1e12), st.sampled_from(["s", "B"]), st.sampled_from([1, -1]))
def test_a_time_or_a_size_is_parsed_from_its_text(value, unit, sign):
    parsed = parse_quantity(format_quantity(sign * value, unit))
    assert parsed == (pytest.approx(sign * value, rel=0.006), unit)
