"""`rr audit`: every message that a protocol can hand over, and what each reveals."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from noisefit.cli.output import Format, FormatOption, print_records
from noisefit.cli.rr.options import DESIGN_HELP, Levels, Text
from noisefit.display.text import aligned, number, printable
from noisefit.errors import NoisefitError

if TYPE_CHECKING:
    from noisefit.cli.rr.protocols import Protocol

TEXT_ROWS = 24  # a longer table is shown by its two ends; JSON and CSV hold it all
NAMED_TIES = 4


def audit(
    spec: Annotated[Text, typer.Option("--design", help=f"{DESIGN_HELP} [default: coin]")] = None,
    levels: Levels = None,
    table: Annotated[
        Path | None,
        typer.Option(
            help="Instead, a TOML file: a table of message = chance for each hidden value."
        ),
    ] = None,
    then: Annotated[Text, typer.Option(help="Randomise the answer again, by this design.")] = None,
    keep: Annotated[bool, typer.Option("--keep", help="With --then, hand over both.")] = False,
    repeat: Annotated[int | None, typer.Option(help="Ask afresh this many times.")] = None,
    until: Annotated[Text, typer.Option(help="Ask afresh until this answer comes.")] = None,
    cap: Annotated[int | None, typer.Option(help="With --until, the most tries.")] = None,
    report: Annotated[str, typer.Option(help="With --until: both, or answer alone.")] = "both",
    prior: Annotated[
        Text, typer.Option(help="The chance of the trait beforehand [default: 1/2].")
    ] = None,
    style: FormatOption = Format.text,
) -> None:
    """List a protocol's messages, and name the one that reveals most.

    The steps apply in the order --then, --until, --repeat.
    """
    from noisefit.cli.rr import protocols
    from noisefit.rr.exact import as_float, spelt

    if keep and then is None:
        raise NoisefitError("--keep goes with --then.")
    if until is None and (cap is not None or report != "both"):
        raise NoisefitError("--cap and --report go with --until.")
    if table and (spec or levels):
        raise NoisefitError("Give --design or --table, not both.")
    protocol = protocols.from_table(table) if table else protocols.asked(spec or "coin", levels)
    if then is not None:
        protocol = protocol.then(then, levels, keep)
    if until is not None:
        protocol = protocol.until(until, cap, report)
    if repeat is not None:
        protocol = protocol.repeat(repeat)
    if prior is not None and protocol.channel.hidden != (0, 1):
        raise NoisefitError("--prior is for a yes-or-no design.")

    messages, channel = protocol.messages, protocol.channel
    cut = style is Format.text and len(messages) > TEXT_ROWS
    shown = [*messages[: TEXT_ROWS // 2], *messages[-TEXT_ROWS // 2 :]] if cut else messages
    rows = [_row(protocol, message, prior or "1/2") for message in shown]
    names = list(map(protocol.name, shown))
    telling = [
        n for n, row in zip(names, rows, strict=True) if row["factor"] == channel.odds_factor
    ]
    header, *body = aligned(
        [
            ["message", *rows[0]],
            *([n, *map(spelt, r.values())] for n, r in zip(names, rows, strict=True)),
        ]
    )
    if cut:
        body.insert(TEXT_ROWS // 2, f"… {len(messages) - TEXT_ROWS:,} more")
    lines = [
        printable(protocol.description),
        "",
        header,
        *body,
        *(["… and so on, without end"] if protocol.endless else []),
        "",
        f"Odds factor: {spelt(channel.odds_factor)} (epsilon {number(channel.epsilon)})",
        printable(f"Reveals most: {_most(protocol, telling)}"),
    ]
    if "posterior" in rows[0]:
        lines.append(f"The posterior is the chance of the trait, from a prior of {prior or '1/2'}.")
    records = [
        {"message": name}
        | {key: as_float(value) for key, value in row.items()}
        | {"factor_text": spelt(row["factor"]), "reveals_most": name in telling}
        for name, row in zip(names, rows, strict=True)
    ]
    print_records(records, lines, style)


def _row(protocol: Protocol, message: Any, prior: str) -> dict[str, Any]:
    channel = protocol.channel
    if channel.hidden != (0, 1):
        chances = {f"P if {value}": channel.probability(message, value) for value in channel.hidden}
        return chances | {"factor": channel.factor(message)}
    from noisefit.rr.exact import probability

    if probability(prior, "--prior") in (0, 1):
        raise NoisefitError("No message changes a prior of 0 or 1. Give one between them.")
    return {
        "if_trait": channel.probability(message, 1),
        "if_not": channel.probability(message, 0),
        "ratio": channel.ratio(message),
        "posterior": channel.posterior(message, prior),
        "factor": channel.factor(message),
    }


def _most(protocol: Protocol, telling: list[str]) -> str:
    if protocol.channel.odds_factor == 1:
        return "none; no message reveals anything"
    if protocol.channel.most_revealing is None:
        return "ever longer runs of tries, each more than the last"
    named = telling or [protocol.name(protocol.channel.most_revealing)]
    more = "; and others" if len(named) > NAMED_TIES else ""
    return "; ".join(named[:NAMED_TIES]) + more + (" (equally)" if len(named) > 1 else "")
