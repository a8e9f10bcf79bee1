"""`noisefit rr`: randomized-response surveys."""

import typer

from noisefit.cli.rr import analysis, auditing, fieldwork, planning

command = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="Design, explain, audit and analyse a randomized-response survey.",
)
for _step in (
    planning.design,
    planning.plan,
    fieldwork.sheet,
    auditing.audit,
    fieldwork.randomize,
    analysis.estimate,
    analysis.regress,
):
    command.command()(_step)
