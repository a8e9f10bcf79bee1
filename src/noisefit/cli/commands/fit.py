from pathlib import Path
from typing import Annotated

import typer

from noisefit.cli.output import AlphaOption, Format, FormatOption, print_fits


def command(
    file: Annotated[Path, typer.Argument(help="A release file.")],
    analysis: Annotated[str | None, typer.Argument(help="One analysis; default: all.")] = None,
    style: FormatOption = Format.text,
    alpha: AlphaOption = 0.05,
    method: Annotated[str | None, typer.Option(help="plug-in or noise-aware.")] = None,
    interval: Annotated[str | None, typer.Option(help="wald, bootstrap or lr.")] = None,
    formula: Annotated[str | None, typer.Option(help="A model to fit to released tables.")] = None,
    family: Annotated[str | None, typer.Option(help="That model's family.")] = None,
    covariates: Annotated[Path | None, typer.Option(help="The public covariates.")] = None,
) -> None:
    """Print estimates and intervals from a release."""
    from noisefit.inference.published import load

    release = load(file)
    given = {"method": method, "interval": interval, "formula": formula, "family": family}
    options = {key: value for key, value in (given | {"covariates": covariates}).items() if value}
    names = release.analyses if analysis is None else [analysis]
    print_fits([release.fit(name, **options) for name in names], style, alpha)
