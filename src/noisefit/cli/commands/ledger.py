from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from noisefit.cli.output import Format, FormatOption, print_records

if TYPE_CHECKING:
    from noisefit.privacy.ledger import Ledger
    from noisefit.privacy.spending import Account


def command(
    file: Annotated[
        Path | None,
        typer.Argument(help="A ledger, or a .toml plan that has one; default: noisefit.ledger."),
    ] = None,
    recover: Annotated[
        int | None,
        typer.Option(metavar="NUMBER", help="Write this release out again, to -o. Spends nothing."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A new file for that release; default: the latest."),
    ] = None,
    set_epsilon: Annotated[
        float | None, typer.Option(help="Change the lifetime limit's ε. A higher one is weaker.")
    ] = None,
    set_delta: Annotated[float | None, typer.Option(help="Change the lifetime limit's δ.")] = None,
    style: FormatOption = Format.text,
) -> None:
    """Show what was spent and what is left, or write a lost release out again."""
    from noisefit import atomic
    from noisefit.errors import NoisefitError

    ledger = _ledger(file)
    if recover is not None and output is None:
        raise NoisefitError("Say where to write the release, with -o FILE.")
    if set_epsilon is not None or set_delta is not None:
        _set_limit(ledger, set_epsilon, set_delta)
    account = ledger.account()
    if output is None:
        _print_statement(account, style)
        return
    number = len(account.charges) if recover is None else recover
    atomic.write(output, ledger.content(number))
    print(f"Wrote release {number} to {output}. Nothing more was spent.")


def _ledger(file: Path | None) -> Ledger:
    from noisefit.plan.document import Plan
    from noisefit.privacy.ledger import Ledger
    from noisefit.steward.accounts import DEFAULT_NAME, ledger_of

    if file is not None and file.suffix.lower() == ".toml":
        return ledger_of(Plan.from_toml(file)) or Ledger(file)
    return Ledger(file or Path(DEFAULT_NAME))


def _set_limit(ledger: Ledger, epsilon: float | None, delta: float | None) -> None:
    from noisefit.plan.analysis import Budget
    from noisefit.privacy.spending import Amount

    old = ledger.account().limit
    new = Budget(
        epsilon=old.epsilon if epsilon is None else epsilon,
        delta=old.delta if delta is None else delta,
    )
    ledger.set_limit(Amount.of(new.epsilon, new.delta))


def _print_statement(account: Account, style: Format) -> None:
    from noisefit.display.text import aligned

    limit = account.limit
    records = [
        {
            "release": charge.number,
            "time": charge.time,
            "epsilon": charge.epsilon,
            "delta": charge.delta,
            "share_of_limit": float(charge.cost / limit.cost),
            "analyses": charge.analyses,
        }
        for charge in account.charges
    ]
    table = [["release", "time", "ε", "δ", "of limit", "analyses"]]
    table += [
        list(map(format, record.values(), ("", "", "g", "g", ".1%", ""))) for record in records
    ]
    left = account.epsilon_left
    lines = [
        f"Protects  {account.protection}",
        f"Limit     {limit}",
        f"Spent     ε = {account.epsilon_spent:.4g} for all the releases together, "
        f"{float(account.spent / limit.cost):.1%} of the limit",
        f"Left      room for one release at ε = {left:g}" if left else "Left      nothing",
        "",
        *aligned(table),
    ]
    print_records(records, lines, style)
