"""What cases and metrics are called on a page, and the order in which they come."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from dashboard.models import Case, Series
from dashboard.series.ingest.catalogue import UNNAMED_TOOL
from runners.protocol.metrics import MAIN_METRICS
from runners.protocol.results import OWN_TOOL

_ACRONYMS = {"ttft", "tpot", "itl", "e2el", "cpu", "gpu", "api", "kv", "cuda"}
# Parameters that are shown by their value alone, without their name.
_BARE = ("model", "modality", "cache")
_MOST_NAMED = 3


def metric_name(metric: str) -> str:
    """`median_ttft` is "Median TTFT"."""
    text = " ".join(word.upper() if word in _ACRONYMS else word for word in metric.split("_"))
    return text[:1].upper() + text[1:]


def metric_order(metric: str) -> tuple[int, str]:
    return (MAIN_METRICS.index(metric) if metric in MAIN_METRICS else len(MAIN_METRICS), metric)


def param(case: Case, name: str) -> str:
    value = case.params.get(name)
    return "" if value is None else str(value)


def choices(case: Case, without: Collection[str] = ()) -> str:
    """The parameters in a few words: `video · concurrency 10`."""
    bare = [param(case, name) for name in _BARE if name not in without]
    named = [
        f"{name.replace('_', ' ')} {'∞' if value == 'inf' else value}"
        for name, value in sorted(case.params.items())
        if name not in _BARE and name not in without
    ]
    return joined(*bare, *named)


def case_name(case: Case, without: Collection[str] = ()) -> str:
    return joined(case.benchmark, choices(case, without))


def series_name(series: Series) -> str:
    """Everything that tells one series of a project from the others, its metric first."""
    case = series.case
    return joined(metric_name(series.metric), case_name(case), case.hardware, tool_name(case))


def tool_name(case: Case) -> str:
    return "" if case.tool in (OWN_TOOL, UNNAMED_TOOL) else case.tool


def short_model(model: str) -> str:
    """A model's name without its publisher or folder."""
    return model.rstrip("/").rpartition("/")[2] or model


class ModelNames:
    """Calls a model by its short name, unless another of the given models has the same one."""

    def __init__(self, models: Iterable[str] = ()) -> None:
        self._counts = Counter(map(short_model, set(models)))

    @classmethod
    def among(cls, cases: Iterable[Case]) -> "ModelNames":
        return cls(param(case, "model") for case in cases)

    def __call__(self, model: str) -> str:
        short = short_model(model)
        return model if self._counts[short] > 1 else short

    def of(self, case: Case) -> str:
        return self(param(case, "model"))


def joined(*parts: str) -> str:
    return " · ".join(filter(None, parts))


def listed(names: Iterable[str]) -> str:
    """The first few, and how many more there are."""
    unique = list(dict.fromkeys(filter(None, names)))
    more = f" and {len(unique) - _MOST_NAMED} more" if len(unique) > _MOST_NAMED else ""
    return ", ".join(unique[:_MOST_NAMED]) + more


def natural(text: str) -> list[tuple[int, float, str]]:
    """A sort key that puts 2 before 10, and both before "inf"."""
    pieces = re.findall(r"[0-9]+|[^0-9]+", text.casefold())
    return [(0, float(piece), "") if "0" <= piece[0] <= "9" else (1, 0, piece) for piece in pieces]


def outcomes(count: int, outcome: str) -> str:
    """`2 regressions`, `1 pass`, `3 inconclusive`"""
    ending = {"regression": "s", "improvement": "s", "pass": "es"}.get(outcome, "")
    return f"{count} {outcome}{ending * (count != 1)}"
