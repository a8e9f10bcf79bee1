"""Printing results in the format asked for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from noisefit.display.text import as_csv, as_json

if TYPE_CHECKING:
    from noisefit.display.table import Table
    from noisefit.inference.fit import Fit


class Format(StrEnum):
    text = "text"
    json = "json"
    csv = "csv"


class Style(StrEnum):
    """The formats of a result that is a table."""

    text = "text"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"
    html = "html"


FormatOption = Annotated[Format, typer.Option("--format", help="A table to read, or records.")]
StyleOption = Annotated[Style, typer.Option("--format", help="A table to read, or records.")]
AlphaOption = Annotated[float, typer.Option(help="One minus the confidence level.")]
RatiosOption = Annotated[bool, typer.Option("--ratios", help="Show odds or rate ratios.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace the file if need be.")]
RECORD_WRITERS = {"json": as_json, "csv": as_csv}


def print_records(
    records: Sequence[Mapping[str, Any]], lines: Sequence[str], style: Format
) -> None:
    """The lines for a reader, or the records for a program."""
    if style is Format.text:
        print("\n".join(lines))
    else:
        print(RECORD_WRITERS[style](records), end="")


def print_tables(tables: Iterable[Table], style: Format | Style) -> None:
    print("\n\n".join(getattr(table, f"as_{style}")() for table in tables))


def print_fits(
    fits: Sequence[Fit], style: Format | Style, alpha: float = 0.05, *, ratios: bool = False
) -> None:
    """`ratios` applies to the fits that have them, and is refused if none has."""
    none_has = all(fit.ratio_name is None for fit in fits)
    shown = [(fit, ratios and (none_has or fit.ratio_name is not None)) for fit in fits]
    if style in RECORD_WRITERS:
        records = [record for fit, how in shown for record in fit.records(alpha, ratios=how)]
        print(RECORD_WRITERS[style](records), end="")
    else:
        print_tables((fit.summary(alpha, ratios=how) for fit, how in shown), style)
