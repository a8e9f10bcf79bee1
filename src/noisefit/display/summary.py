"""A coefficient table with its facts and notes."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from noisefit.arrays import Vector
from noisefit.display.text import aligned, number, printable

NARROWEST = 78


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    title: str
    facts: Sequence[tuple[str, str]]
    records: Sequence[Mapping[str, Any]]
    noise_share: Vector | None
    notes: Sequence[str]
    alpha: float

    def cells(self) -> list[list[str]]:
        """The header, then one row a term."""
        rows = [
            ["", "coef", "std err", "P>|t|", f"[{self.alpha / 2:g}", f"{1 - self.alpha / 2:g}]"]
        ]
        rows += [
            [
                record["term"],
                number(record["estimate"]),
                number(record["std_error"]),
                f"{record['p_value']:.3f}",
                number(record["conf_low"]),
                number(record["conf_high"]),
            ]
            for record in self.records
        ]
        if self.noise_share is not None:
            shares = [f"{share:.0%}" if share >= 0 else "–" for share in self.noise_share]
            rows = [[*row, share] for row, share in zip(rows, ["noise", *shares], strict=True)]
        return rows

    def footnotes(self) -> list[str]:
        legend = '"noise" is the share of each term\'s variance that is privacy noise.'
        return [*([legend] if self.noise_share is not None else []), *self.notes]

    def as_text(self) -> str:
        header, *body = aligned(self.cells())
        width = max(len(header), NARROWEST)
        lines = [printable(self.title)]
        for label, value in self.facts:
            lines += textwrap.wrap(printable(f"{label}: {value}"), width, subsequent_indent="  ")
        lines += ["=" * width, header, "-" * width, *body, "=" * width]
        for note in self.footnotes():
            lines += textwrap.wrap(printable(note), width, subsequent_indent="  ")
        return "\n".join(lines)

    def __contains__(self, text: str) -> bool:
        return text in self.as_text()

    def __repr__(self) -> str:
        return self.as_text()
