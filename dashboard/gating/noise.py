"""What history says about a series' noise."""

from dashboard.jobs.states import Order
from dashboard.models import Commit, Series
from runners.protocol.jobs import KnownNoise
from runners.protocol.results import OWN_TOOL
from runners.stats.noise import Noise, estimate_noise

_RECENT_POINTS = 50


def recent_noise(series: Series, until: Commit | None = None) -> Noise | None:
    """From the points up to a commit, back to the last change of settings."""
    points = series.points.on_branch().reverse()
    if until and until.position is not None:
        points = points.filter(position__lte=until.position)
    recent = list(points.values_list("value", "settings")[:_RECENT_POINTS])
    return estimate_noise([value for value, settings in recent[::-1] if settings == recent[0][1]])


def noise_to_borrow(order: Order) -> list[KnownNoise]:
    """Only where a point is one launch of a server, and so as noisy as one half of a pair."""
    if order.benchmark.kind == "command":
        return []
    gated = Series.objects.of(order.commit.project).filter(
        case__benchmark=order.benchmark.name,
        case__hardware=order.hardware,
        case__tool=OWN_TOOL,
        metric__in=order.benchmark.gate_on,
    )
    return [
        KnownNoise(params=s.case.params, metric=s.metric, spread=noise.spread, points=noise.points)
        for s in gated
        if (noise := recent_noise(s, order.base))
    ]
