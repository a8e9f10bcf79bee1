from pathlib import Path
from typing import Annotated

import typer


def command(
    plan: Annotated[Path, typer.Argument(help="The plan, a TOML file.")],
    data: Annotated[
        Path | None, typer.Argument(help="The confidential table: a file, or a quoted glob.")
    ] = None,
) -> None:
    """List every problem with a plan and its data. Spends nothing; for the steward's eyes only."""
    from noisefit.cli.findings import overview, problem_list
    from noisefit.cli.progress import progress
    from noisefit.errors import NoisefitError
    from noisefit.steward.checking import check

    with progress("Reading") as show:
        findings = check(plan, data, lambda rows: show(f"Checking: {rows:,} rows"))
    if text := overview(findings):
        print(text, end="\n\n", flush=True)
    if findings.problems:
        raise NoisefitError(problem_list(findings.problems))
    print(f"No problems in the plan{'' if data is None else ' or the data'}. Nothing was spent.")
