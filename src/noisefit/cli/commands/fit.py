from pathlib import Path
from typing import Annotated

import typer

from noisefit.cli.output import AlphaOption, RatiosOption, Style, StyleOption, print_fits


def command(
    file: Annotated[Path, typer.Argument(help="A release file.")],
    analysis: Annotated[str | None, typer.Argument(help="One analysis; default: all.")] = None,
    style: StyleOption = Style.text,
    alpha: AlphaOption = 0.05,
    ratios: RatiosOption = False,
    method: Annotated[str | None, typer.Option(help="plug-in or noise-aware.")] = None,
    interval: Annotated[str | None, typer.Option(help="wald, bootstrap or lr.")] = None,
    formula: Annotated[str | None, typer.Option(help="A model to fit to released tables.")] = None,
    family: Annotated[str | None, typer.Option(help="That model's family.")] = None,
    covariates: Annotated[Path | None, typer.Option(help="The public covariates.")] = None,
    table: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column of a margin; repeat it.")
    ] = None,
) -> None:
    """Print estimates and intervals from a release."""
    from noisefit.inference.published import fit_options, load

    release = load(file)
    given: dict[str, object] = {"method": method, "interval": interval, "covariates": covariates}
    given |= {"formula": formula, "family": family, "table": table}
    options = {key: value for key, value in given.items() if value}
    taken = {
        name: set(fit_options(release.released(name)))
        for name in (release.analyses if analysis is None else [analysis])
    }
    # Each analysis gets the options that it takes. One that none takes goes to all, to be refused.
    stray = set(options).difference(*taken.values())
    fits = [
        release.fit(name, **{key: options[key] for key in options if key in known | stray})
        for name, known in taken.items()
    ]
    print_fits(fits, style, alpha, ratios=ratios)
