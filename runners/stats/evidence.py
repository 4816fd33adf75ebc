"""What the samples say about a change, before any threshold is applied."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bounds:
    low: float
    high: float


@dataclass(frozen=True)
class Evidence:
    """Positions and distances on a `Scale`."""

    base: float
    shift: float
    """From base to head."""
    strict: Bounds
    """Wide enough to claim a change, although every gated metric gets its chance to."""
    loose: Bounds
    """Wide enough to rule one out. A gate passes only if all its metrics do, so more metrics
    make a false pass no likelier, and these need no correction for their number."""
    error: float = 0.0
    """The standard error of the shift."""

    @classmethod
    def exact(cls, base: float, shift: float) -> "Evidence":
        return cls(base, shift, Bounds(shift, shift), Bounds(shift, shift))
