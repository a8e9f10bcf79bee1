"""Designs as they are typed: a name, then a colon and numbers."""

import csv
from collections.abc import Callable

from noisefit import rr
from noisefit.errors import NoisefitError, check_choice, located, quoted

YES_OR_NO: dict[str, tuple[Callable[..., rr.Design], str]] = {
    "coin": (rr.coin, ""),
    "direct": (rr.direct, ""),
    "forced": (rr.forced, "1/6,1/6"),
    "warner": (rr.warner, "0.7"),
    "crosswise": (rr.crosswise, "1/4"),
    "triangular": (rr.triangular, "1/4"),
    "unrelated": (rr.unrelated, "2/3,1/2"),
    "custom": (rr.Design, "5/6,1/6"),
    "epsilon": (rr.from_epsilon, "1"),
    "factor": (rr.most_precise, "3"),
}
TWO_GROUPS = ("lie-detector", "cheater-detection", "unrelated-unknown")
CATEGORICAL = {"epsilon": "epsilon", "factor": "odds_factor", "truthful": "truthful"}


def listed(text: str) -> list[str]:
    """Items between commas. One that holds a comma goes in double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [item.strip() for row in rows for item in row]


def split(spec: str) -> tuple[str, list[str]]:
    name, _, arguments = spec.partition(":")
    return name.strip().lower(), listed(arguments.strip())


def yes_or_no(spec: str, rounded: bool = False) -> rr.Design:
    name, arguments = split(spec)
    check_choice("design", name, YES_OR_NO)
    make, example = YES_OR_NO[name]
    with located(f"--design {quoted(spec)}"):
        if len(arguments) != len(listed(example)) and (name, len(arguments)) != ("factor", 2):
            raise NoisefitError(f"Write it as in {name}{':' * bool(example)}{example}.")
        design = make(*arguments)
    return design.rounded() if rounded else design


def one_question(spec: str, levels: str | None, rounded: bool = False) -> rr.Design | rr.Categories:
    if levels is None:
        return yes_or_no(spec, rounded)
    name, arguments = split(spec)
    check_choice("design for --levels", name, [*CATEGORICAL, "forced"])
    if rounded:
        raise NoisefitError("--rounded is for yes or no. With --levels, use truthful:P or forced.")
    with located(f"--design {quoted(spec)}"):
        if name == "forced":
            return rr.categories(listed(levels), forced=arguments)
        if len(arguments) != 1:
            raise NoisefitError(f"It takes one number, after {name} and a colon.")
        return rr.categories(listed(levels), **{CATEGORICAL[name]: arguments[0]})


def two_groups(spec: str) -> "rr.TwoGroups":
    name, arguments = split(spec)
    pairs = [argument.rpartition("=") for argument in arguments]
    with located(f"--design {quoted(spec)}"):
        if not all(group for group, _, _ in pairs):
            raise NoisefitError(f"Name each group, as in {name}:1=5/6,2=1/6.")
        make: Callable[..., rr.TwoGroups] = getattr(rr, name.replace("-", "_"))
        return make({group: chance for group, _, chance in pairs})
