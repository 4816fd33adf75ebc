"""Where a start, or a request, spent its time."""

from collections.abc import Mapping, Sequence

from dashboard.pages.widgets import figure
from dashboard.pages.widgets.figure import BETTER, WORSE, Chart, Key, Scale, quantity, text
from dashboard.series.names import metric_name
from runners.verdicts.artifacts.import_tree import ARROW
from runners.verdicts.startup.evidence import counted, signed
from runners.verdicts.startup.import_diff import Dependency, ImportChange

# What a result is called when it is set against no other.
ALONE = "result"
_MOST_BARS = 8


def phases_chart(title: str, sides: Mapping[str, Mapping[str, float]]) -> Chart:
    """Each phase starts where the one before it ended, as in a waterfall."""
    names = list(dict.fromkeys(name for phases in sides.values() for name in phases))
    longest = max(sum(phases.values()) for phases in sides.values())
    scale = Scale.fitting([longest], "s")
    data, keys = [], []
    for index, (side, phases) in enumerate(sides.items()):
        seconds = list(phases.values())
        trace = figure.bars(
            side,
            figure.colour(index),
            y=[names.index(name) for name in phases],
            x=[scale(each) for each in seconds],
            base=[scale(sum(seconds[:at])) for at in range(len(seconds))],
            text=[quantity(each, "s") for each in seconds],
            hovertext=[f"<b>{quantity(s, 's')}</b> {side} {text(n)}" for n, s in phases.items()],
        )
        trace["marker"]["pattern"] = {"shape": "/" if index else "", "size": 5, "solidity": 0.25}
        data.append(trace)
        keys.append(Key(side, figure.colour(index), "striped" if index else "square"))
    layout = {
        "xaxis": scale.axis(range=[0, scale(longest) * 1.25], nticks=5),
        "yaxis": figure.rows_axis(map(metric_name, names)),
    }
    height = 40 + len(names) * (10 + 16 * len(sides))
    return Chart(title, "", data, layout, [] if [*sides] == [ALONE] else keys, "lower", height)


def import_changes_chart(changes: Sequence[ImportChange]) -> Chart:
    shown = changes[:_MOST_BARS]
    about = [
        f"<b>{each.kind}</b>, {counted(each.modules, 'module')}<br>{_chain(each.chain)}"
        for each in shown
    ]
    seconds = [each.seconds for each in shown]
    chart = _ranking([each.module for each in shown], seconds, about, list(map(signed, seconds)))
    chart.data[0]["marker"]["color"] = [WORSE if each > 0 else BETTER for each in seconds]
    chart.title, chart.subtitle = "Imports", "head minus base, from one untimed run of each"
    return chart


def dependencies_chart(dependencies: Sequence[Dependency]) -> Chart:
    shown = dependencies[:_MOST_BARS]
    seconds = [each.seconds for each in shown]
    about = [_chain(each.chain) for each in shown]
    labels = [quantity(each, "s") for each in seconds]
    return _ranking([each.package for each in shown], seconds, about, labels)


def _ranking(names: list[str], seconds: list[float], about: list[str], labels: list[str]) -> Chart:
    rows = list(range(len(names)))
    trace = figure.bars("time", figure.colour(0), y=rows, x=seconds, text=labels, hovertext=about)
    low, high = min(0, *seconds), max(0, *seconds)
    room = 0.3 * (high - low)
    span = [low - room * (low < 0), high + room * (high > 0)]
    layout = {
        "xaxis": {"showticklabels": False, "showgrid": False, "range": span},
        "yaxis": figure.rows_axis(names),
    }
    subtitle = "each with all its modules and what they import; not the project's own code"
    height = 24 + 27 * len(names)
    return Chart("Costliest dependencies", subtitle, [trace], layout, [], "lower", height)


def _chain(chain: Sequence[str]) -> str:
    return f"<br>{ARROW}".join(text(name, 50) for name in chain[-8:])
