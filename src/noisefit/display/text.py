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
    return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value + 0.0:#.4g}"


def percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.0%}"


def printable(label: str) -> str:
    """The label with its control characters escaped, so that it can't drive a terminal."""
    if label.isprintable():
        return label
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in label)


def aligned(rows: Sequence[Sequence[str]], labels: int = 1, gap: str = "  ") -> list[str]:
    """Lines of a table, with the first `labels` columns flush left and the others flush right."""
    columns = []
    for at, column in enumerate(zip(*rows, strict=True)):
        cells = list(map(printable, column))
        widths = list(map(_width, cells))
        widest, pad = max(widths), str.ljust if at < labels else str.rjust
        columns.append([pad(c, len(c) + widest - w) for c, w in zip(cells, widths, strict=True)])
    return [gap.join(row) for row in zip(*columns, strict=True)]


def _width(text: str) -> int:
    """In a terminal, where a Chinese character takes two places and a combining accent none."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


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
