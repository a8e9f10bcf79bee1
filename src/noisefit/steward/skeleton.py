"""A plan to fill in, made from a table's column names and nothing from its rows."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import asdict

from noisefit.errors import NoisefitError
from noisefit.plan.columns import FileOptions
from noisefit.tabular.files import column_names, paths_in
from noisefit.tabular.layout import Layout

TEMPLATE = """\
# This plan is public: every release holds a copy. Fill it in from the codebook or the
# questionnaire, never from the data. An observed maximum or a stray level copied here is leaked.
# Then run: noisefit check PLAN DATA

[privacy]
epsilon = 1.0  # smaller protects more, and widens the intervals
delta = 1e-6   # well below 1 / (number of people)
# person = "id"  # if a person may have several rows: the id's column, left out of [columns]
# total = {{ epsilon = 3.0, delta = 1e-6 }}  # the limit on all releases from this data, ever

[columns]
# Uncomment each column that an analysis needs, and give it one of these forms:
#   {{ min = 0, max = 99 }}                    numbers; those outside the bounds are clamped
#   {{ min = 2020-01-01, max = 2024-12-31 }}   dates
#   {{ levels = ["no", "yes"] }}               categories; the first is the reference
# Add missing = ["NA", -9] for the codebook's markers, and otherwise = "missing" for any cell
# that doesn't fit.

{columns}

# Each analysis has a table of its own, and they share the budget.
# [analyses.model]
# formula = "outcome ~ predictor + another"  # put `backticks` around a name with spaces
# family = "gaussian"                        # or binomial, poisson, gamma
# share = 1
#
# [analyses.spread]
# quantiles = [0.25, 0.5, 0.75]
# of = "outcome"
#
# [analyses.counts]
# tables = [["predictor", "another"]]
{file}"""


def header_of(data: Path, options: FileOptions, known: str | None = None) -> list[str]:
    """The distinct names in the header of a file, or of a glob's first file."""
    path = (paths_in(data) or [data])[0]
    layout = Layout({}, options=options, text=() if known is None else (known,))
    header = column_names(path, layout)
    for problem in layout.problems(header).values():
        raise NoisefitError(f"{path}: {problem}")
    return list(dict.fromkeys(name.strip() for name in header if name.strip()))


def skeleton(names: Sequence[str], options: FileOptions) -> str:
    """The plan's text. It can't be released as it stands, since no bound is a safe default.

    >>> "# age = { min = , max = }" in skeleton(["age"], FileOptions())
    True
    """
    keys = [name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name) for name in names]
    defaults = asdict(FileOptions())
    settings = [f"{k} = {_string(v)}\n" for k, v in asdict(options).items() if v != defaults[k]]
    return TEMPLATE.format(
        columns="\n".join(f"# {key} = {{ min = , max = }}" for key in keys),
        file="".join(["\n[file]\n", *settings]) if settings else "",
    )


def _string(text: str) -> str:
    """TOML for a text, on one line, so that no name can break out of its comment."""
    letters = (
        c if c.isprintable() else f"\\U{ord(c):08X}" for c in re.sub(r'["\\]', r"\\\g<0>", text)
    )
    return f'"{"".join(letters)}"'
