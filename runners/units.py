"""Converts units to the stored ones, and writes quantities for people."""

import math
import re

# The unit of an accuracy, from 0 to 1. People see it in percent.
FRACTION = "fraction"

_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "μs": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "sec": 1.0,
    "m": 60.0,
    "min": 60.0,
    "h": 3600.0,
    "nanosecond": 1e-9,
    "microsecond": 1e-6,
    "millisecond": 1e-3,
    "second": 1.0,
    "minute": 60.0,
    "hour": 3600.0,
}
_BYTES = {
    "b": 1.0,
    "byte": 1.0,
    "kb": 1e3,
    "mb": 1e6,
    "gb": 1e9,
    "tb": 1e12,
    "kib": 2.0**10,
    "mib": 2.0**20,
    "gib": 2.0**30,
    "tib": 2.0**40,
}
# In these, the letter case may mean something else: millions, siemens, henries and bits.
_UNCERTAIN = ("M", "S", "H", "b", "Kb", "Mb", "Gb", "Tb", "Kib", "Mib", "Gib", "Tib")
_SCALES = {
    "s": [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)],
    "B": [("GiB", 2.0**30), ("MiB", 2.0**20), ("KiB", 2.0**10), ("B", 1.0)],
}


def stored_unit(unit: str) -> tuple[str, float]:
    """The unit in which to store a quantity, and the factor that converts to it."""
    if unit.strip() in _UNCERTAIN:
        return unit.strip(), 1.0
    word = unit.strip().lower()
    if len(word) > 3:
        word = word.removesuffix("s")
    if word in _SECONDS:
        return "s", _SECONDS[word]
    if word in _BYTES:
        return "B", _BYTES[word]
    return unit.strip(), 1.0


def readable_unit(value: float, unit: str) -> tuple[str, float]:
    """The unit in which a stored value reads best, and how many stored units make one of it."""
    if unit == FRACTION:
        return "%", 0.01
    for name, size in _SCALES.get(unit, []):
        if abs(value) >= size:
            return name, size
    return unit, 1.0


def format_quantity(value: float, unit: str) -> str:
    """At least three significant digits: 1.34 s, 130 ms, 2,452 tok/s."""
    name, size = readable_unit(value, unit)
    scaled = value / size
    if scaled == 0 or (name in ("count", "B") and scaled == round(scaled)):
        decimals = 0
    else:
        rounded = float(f"{abs(scaled):.3g}")  # 99.99 is written like 100.
        decimals = min(9, max(0, 2 - math.floor(math.log10(rounded))))
    number = f"{scaled:,.{decimals}f}"
    return number if name in ("", "count") else f"{number} {name}"


def format_change(change: float) -> str:
    """A relative change, where 0.031 is +3.1%."""
    return f"{change:+z.1%}" if abs(change) < 1 else f"{change:+,.0%}"


def parse_quantity(text: str) -> tuple[float, str] | None:
    """The stored value and unit of a time, a size or a count that `format_quantity` wrote."""
    if not (found := re.fullmatch(r"([+-]?\d[\d,]*(?:\.\d+)?)(?: (\S+))?", text, re.ASCII)):
        return None
    unit, factor = stored_unit(found[2] or "")
    if unit and unit not in _SCALES:
        return None
    return float(f"{float(found[1].replace(',', '')) * factor:.12g}"), unit
