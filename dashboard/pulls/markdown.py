"""Writes a verdict as Markdown that GitHub and GitLab both render.

Names, explanations and logs come from the code under test. They appear only as code, where neither
forge acts on markup, mentions, references or quick actions.
"""

import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from dashboard.series.names import outcomes
from runners.printable import printable
from runners.protocol.fields import case_label
from runners.protocol.verdicts import CaseVerdict, Verdict
from runners.verdicts.ranking import WORST_FIRST, is_missing, ranked

_COLUMNS = ["benchmark", "hardware", "metric", "base", "head", "change", "interval", "verdict"]
_LONGEST_SPAN = 300
_LONGEST_BLOCK = 3000
_CUT = "The rest was left out to fit. The full comparison has it."
_FOLD = "\n\n<details><summary>The other metrics</summary>"
_FOLD_END = "\n\n</details>"
_MOST_UNFOLDED = 6


def verdict_markdown(
    verdict: Verdict,
    *,
    project: str = "",
    suite_options: Sequence[str] = (),
    link: str = "",
    benchmark: str | None = None,
    limit: int | None = None,
    runnable: Collection[str] | None = None,
    ref: str = "",
) -> str:
    """The worst comes first, so `limit` (in bytes) cuts what matters least.

    With `project`, it ends with the commands that reproduce it, of which `pacewatch compare` gets
    `suite_options`. Give `benchmark` if the verdict is of that one alone. `runnable` names the
    suite's benchmarks, if the verdict also has some that were only uploaded. `ref` is where a clone
    can fetch a head that is on none of the repository's branches.
    """
    against = f"against {code(verdict.base_name)}" if verdict.base else "with no base"
    subject = f"Pacewatch, {code(benchmark)}" if benchmark else "Pacewatch"
    subject += ", full report" if verdict.scope.full else ""
    outcome = "waived" if verdict.waived else verdict.verdict
    opening = f"### {subject}: {outcome}\n\n{code(verdict.head_name)} {against}. "
    opening += f"{tally(verdict)}."
    ending = f"\n\n[Full comparison]({link})" if link else ""
    if project:
        ending += _commands(verdict, project, suite_options, benchmark, runnable, ref)
    frame = f"{opening}\n\n{_CUT}{_FOLD_END}{ending}\n"
    room = None if limit is None else limit - len(frame.encode())
    pieces = []
    for piece in _pieces(verdict):
        if room is not None and (room := room - len(piece.encode())) < 0:
            pieces.append(f"\n\n{_CUT}")
            break
        pieces.append(piece)
    pieces += [_FOLD_END] if _FOLD in pieces else []
    return f"{opening}{''.join(pieces)}{ending}\n"


def tally(verdict: Verdict) -> str:
    """`Gated metrics: 1 regression, 4 passes`"""
    counts = Counter(case.verdict for case in verdict.cases if case.gated)
    parts = [outcomes(counts[each], each) for each in sorted(counts, key=WORST_FIRST.index)]
    subject = "Judged" if verdict.scope.benchmarks or verdict.scope.full else "Gated"
    return f"{subject} metrics: {', '.join(parts) or 'none'}"


def code(text: str) -> str:
    """One line of text, shown as it is."""
    text = " ".join(_inert(text).split())
    if len(text) > _LONGEST_SPAN:
        text = text[: _LONGEST_SPAN - 1] + "…"
    if "`" not in text:
        return f"`{text}`" if text else ""
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"


def block(text: str) -> str:
    """Indented, since no text can close such a block, as it could close a fence."""
    if len(text) > _LONGEST_BLOCK:
        text = f"{text[: _LONGEST_BLOCK // 2]}\n…\n{text[-_LONGEST_BLOCK // 2 :]}"
    lines = (
        wrapped
        for line in text.splitlines()
        for wrapped in textwrap.wrap(_inert(line), 110, break_on_hyphens=False)
    )
    return "\n".join(f"    {line}" for line in lines)


