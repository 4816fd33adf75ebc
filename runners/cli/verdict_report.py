"""Prints a verdict, and gives the exit code that goes with it."""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from runners.errors import ExitCode
from runners.printable import printable
from runners.protocol.fields import case_label
from runners.protocol.findings import Finding
from runners.protocol.verdicts import CaseVerdict, Verdict
from runners.verdicts.ranking import is_missing, ranked

_EXIT_CODES = {
    "pass": ExitCode.PASS,
    "regression": ExitCode.REGRESSION,
    "broken": ExitCode.BROKEN,
    "inconclusive": ExitCode.INCONCLUSIVE,
    "pending": ExitCode.PENDING,
}
_STYLES = {"regression": "bold red", "broken": "bold red", "pass": "green", "improvement": "green"}
_PIPE_WIDTH = 160


def add_tolerance_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tolerate-noise",
        action="store_true",
        help="exit 0 in place of 4 if every inconclusive case was measured and is too noisy",
    )
    parser.add_argument(
        "--allow-inconclusive",
        action="store_true",
        help="exit 0 in place of 4, even if nothing was measured",
    )


def report(
    verdict: Verdict,
    *,
    as_json: bool,
    allow_inconclusive: bool,
    tolerate_noise: bool = False,
    head_name: str = "",
    base_name: str = "",
) -> ExitCode:
    if as_json:
        print(verdict.model_dump_json(indent=2))
    else:
        with _console() as console:
            _render(
                console, verdict, head_name or verdict.head_name, base_name or verdict.base_name
            )
    if verdict.verdict == "inconclusive" and (
        allow_inconclusive or (tolerate_noise and _is_only_noisy(verdict))
    ):
        return ExitCode.PASS
    return _EXIT_CODES[verdict.verdict]


def _is_only_noisy(verdict: Verdict) -> bool:
    return {case.reason for case in verdict.cases if case.objects} == {"noisy"}


def print_findings(findings: Iterable[Finding]) -> None:
    with _console() as console:
        _render_findings(console, (finding for finding in findings if finding.rows))


@contextmanager
def _console() -> Iterator[Console]:
    """Prints what it was given at the end, without spaces at the ends of lines."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    with console.capture() as captured:
        yield console
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _render(console: Console, verdict: Verdict, head_name: str, base_name: str) -> None:
    head = printable(head_name)
    against = f"against {printable(base_name)}" if verdict.base else "with no base"
    console.print(Text.assemble(_outcome(verdict.verdict), f": {head} {against}"))
    for note in verdict.notes:
        console.print(_plain(note))
    groups: dict[str, list[CaseVerdict]] = {}
    for case in ranked(verdict):
        title = f"{case_label(case.benchmark, case.params)} on {case.hardware}"
        groups.setdefault(title, []).append(case)
    if verdict.scope.full:
        missing = sum(any(map(is_missing, cases)) for cases in groups.values())
        console.print(f"Cells: {len(groups)}, of which {missing} missing.")
    for title, cases in groups.items():
        console.print(Text.assemble("\n", (_plain(title), "bold")))
        console.print(_metrics_table(cases))
        for explanation in _explanations(cases):
            console.print(Padding.indent(_plain(explanation), 1))
        _render_findings(console, (finding for case in cases for finding in case.findings))


def _explanations(cases: list[CaseVerdict]) -> Iterator[str]:
    """Each one once, after the names of its metrics unless it holds for all the gated ones."""
    gated = [case for case in cases if case.gated]
    for text in dict.fromkeys(case.explanation for case in gated if case.explanation):
        metrics = [case.metric for case in gated if case.explanation == text]
        yield text if len(metrics) == len(gated) else f"{', '.join(metrics)}: {text}"


def _render_findings(console: Console, findings: Iterable[Finding]) -> None:
    for finding in findings:
        console.print(Text.assemble("\n ", (_plain(finding.title), "italic")))
        console.print(_finding_table(finding))


def _metrics_table(cases: list[CaseVerdict]) -> Table:
    """The gated metrics, and those of the rest that moved."""
    table = Table("metric", box=box.SIMPLE_HEAD, show_edge=False)
    for heading in ("base", "head", "change", "interval", "pairs"):
        table.add_column(heading, justify="right")
    table.add_column("verdict")
    for case in cases:
        if case.gated or case.verdict in ("regression", "improvement"):
            table.add_row(
                _plain(case.metric),
                *map(
                    _plain, [case.base_text, case.head_text, case.change_text, case.interval_text]
                ),
                str(case.pairs or ""),
                Text.assemble(
                    _outcome(case.verdict) if case.gated else case.verdict, _remark(case)
                ),
                style=None if case.gated else "dim",
            )
    return table


def _remark(case: CaseVerdict) -> str:
    remark = "waived" if case.waived else case.reason if case.gated else "not gated"
    return f" ({_plain(remark)})" if remark else ""


def _finding_table(finding: Finding) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for column in finding.columns:
        table.add_column(_plain(column), overflow="fold")
    for row in finding.rows:
        table.add_row(*map(_plain, row))
    return table


def _outcome(outcome: str) -> Text:
    return Text(outcome, style=_STYLES.get(outcome, "yellow"))


def _plain(text: str) -> str:
    """Removes control characters, since logs and names come from the code under test."""
    return printable(text, keep="\n")
