"""Numbers and labels as text, for a terminal or a spreadsheet."""

import csv
import io
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def number(value: float) -> str:
    """Four significant figures, without an exponent at everyday sizes."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}"


def printable(label: str) -> str:
    """The label with its control characters escaped, so that it can't drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in label)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of a table, with the first column flush left and the others flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    ]


def spreadsheet_text(label: str) -> str:
    """The label, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{label}" if label.startswith(FORMULA_STARTS) else label


def as_csv(records: Sequence[Mapping[str, Any]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows(records[:1])
    for record in records:
        writer.writerow(spreadsheet_text(v) if isinstance(v, str) else v for v in record.values())
    return out.getvalue()


def as_json(records: Sequence[Mapping[str, Any]]) -> str:
    """A top-level array, with null for an unbounded end or an absent estimate."""
    finite = [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in r.items()}
        for r in records
    ]
    return json.dumps(finite, indent=2) + "\n"
