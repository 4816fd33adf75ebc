"""The gate."""

from contextlib import nullcontext

from ninja import Query, Router
from pydantic import Field, model_validator

from dashboard.api.auth import ADMIN, READ, WRITE, ApiRequest
from dashboard.gates.requests import ask
from dashboard.gates.scope import Gate
from dashboard.gates.verdict import verdict_of
from dashboard.gates.waivers import NOTHING_TO_WAIVE, waive, withdraw
from dashboard.repository.waiting import without_retry
from runners.protocol.fields import Label
from runners.protocol.verdicts import GateQuery, GateRequest, Verdict

router = Router(tags=["gate"])

# That version's `gate` command sends exactly these fields. Later ones send more.
_SENT_BY_0_1_0 = {"head", "base", "benchmark", "hardware", "profile"}


class WaiverRequest(GateQuery):
    reason: str = Field(max_length=2000, examples=["The new backend needs this import."])
    seen: Label | None = Field(
        None, description="A verdict's `fingerprint`. If the verdict has changed, it is refused."
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_a_verdicts_names(cls, body: object) -> object:
        """Ignoring one of these, as other unknown fields are, would waive more than was meant."""
        for name, meant in {"benchmarks": "benchmark", "fingerprint": "seen"}.items():
            if isinstance(body, dict) and name in body:
                raise ValueError(f"a waiver takes `{meant}`, not `{name}`")
        return body


@router.get("/projects/{project}/gate", response=Verdict, auth=READ)
def get_verdict(request: ApiRequest, project: str, query: Query[GateQuery]) -> Verdict:
    """The verdict from what is stored. Starts nothing."""
    return verdict_of(Gate.of(request.auth.project(project), query))


@router.post("/projects/{project}/gate", response=Verdict, auth=WRITE)
def ask_for_verdict(request: ApiRequest, project: str, wanted: GateRequest) -> Verdict:
    """Queues the comparisons, once, and answers as the GET does."""
    with without_retry() if wanted.model_fields_set == _SENT_BY_0_1_0 else nullcontext():
        gate = Gate.of(request.auth.project(project), wanted, fetch=True)
    ask(gate, profile=wanted.profile, more_pairs=wanted.more_pairs)
    return verdict_of(gate)


@router.post("/projects/{project}/gate/waivers", response=Verdict, auth=ADMIN)
def waive_verdict(request: ApiRequest, project: str, wanted: WaiverRequest) -> Verdict:
    """Lets the cases that object now pass, for this head against this base."""
    gate = Gate.of(request.auth.project(project), wanted)
    waiver = waive(gate, f"token {request.auth.token}", wanted.reason, seen=wanted.seen)
    verdict = verdict_of(gate)
    if not waiver.pk:
        verdict.notes.append(NOTHING_TO_WAIVE)
    return verdict


@router.delete("/projects/{project}/gate/waivers/{int:waiver}", response=Verdict, auth=ADMIN)
def withdraw_waiver(request: ApiRequest, project: str, waiver: int) -> Verdict:
    """Takes an `id` from a verdict's `waivers`, and answers with the verdict that is left."""
    found = request.auth.project(project)
    withdrawn = withdraw(found, waiver, f"token {request.auth.token}")
    return verdict_of(Gate(found, withdrawn.head, withdrawn.base))
