import sys
from pathlib import Path
from typing import Annotated

import typer

from noisefit.cli.figures import check_figure, save_figure
from noisefit.cli.output import (
    RECORD_WRITERS,
    AlphaOption,
    OverwriteOption,
    Style,
    StyleOption,
    print_tables,
)


def command(
    data: Annotated[Path, typer.Argument(help="Public or made-up rows, like the real ones.")],
    plan: Annotated[Path, typer.Argument(help="The plan, a TOML file.")],
    epsilon: Annotated[
        list[float] | None, typer.Option(help="Repeat it for several; default: the plan's.")
    ] = None,
    n: Annotated[
        list[int] | None,
        typer.Option("--n", "-n", help="Rows, or people; repeat it. Default: as in DATA."),
    ] = None,
    trials: Annotated[int, typer.Option(help="Simulated releases at each ε and n.")] = 200,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.")] = 0,
    width: Annotated[float | None, typer.Option(help="Find the least ε for this width.")] = None,
    ratio: Annotated[
        float | None, typer.Option(help="Find the least ε for this ratio to non-private width.")
    ] = None,
    term: Annotated[str | None, typer.Option(help="The term that must reach it.")] = None,
    analysis: Annotated[str | None, typer.Option(help="The analysis that must reach it.")] = None,
    plot: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file to draw.")] = None,
    overwrite: OverwriteOption = False,
    method: Annotated[str, typer.Option(help="plug-in or noise-aware.")] = "plug-in",
    interval: Annotated[str, typer.Option(help="wald, bootstrap or lr.")] = "wald",
    alpha: AlphaOption = 0.05,
    style: StyleOption = Style.text,
) -> None:
    """Simulate a plan on public or made-up rows. Spends nothing, and releases nothing."""
    from noisefit.cli.progress import progress
    from noisefit.rehearsal.search import Goal, least_epsilon
    from noisefit.rehearsal.trials import run_trials, staged

    if plot is not None:
        check_figure(plot, overwrite=overwrite)
    with progress("Reading"):
        stage = staged(data, plan, seed, alpha, method, interval)
    wanted = width, ratio, term, analysis
    goal = Goal.of(stage, *wanted) if any(part is not None for part in wanted) else None
    with progress() as show:
        rehearsal = run_trials(stage, epsilon or None, n or None, trials, show)
    if style in RECORD_WRITERS:
        print(RECORD_WRITERS[style](rehearsal.records()), end="")
    else:
        print_tables([rehearsal.summary()], style)
    if plot is not None:
        save_figure(plot, [rehearsal.plot], (8, 6), overwrite=overwrite)
        print(f"Wrote {plot}.", file=sys.stderr)
    if goal is None:
        return
    for size in rehearsal.sizes:
        with progress() as show:
            least = least_epsilon(stage, goal, size, trials, show)
        found = f"the least ε that is enough is {least:g}"
        if least == float("inf"):
            found = f"no ε is enough. It needs more {rehearsal.unit}, or a wider goal"
        where = sys.stdout if style is Style.text else sys.stderr
        print(f"With {size:,} {rehearsal.unit}, {found}.", file=where)