def _inert(text: str) -> str:
    # Other bots read a comment's raw text, code included, and obey "@their-name".
    return printable(text).replace("@", "@\u200b")


def _commands(
    verdict: Verdict,
    project: str,
    suite_options: Sequence[str],
    benchmark: str | None,
    runnable: Collection[str] | None,
    ref: str,
) -> str:
    """Commands that judge the same cases as the verdict."""
    scope = verdict.scope
    names = [benchmark] if benchmark else scope.benchmarks
    full = ["--full"] * scope.full
    gate = ["pacewatch", "gate", "--project", project, "--head", verdict.head]
    # A repair passes only against the default base.
    if verdict.base and not any(case.is_repair for case in verdict.cases):
        gate += ["--base", verdict.base]
    gate += [*full, *_options("benchmark", names), *_options("hardware", scope.hardware)]
    text = f"\n\nTo ask the server:\n\n    {shlex.join(gate)}"
    local = [name for name in names if runnable is None or name in runnable]
    if not verdict.base or (names and not local):
        return text
    compare = ["pacewatch", "compare", verdict.base, verdict.head, *suite_options]
    compare += [*full, *_options("benchmark", local)]
    fetch = f"    git fetch origin {ref}\n" if ref else ""
    return f"\n\nTo reproduce it in your clone:\n\n{fetch}    {shlex.join(compare)}{text}"


def _options(option: str, values: Sequence[str]) -> list[str]:
    return [f"--{option}={_inert(value)}" for value in values]


def _pieces(verdict: Verdict) -> Iterator[str]:
    """The text may be cut between any two."""
    for note in verdict.notes[:_MOST_UNFOLDED]:
        yield f"\n\n{block(note)}"
    full = verdict.scope.full
    shown = [c for c in ranked(verdict) if c.gated or c.verdict in ("regression", "improvement")]
    urgent = [case for case in shown if case.fails or (full and is_missing(case))]
    others = shown[len(urgent) :]
    yield from _section(urgent)
    if len(others) > _MOST_UNFOLDED and not full:
        yield _FOLD
    yield from _section(others)
    for note in verdict.notes[_MOST_UNFOLDED:]:
        yield f"\n\n{block(note)}"


def _section(cases: Sequence[CaseVerdict]) -> Iterator[str]:
    yield from _table(_COLUMNS, [_row(case) for case in cases])
    yield from _explanations(cases)


def _row(case: CaseVerdict) -> list[str]:
    names = [case_label(case.benchmark, case.params), case.hardware, case.metric]
    numbers = [case.base_text, case.head_text, case.change_text, case.interval_text]
    outcome = case.verdict if case.gated else f"{case.verdict} (not gated)"
    outcome += " (waived)" * case.waived + " (indirect)" * case.indirect
    return [*map(code, [*names, *numbers]), outcome]


def _explanations(cases: Sequence[CaseVerdict]) -> Iterator[str]:
    about: dict[str, dict[str, None]] = {}
    for case in cases:
        if case.gated and case.explanation.strip():
            title = f"{code(case_label(case.benchmark, case.params))} on {code(case.hardware)}"
            about.setdefault(case.explanation, {})[title] = None
    for explanation, (first, *others) in about.items():
        more = f" and {len(others)} more" if others else ""
        yield f"\n\nFor {first}{more}:\n\n{block(explanation)}"
    for finding in (finding for case in cases for finding in case.findings if finding.columns):
        yield f"\n\nEvidence: {code(finding.title)}"
        rows = [[code(cell) for cell in row] for row in finding.rows]
        yield from _table([code(column) for column in finding.columns], rows)


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield f"\n{_line(columns)}{_line(['---'] * len(columns))}{_line(rows[0])}"
        yield from map(_line, rows[1:])


def _line(cells: Sequence[str]) -> str:
    # A bar ends a cell even inside code, and renderers disagree on how to escape it.
    return "\n| " + " | ".join(cell.replace("|", "¦") for cell in cells) + " |"
