"""The tables of a comparison's evidence."""

from collections.abc import Sequence

from dashboard.pages.widgets.table import Cell, Column, Table
from runners.protocol.findings import Finding
from runners.units import parse_quantity


def finding_tables(findings: Sequence[Finding]) -> list[Table]:
    return [_table(f"finding-{number}", each) for number, each in enumerate(findings, 1)]


def _table(name: str, finding: Finding) -> Table:
    rows = [row for row in finding.rows if len(row) == len(finding.columns)]
    made = [
        _column(heading, [row[index] for row in rows])
        for index, heading in enumerate(finding.columns)
    ]
    body = list(zip(*(cells for _, cells in made), strict=True))
    return Table(name, finding.title, [column for column, _ in made], body, limit=6)


def _column(name: str, texts: Sequence[str]) -> tuple[Column, list[Cell]]:
    """Workers send text that is ready to show, so a CSV's numbers are read back from it."""
    read = [[parse_quantity(part) for part in text.split(" → ")] for text in texts]
    found = [parts for parts in read if all(parts)]
    units = {part[1] for parts in found for part in parts if part}
    # A version or an answer can look like a number. So without a unit, a column is taken for
    # numbers only if every cell that is filled holds whole ones.
    counts = len(found) == sum(map(bool, texts)) and "." not in "".join(texts)
    if len(units) != 1 or not (all(units) or counts):
        return Column(name, _style(texts)), list(map(Cell, texts))
    unit, cells = units.pop(), []
    before = f"{name} at base ({unit})" if unit else f"{name} at base"
    for text, parts in zip(texts, read, strict=True):
        *base, head = (part[0] if part else "" for part in parts)
        cells.append(Cell(text, head, details={before: base[0]} if base else {}))
    return Column(name, "number", unit), cells


def _style(texts: Sequence[str]) -> str:
    if all(text.lstrip("+-")[:1].isdigit() for text in texts if text):
        return "number"
    return "path" if any("." in text or "_" in text for text in texts) else "wide"
