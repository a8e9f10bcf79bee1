from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class FileFormat(StrEnum):
    csv = "csv"
    parquet = "parquet"


def command(
    file: Annotated[Path, typer.Argument(help="A release file.")],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="A folder, for a file a copy; or one .csv or .parquet file for them all.",
        ),
    ] = Path("synthetic"),
    analysis: Annotated[str | None, typer.Argument(help="Needed if there are several.")] = None,
    copies: Annotated[int, typer.Option(help="Use 20 or more for intervals.")] = 50,
    rows: Annotated[int | None, typer.Option(help="In a copy; default: as in the data.")] = None,
    style: Annotated[FileFormat | None, typer.Option("--format", help="Default: csv.")] = None,
    covariates: Annotated[Path | None, typer.Option(help="Rows for a regression.")] = None,
    seed: Annotated[int | None, typer.Option(help="To draw the same copies again.")] = None,
) -> None:
    """Write synthetic copies, and a note on how to analyse them. Costs no privacy."""
    from noisefit.cli.progress import progress
    from noisefit.display.text import printable
    from noisefit.inference.published import load, synthesizer_of
    from noisefit.inference.synthesis.copies import Copies
    from noisefit.inference.synthesis.files import write_copies

    release = load(file)
    released = release.released(analysis)
    options = {} if covariates is None else {"covariates": covariates}
    wanted = Copies.of(synthesizer_of(released, **options), copies, rows, seed)
    source = f"the analysis {released.name} of {file.name}, released at {release.protection()}"
    total = wanted.count * wanted.rows
    with progress() as show, released.computing():
        note = write_copies(
            wanted, output, style, source, lambda done: show(f"{done:,} rows", done, total)
        )
    copies_word = "1 copy" if copies == 1 else f"{copies:,} copies"
    print(printable(f"Wrote {copies_word} of {wanted.rows:,} rows to {output}. Read {note} first."))
