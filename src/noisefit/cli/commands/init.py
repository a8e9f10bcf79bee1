from pathlib import Path
from typing import Annotated

import typer


def command(
    data: Annotated[Path, typer.Argument(help="The table: a file, or a quoted glob.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file. Default: standard output.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="Any column's name, to find a header below other lines.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="The file's encoding.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet.")] = None,
) -> None:
    """Write a commented plan to fill in, from a table's column names alone."""
    from noisefit import atomic
    from noisefit.plan.columns import FileOptions
    from noisefit.steward.skeleton import header_of, skeleton

    options = FileOptions(encoding=encoding, sheet=sheet)
    text = skeleton(header_of(data, options, column), options).encode()
    if output is None:
        typer.echo(text, nl=False)  # as bytes, since TOML is UTF-8 in any locale
    else:
        atomic.write(output, text)
        typer.echo(f"Wrote {output}. Fill it in, then run noisefit check.", err=True)
