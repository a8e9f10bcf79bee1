from pathlib import Path
from typing import Annotated

import typer

from noisefit.cli.output import AlphaOption, OverwriteOption


def command(
    file: Annotated[Path, typer.Argument(help="A release file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path(
        "report.html"
    ),
    title: Annotated[str | None, typer.Option(help="For the heading and the citation.")] = None,
    covariates: Annotated[Path | None, typer.Option(help="The public covariates.")] = None,
    alpha: AlphaOption = 0.05,
    overwrite: OverwriteOption = False,
) -> None:
    """Write one HTML page to publish beside a release. Costs no privacy."""
    from noisefit.report.page import TITLE, write_report

    write_report(
        file, output, title=title or TITLE, covariates=covariates, alpha=alpha, overwrite=overwrite
    )
    print(f"Wrote {output}. Publish it beside {file}.")
