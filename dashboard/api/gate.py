"""The gate."""

from ninja import Query, Router

from dashboard.api.auth import READ, WRITE, ApiRequest
from dashboard.gating.asking import ask
from dashboard.gating.scope import Gate
from dashboard.gating.verdict import verdict_of
from runners.protocol.verdicts import GateQuery, GateRequest, Verdict

router = Router(tags=["gate"])


@router.get("/projects/{project}/gate", response=Verdict, auth=READ)
def get_verdict(request: ApiRequest, project: str, query: Query[GateQuery]) -> Verdict:
    """The verdict from what is stored. Starts nothing."""
    return verdict_of(Gate.of(request.auth.project(project), query))


@router.post("/projects/{project}/gate", response=Verdict, auth=WRITE)
def ask_for_verdict(request: ApiRequest, project: str, wanted: GateRequest) -> Verdict:
    """Queues the comparisons, once, and answers as the GET does."""
    gate = Gate.of(request.auth.project(project), wanted, fetch=True)
    ask(gate, profile=wanted.profile)
    return verdict_of(gate)
