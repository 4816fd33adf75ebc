"""All that is stored about two commits, and the evidence behind each case."""

from collections.abc import Iterator

from ninja import Query, Router
from pydantic import BaseModel, Field

from dashboard.api.auth import READ, ApiRequest
from dashboard.errors import NotFoundError
from dashboard.forges.markdown import verdict_markdown
from dashboard.gating.scope import Gate
from dashboard.reading.comparison import comparison_of, results_behind
from dashboard.reading.differences import differences
from runners.kinds.startup.evidence import Evidence
from runners.measure.imports.diff import ImportChange, VersionChange
from runners.measure.phases import PhaseChange
from runners.measure.profiles.diff import FunctionChange
from runners.measure.profiles.flame import StackNode, stack_tree
from runners.measure.profiles.speedscope import Speedscope
from runners.protocol.fields import Name
from runners.protocol.metrics import default_threshold
from runners.protocol.verdicts import CaseVerdict, GateQuery, Overall

router = Router(tags=["gate"], auth=READ)


class ComparedItem(BaseModel):
    key: str = Field(description="Names the case in the route for its evidence.")
    verdicts: list[CaseVerdict] = Field(description="One per metric, the worst gated one first.")


class ComparisonReport(BaseModel):
    verdict: Overall = Field(description="Over every case, gated or not.")
    gate: Overall = Field(description="What the gate says, which decides a merge.")
    base: str | None
    head: str
    notes: list[str]
    cases: list[ComparedItem]
    markdown: str


class EvidenceQuery(GateQuery):
    case: Name = Field(description="A `key` from the comparison.")


class DifferenceItem(BaseModel):
    name: str
    base: str
    head: str


class FlameFrame(BaseModel):
    parent: int | None = Field(description="Its caller's index in the list.")
    name: str
    file: str
    own: bool = Field(description="Whether it is the project's code.")
    base: float = Field(description="Seconds, with those of its callees.")
    head: float


class EvidenceReport(BaseModel):
    base_result: int | None = Field(description="Its samples and artifacts are under /results.")
    head_result: int | None
    environment: list[DifferenceItem] | None = Field(None, description="Null if none is on record.")
    imports: list[ImportChange] = []
    versions: list[VersionChange] = []
    functions: list[FunctionChange] = []
    phases: list[PhaseChange] = []
    caveat: str = ""
    flame: list[FlameFrame] = []


@router.get("/projects/{project}/comparison", response=ComparisonReport)
def get_comparison(request: ApiRequest, project: str, query: Query[GateQuery]) -> ComparisonReport:
    """Every case of any two commits, the worst first. POST /gate measures what is missing."""
    found = comparison_of(Gate.of(request.auth.project(project), query))
    return ComparisonReport(
        **found.verdict.model_dump(include={"verdict", "base", "head", "notes"}),
        gate=found.gate.verdict,
        cases=[ComparedItem(key=each.key, verdicts=each.verdicts) for each in found.cases],
        markdown=verdict_markdown(found.verdict),
    )


@router.get("/projects/{project}/comparison/evidence", response=EvidenceReport)
def get_evidence(request: ApiRequest, project: str, query: Query[EvidenceQuery]) -> EvidenceReport:
    """What differs in one case's imports, functions, startup phases and environment."""
    gate = Gate.of(request.auth.project(project), query)
    compared = next((each for each in comparison_of(gate).cases if each.key == query.case), None)
    if compared is None:
        raise NotFoundError(f"The comparison has no case {query.case!r}.")
    base, head = results_behind(gate, compared)
    ids = {"base_result": base and base.pk, "head_result": head and head.pk}
    if not (base and head):
        return EvidenceReport.model_validate(ids)
    before, after = base.as_reported(artifacts=True), head.as_reported(artifacts=True)
    metric = compared.verdicts[0].metric
    evidence = Evidence.gather(before, after, metric, default_threshold(metric))
    changed, stacks = differences(base, head), Speedscope.of(after)
    more: dict[str, object] = {
        "environment": None if changed is None else [each._asdict() for each in changed],
        "flame": list(_frames(stack_tree(Speedscope.of(before), stacks))) if stacks else [],
    }
    return EvidenceReport.model_validate(ids | vars(evidence) | more)


def _frames(root: StackNode) -> Iterator[FlameFrame]:
    """A flat list, since stacks run deeper than JSON parsers follow."""
    queue: list[tuple[StackNode, int | None]] = [(root, None)]
    for index, (node, parent) in enumerate(queue):
        yield FlameFrame.model_validate(vars(node) | {"parent": parent})
        queue += [(child, index) for child in node.children]
