"""Which of a verdict's cases its waivers let pass."""

from collections.abc import Iterable

from dashboard.gates.scope import Gate
from dashboard.models import Waiver
from dashboard.series.names import listed
from runners.protocol.fields import digest
from runners.protocol.verdicts import CaseVerdict, Verdict, WaivedCase, WaiverItem, overall

# Both say that nothing is known yet, and asking the gate turns one into the other.
_UNDECIDED = {"pending", "inconclusive"}


def objections(cases: Iterable[CaseVerdict]) -> list[WaivedCase]:
    """The cases that keep a verdict from passing, as a waiver records them."""
    return [
        WaivedCase(
            **case.model_dump(include={"benchmark", "params", "hardware", "metric", "verdict"}),
            largest_loss=max(_losses(case, case.change, case.low, case.high), default=None),
            loss=max(_losses(case, case.change), default=None),
        )
        for case in cases
        if case.objects
    ]


def fingerprint(gate: Gate, cases: Iterable[CaseVerdict]) -> str:
    """Changes whenever a waiver of these cases would let something else pass."""
    seen = sorted(digest(case.model_dump()) for case in objections(cases))
    return digest([gate.head.sha, gate.base and gate.base.sha, seen])


def with_waivers(gate: Gate, verdict: Verdict) -> Verdict:
    waivers = list(gate.head.waivers.standing().filter(base=gate.base).order_by("pk"))
    cases, notes, result = verdict.cases, [], verdict.verdict
    for waiver in waivers if result != "pass" else []:
        covered = _covered(waiver, cases)
        cases = [
            case.model_copy(update={"waived": True}) if index in covered else case
            for index, case in enumerate(cases)
        ]
        # A verdict without cases is inconclusive, and a waiver of it lists none.
        if covered or not (cases or waiver.cases):
            result = overall(cases) if cases else "pass"
            notes.append(f"{waiver} ({waiver.created_at:%Y-%m-%d})")
    if notes and result == "pass":
        notes[0] = f"The verdict was {verdict.verdict}. {notes[0]}"
    elif waivers and result != "pass":
        actors = ", ".join(dict.fromkeys(waiver.actor for waiver in waivers))
        rest = listed(f"{case.benchmark} ({case.verdict})" for case in cases if case.objects)
        text = f"The waiver by {actors} does not cover what keeps this from passing"
        notes.append(f"{text}: {rest}." if rest else f"{text}.")
    changes = {
        "verdict": result,
        "waived": result == "pass" != verdict.verdict,
        "cases": cases,
        "notes": [*notes, *verdict.notes],
        "waivers": [WaiverItem.model_validate(each, from_attributes=True) for each in waivers],
        "fingerprint": fingerprint(gate, cases),
    }
    return verdict.model_copy(update=changes)


def is_waived(case: CaseVerdict, waivers: Iterable[Waiver]) -> bool:
    """`waivers` are the standing ones of the case's two commits."""
    return any(_covered(waiver, [case]) for waiver in waivers)


def _covered(waiver: Waiver, cases: list[CaseVerdict]) -> set[int]:
    """The indices of the objecting cases that are no different from what the admin saw."""
    objecting = {index: case for index, case in enumerate(cases) if case.objects}
    if waiver.cases is None:
        return set(objecting)
    seen: dict[str, list[WaivedCase]] = {}
    for each in map(WaivedCase.model_validate, waiver.cases):
        seen.setdefault(each.key, []).append(each)
    return {
        index
        for index, case in objecting.items()
        if any(_is_as_seen(case, each) for each in seen.get(case.key, []))
    }


def _is_as_seen(case: CaseVerdict, seen: WaivedCase) -> bool:
    if case.verdict == seen.verdict == "regression" and seen.largest_loss is not None:
        least = min(_losses(case, case.change, case.low, case.high), default=None)
        if least is not None and seen.loss is not None and least > seen.loss:
            return False
        return all(loss <= seen.largest_loss for loss in _losses(case, case.change))
    return case.verdict == seen.verdict or {case.verdict, seen.verdict} <= _UNDECIDED


def _losses(case: CaseVerdict, *changes: float | None) -> list[float]:
    return [each if case.better == "lower" else -each for each in changes if each is not None]
