"""`rr design` and `rr plan`: what a design reveals and costs, and how many people to ask."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from noisefit.cli.figures import save_figure
from noisefit.cli.output import Format, FormatOption, print_records
from noisefit.cli.rr.options import DesignOption, Levels, Rounded, Text
from noisefit.display.text import number, printable
from noisefit.errors import NoisefitError

Plot = Annotated[Path | None, typer.Option(help="Also draw it, to a .png, .svg or .pdf file.")]


def design(
    spec: DesignOption = "coin",
    levels: Levels = None,
    rounded: Rounded = False,
    n: Annotated[int | None, typer.Option("--n", "-n", help="Respondents.")] = None,
    prevalence: Annotated[Text, typer.Option(help="A guess at the prevalence.")] = None,
    plot: Plot = None,
    style: FormatOption = Format.text,
) -> None:
    """Show what a design reveals and, given --n and --prevalence, what that costs.

    --design factor:F is the most precise design whose odds factor is at most F.
    """
    from dataclasses import asdict

    from noisefit import rr
    from noisefit.cli.rr.specs import one_question
    from noisefit.rr.exact import as_float, spelt

    chosen = one_question(spec, levels, rounded)
    if (n is None) != (prevalence is None):
        raise NoisefitError("Give both --n and --prevalence to see the price of privacy.")
    record: dict[str, Any] = {
        "odds_factor": as_float(chosen.odds_factor),
        "epsilon": chosen.epsilon,
    }
    lines = [
        printable(str(chosen)),
        f"Odds factor: {spelt(chosen.odds_factor)} (epsilon {number(chosen.epsilon)}), the most "
        "that one answer multiplies an observer's odds",
    ]
    if isinstance(chosen, rr.Categories):
        if n is not None or plot:
            raise NoisefitError("--n, --prevalence and --plot are for yes-or-no designs.")
        print_records([{"truthful": float(chosen.truthful)} | record], lines, style)
        return
    trait, other = chosen.yes_if_trait, chosen.yes_if_not
    record = {"yes_if_trait": float(trait), "yes_if_not": float(other)} | record
    if rounded:
        lines.append(f"Analyse the answers with --design custom:{trait},{other}")
    if trait == other:
        lines.append("It carries no information, so nothing can be estimated from it.")
    panels: list[Callable[[Any], Any]] = [lambda ax: rr.plot_posterior(chosen, ax)]
    if n is not None and prevalence is not None:
        cost = rr.price(chosen, n, prevalence)
        record |= asdict(cost)
        lines += [
            f"Standard error with {n:,} respondents: {number(cost.standard_error)}, against "
            f"{number(cost.direct_standard_error)} for honest direct answers",
            f"Respondents needed to match that: {cost.matching_n:,}",
            "A direct survey has the smaller error even if every carrier denies the trait."
            if cost.break_even_lying is None
            else "A direct survey has the larger error once more than "
            f"{cost.break_even_lying:.1%} of carriers deny the trait.",
        ]
        panels.append(lambda ax: rr.plot_tradeoff(chosen, n, prevalence, ax))
        panels.append(lambda ax: rr.plot_lying(chosen, n, prevalence, ax))
    if plot is not None:
        save_figure(plot, panels)
    print_records([record], lines, style)


def plan(
    prevalence: Annotated[str, typer.Option(help="The prevalence to detect.")],
    spec: DesignOption = "coin",
    n: Annotated[int | None, typer.Option("--n", "-n", help="Give the power at this size.")] = None,
    power: Annotated[
        Text, typer.Option(help="Give the size for this power [default: 0.8].")
    ] = None,
    null: Annotated[str, typer.Option(help="The prevalence to rule out.")] = "0",
    alternative: Annotated[str, typer.Option(help="two-sided, greater or less.")] = "two-sided",
    alpha: Annotated[float, typer.Option(help="The test's level.")] = 0.05,
    rounded: Rounded = False,
    plot: Plot = None,
    style: FormatOption = Format.text,
) -> None:
    """Find the exact power of a survey, or the number of people that it needs."""
    import math

    from noisefit import rr
    from noisefit.cli.rr.specs import yes_or_no

    if n is not None and power is not None:
        raise NoisefitError("Give --n to find the power, or --power to find the size; not both.")
    chosen, test = yes_or_no(spec, rounded), (prevalence, null, alternative, alpha)
    size = rr.sample_size(chosen, power or "0.8", *test) if n is None else n
    reached, error = rr.power(chosen, size, *test), math.sqrt(chosen.variance(prevalence, size))
    lasting = f" (the least from which power stays at {power or 0.8} or more)" if n is None else ""
    lines = [
        str(chosen),
        f"Exact test of prevalence {null}, {alternative}, at level {alpha:g}; truth {prevalence}",
        f"Respondents: {size:,}{lasting}",
        f"Power: {reached:.1%}",
        f"Standard error: {number(error)}",
    ]
    if plot is not None:
        save_figure(plot, [lambda ax: rr.plot_power(chosen, size, *test, ax)])
    print_records([{"n": size, "power": reached, "standard_error": error}], lines, style)
