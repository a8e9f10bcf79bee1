import signal
import sys
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

INTERRUPTED = 130


def command(
    data: Annotated[Path, typer.Argument(help="The confidential table: a file, or a quoted glob.")],
    plan: Annotated[Path, typer.Argument(help="The plan, a TOML file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new file for the release.")],
) -> None:
    """Spend a plan's budget, and write a release that is safe to publish."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        _release(data, plan, output)
    except KeyboardInterrupt:
        print("Stopped. Nothing was spent, and nothing was written.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGINT, on_interrupt)


def _release(data: Path, plan_file: Path, output: Path) -> None:
    from noisefit.cli.progress import progress
    from noisefit.errors import NoisefitError
    from noisefit.plan.document import Plan
    from noisefit.steward.accounts import ledger_of
    from noisefit.steward.run import release_to

    plan = Plan.from_toml(plan_file)
    with progress("Reading") as show:
        made = release_to(
            output,
            data,
            plan,
            lambda number, rows: show(f"Pass {number}: {rows:,} rows"),
            # Paying and writing take a moment, and once begun are better finished.
            before_paying=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
        )
    print(made.summary())
    if ledger := ledger_of(plan):
        with suppress(NoisefitError):  # the release is made, even if the ledger is now busy
            account = ledger.account()
            spent = f"ε = {account.epsilon_spent:.4g} of {account.limit.epsilon:g}"
            print(f"Charged to {ledger.path}: {spent} is spent.")
    print(f"Wrote {output}, which is safe to publish. Next: noisefit fit {quote(str(output))}")
