"""The coefficient table."""

from collections.abc import Mapping, Sequence
from typing import Any

from noisefit.arrays import Vector
from noisefit.display.text import number, percent

Records = Sequence[Mapping[str, Any]]  # as `Fit.records` gives them
NOISE_LEGEND = '"noise" is the share of each term\'s variance that is privacy noise.'


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def coefficient_cells(
    records: Records, noise_share: Vector | None, alpha: float, heading: str = "coef"
) -> list[list[str]]:
    """The header, then one row a term."""
    rows = [["", heading, "std err", "P>|t|", f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]]
    rows += [
        [
            record["term"],
            number(record["estimate"]),
            number(record["std_error"]),
            f"{record['p_value']:.3f}",
            number(record["conf_low"]),
            number(record["conf_high"]),
        ]
        for record in records
    ]
    if noise_share is None:
        return rows
    shares = ["noise", *map(percent, noise_share)]
    return [[*row, share] for row, share in zip(rows, shares, strict=True)]
