"""The horizontal axis of a trend, and the marks along it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from dashboard.accounts.host_names import shown_host
from dashboard.pages.widgets.figure import BETTER, MUTED, WARNING, WORSE, Key, Layout, Trace, text
from dashboard.pages.widgets.trends.history import Failure, History, Landmark
from dashboard.series.lines import host_replacements, scale_changes
from dashboard.series.points import Dot

_TICKS = 4
_MOST_TAGS = 6
_RAW = "<b>Raw times from here</b><br>They have no ratio to a reference commit."
_ADJUSTED = "<b>The adjusted line from here</b>"
# Marks have an axis of their own, from 0 to 1, so that they never stretch the values' axis.
MARK_AXIS = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}


@dataclass(frozen=True)
class Timeline:
    commits: Mapping[float, Landmark]
    by_date: bool
    # By position. Such a commit is called by its tag.
    tags: Mapping[float, str] = field(default_factory=dict)

    def x(self, position: float) -> float | str:
        if self.by_date:
            return f"{self.commits[position].committed_at:%Y-%m-%d %H:%M:%S}"
        return position

    def directory(self, positions: Iterable[float]) -> dict[float, tuple[str, str]]:
        """Each commit's SHA and hover text, once for all lines. Points name it by position."""
        found = {}
        for commit in map(self.commits.__getitem__, positions):
            who = f"{text(commit.author, 30)}, {commit.committed_at:%-d %b %Y}"
            about = f"{self._name(commit.position, 40)} {text(commit.subject, 48)}<br>{who}"
            found[commit.position] = (commit.sha, about)
        return found

    def axis(self, positions: Sequence[float]) -> Layout:
        """Takes the positions that are drawn, in order."""
        shared = {"showgrid": False, "zeroline": False, "showline": True, "tickangle": 0}
        if self.by_date or not positions:
            return {"type": "date", "nticks": _TICKS, "visible": bool(positions), **shared}
        span = positions[-1] - positions[0]
        ticks = [positions[-1]]
        for position in reversed(positions):
            if ticks[-1] - position > span / _TICKS:
                ticks.append(position)
        margin = max(span * 0.04, 0.3)
        return {
            "type": "linear",
            "tickvals": ticks,
            "ticktext": [self._name(position, 14) for position in ticks],
            "range": [positions[0] - margin, positions[-1] + margin],
            **shared,
        }

    def _name(self, position: float, most: int) -> str:
        return text(self.tags.get(position) or self.commits[position].sha[:7], most)

    def marks(self, key: Key, notes: Mapping[float, str], y: float | Sequence[float]) -> Trace:
        """At the given values, or at one height between 0 and 1."""
        pinned = isinstance(y, float)
        return {
            "type": "scatter",
            "mode": "markers",
            "name": key.name,
            "x": [self.x(position) for position in notes],
            "y": [y] * len(notes) if pinned else y,
            "yaxis": "y2" if pinned else "y",
            "customdata": list(notes),
            "text": list(notes.values()),
            "hovertemplate": "%{text}<br>%{hovertext}<extra></extra>",
            "cliponaxis": False,
            "marker": {
                "color": key.colour,
                "symbol": key.symbol,
                "size": 9 if pinned else 15,
                "line": {"width": 0 if pinned else 2},
            },
        }

    def tag_labels(self, tags: Mapping[float, str], span: float) -> list[Layout]:
        """Those that fit. The rest are still in their marks' hover text."""
        labelled: list[float] = []
        for position in sorted(tags, reverse=True):
            if not labelled or labelled[-1] - position > span / _MOST_TAGS:
                labelled.append(position)
        above = {"y": 1, "yref": "paper", "yanchor": "bottom", "yshift": 4, "showarrow": False}
        return [
            {"x": self.x(at), "text": text(tags[at], 14), "font": {"size": 11}, **above}
            for at in labelled
        ]


SHIFTS = {
    "regression": Key("regression", WORSE, "circle-open"),
    "improvement": Key("improvement", BETTER, "square-open"),
}
BROKEN = Key("broken", WORSE, "x")
INVALID = Key("invalid", WARNING, "bowtie")
RELEASE = Key("tag", MUTED, "triangle-down")
OFF_BRANCH = Key("tagged on a release branch", MUTED, "star")
PAIRED = Key("measured in pairs", MUTED, "diamond-open")
NEW_HOST = Key("host replaced", WARNING, "triangle-up")
ENVIRONMENT = Key("environment or settings changed", WARNING, "diamond")


def failure_notes(failures: Iterable[Failure], status: str) -> dict[float, str]:
    note = "<b>Broken</b>" if status == "failed" else "<b>Invalid run</b>"
    return {failure.position: note for failure in failures if failure.status == status}


def host_changes(dots: Sequence[Dot]) -> dict[float, str]:
    """Where one host replaced another, so that the points on either side may not be compared."""
    return {
        new.position: f"<b>Host replaced</b><br>{text(shown_host(old.host) or 'unnamed', 40)} → "
        + text(shown_host(new.host) or "unnamed", 40)
        for old, new in host_replacements(dots)
    }


def condition_changes(dots: Sequence[Dot], history: History) -> dict[float, str]:
    """Where the settings changed, or a host's own environment did, or the values' scale."""
    notes = {dot.position: _RAW if off else _ADJUSTED for dot, off in scale_changes(dots).items()}
    notes |= {
        new.position: "<b>Settings changed</b>"
        for old, new in pairwise(dots)
        if old.settings != new.settings
    }
    last: dict[str, int] = {}
    for dot in dots:
        if dot.environment_id is None:
            continue
        if (before := last.get(dot.host, dot.environment_id)) != dot.environment_id:
            old, new = history.environments[before], history.environments[dot.environment_id]
            facts = [
                text(f"{name}: {old.get(name, 'unset')} → {new.get(name, 'unset')}", 60)
                for name in sorted({*old, *new})
                if old.get(name) != new.get(name)
            ]
            notes[dot.position] = "<br>".join(["<b>Environment changed</b>", *facts[:4]])
        last[dot.host] = dot.environment_id
    return notes
