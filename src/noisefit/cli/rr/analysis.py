"""`rr estimate` and `rr regress`: from a survey's export to a table of estimates."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from noisefit.cli.output import AlphaOption, Format, FormatOption, print_fits
from noisefit.cli.rr import options as opt
from noisefit.display.text import printable
from noisefit.errors import NoisefitError, check_choice, quoted

if TYPE_CHECKING:
    from noisefit.inference.fit import Fit
    from noisefit.plan.columns import FileOptions
    from noisefit.rr.exports import Export


def estimate(
    file: opt.File,
    answer: Annotated[str, typer.Option(help="The column of answers.")],
    spec: opt.DataDesignOption,
    yes: opt.Yes = None,
    no: opt.No = None,
    missing: opt.Missing = None,
    where: opt.Where = None,
    by: Annotated[opt.Text, typer.Option(help="Estimate by this column, with differences.")] = None,
    levels: opt.Levels = None,
    groups: opt.Groups = None,
    weights: opt.Weights = None,
    strata: opt.Strata = None,
    clusters: opt.Clusters = None,
    population: Annotated[str, typer.Option(help="sampled, or a fixed group.")] = "sampled",
    method: Annotated[opt.Text, typer.Option(help="clopper-pearson (default) or wald.")] = None,
    alpha: AlphaOption = 0.05,
    encoding: opt.Encoding = "utf-8",
    decimal: opt.DecimalMark = None,
    worksheet: opt.Worksheet = None,
    style: FormatOption = Format.text,
) -> None:
    """Estimate the prevalence, or each category's share, from a survey's export."""
    from noisefit import rr
    from noisefit.rr import cells
    from noisefit.rr.coding import yes_no
    from noisefit.rr.exports import file_options

    names = [answer, by, groups, weights, strata, clusters]
    options = file_options(encoding, decimal, worksheet)
    export, design = _read(file, names, spec, levels, groups, options, missing, where)
    survey = {
        "weights": export.numbers(weights) if weights else None,
        "strata": export[strata] if strata else None,
        "clusters": export[clusters] if clusters else None,
    }
    if levels or groups:
        unused: dict[str, object] = {"--by": by, "--population": population != "sampled"}
        unused |= (
            {"--yes": yes, "--no": no}
            if levels
            else {"--weights": weights, "--strata": strata, "--clusters": clusters}
        )
        for option in filter(unused.get, unused):
            raise NoisefitError(
                f"{option} does not go with {'--levels' if levels else '--groups'}."
            )
    if levels:
        fit = rr.shares(export[answer], design, **survey)
    else:
        said = cells.with_gaps(
            yes_no(export[answer], f"column {quoted(answer)}", rr.Coding(yes, no))
        )
        if groups:
            fit = rr.two_groups(said, export[groups], design)
        else:
            parts = export[by] if by else None
            fit = rr.prevalence(said, design, by=parts, population=population, **survey)
    _print([_preferring(replace(fit, analysis=answer), method)], style, alpha)


def regress(
    file: opt.File,
    formula: Annotated[str, typer.Option(help='Such as "answer ~ age + female".')],
    spec: opt.DataDesignOption,
    yes: opt.Yes = None,
    no: opt.No = None,
    missing: opt.Missing = None,
    where: opt.Where = None,
    categorical: Annotated[
        opt.Texts, typer.Option(metavar="COLUMN", help="A column whose numbers are codes.")
    ] = None,
    groups: opt.Groups = None,
    weights: opt.Weights = None,
    strata: opt.Strata = None,
    clusters: opt.Clusters = None,
    margins: Annotated[bool, typer.Option("--margins", help="Add marginal effects.")] = False,
    method: Annotated[opt.Text, typer.Option(help="wald (default) or likelihood-ratio.")] = None,
    alpha: AlphaOption = 0.05,
    encoding: opt.Encoding = "utf-8",
    decimal: opt.DecimalMark = None,
    worksheet: opt.Worksheet = None,
    style: FormatOption = Format.text,
) -> None:
    """Fit a logistic regression of the hidden trait on covariates."""
    from noisefit import rr
    from noisefit.plan.formula import parse_formula
    from noisefit.rr.exports import file_options

    names = [*parse_formula(formula).columns, groups, weights, strata, clusters]
    options = file_options(encoding, decimal, worksheet)
    export, design = _read(file, names, spec, None, groups, options, missing, where)
    fit = rr.logit(
        formula,
        export,
        design,
        groups=groups,
        weights=weights,
        strata=strata,
        clusters=clusters,
        categorical=categorical or (),
        coding=rr.Coding(yes, no),
    )
    _print([_preferring(fit, method), *([fit.marginal_effects()] if margins else [])], style, alpha)


def _read(
    file: Path,
    names: Sequence[str | None],
    spec: str,
    levels: str | None,
    groups: str | None,
    options: FileOptions,
    missing: opt.Texts,
    where: opt.Texts,
) -> tuple[Export, Any]:
    from noisefit import rr
    from noisefit.cli.rr import specs
    from noisefit.rr.exports import Export

    name, arguments = specs.split(spec)
    if not levels:
        check_choice("design", name, [*specs.YES_OR_NO, *specs.TWO_GROUPS, "columns"])
    if (name in specs.TWO_GROUPS) != bool(groups):
        raise NoisefitError(
            "--groups goes with a two-group design. To compare groups, use --by or the formula."
        )
    design: Any = None
    if levels or name in specs.YES_OR_NO:
        design = specs.one_question(spec, levels)
    elif groups:
        design = specs.two_groups(spec)
    elif len(arguments) != 2:
        raise NoisefitError("Name two columns, as in --design columns:p_yes_trait,p_yes_no_trait.")
    kept: dict[str, list[str]] = {}
    for condition in where or ():
        column, equals, value = condition.partition("=")
        if not equals:
            raise NoisefitError(f"--where takes COLUMN=VALUE; it is {quoted(condition)}.")
        kept.setdefault(column.strip(), []).append(value)
    wanted = [*filter(None, names), *(arguments if design is None else ())]
    # A code for a skipped answer, such as 3, may be an ordinary value in any other column.
    skips: dict[str, list[str]] = {}
    for code in missing or ():
        column, equals, value = code.partition("=")
        named = equals and column in wanted
        skips.setdefault(column if named else wanted[0], []).append(value if named else code)
    export = Export.read(file, wanted, options, skips, kept)
    return export, design or rr.per_row(export[arguments[0]], export[arguments[1]])


def _preferring(fit: Fit, method: str | None) -> Fit:
    """The same fit with another of its interval methods as the default."""
    chosen = method or next(iter(fit.rules))
    check_choice("interval method", chosen, fit.rules)
    rules = {chosen: fit.rules[chosen], **fit.rules}
    return replace(fit, rules=rules, facts=(*fit.facts, ("Intervals", chosen)))


def _print(fits: Sequence[Fit], style: Format, alpha: float) -> None:
    print_fits(fits, style, alpha)
    if style is not Format.text:  # records have no room for the skipped answers or the warnings
        for line in (f"Answers: {dict(fits[0].facts)['Answers']}", *fits[0].notes):
            print(printable(line), file=sys.stderr)
