"""Printing fits in the format asked for."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from noisefit.display.text import as_csv, as_json

if TYPE_CHECKING:
    from noisefit.inference.fit import Fit


class Format(StrEnum):
    text = "text"
    json = "json"
    csv = "csv"


FormatOption = Annotated[Format, typer.Option("--format", help="A table to read, or records.")]
AlphaOption = Annotated[float, typer.Option(help="One minus the confidence level.")]


def print_fits(fits: Sequence[Fit], style: Format, alpha: float = 0.05) -> None:
    if style is Format.text:
        print("\n\n".join(str(fit.summary(alpha)) for fit in fits))
        return
    records = [record for fit in fits for record in fit.records(alpha)]
    print(as_json(records) if style is Format.json else as_csv(records), end="")
