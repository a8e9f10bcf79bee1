"""The phrases of the respondent's sheet, in each language."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def phrasebook() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files("noisefit.rr").joinpath("phrases.toml").read_text("utf-8"))


def printed_answers(kind: str) -> tuple[str, str]:
    """The keys of the two answers that a design's sheet offers: those coded 1 and 0."""
    return {"crosswise": ("same", "different"), "triangular": ("either", "neither")}.get(
        kind, ("yes", "no")
    )


@cache
def answer_words() -> dict[str, int]:
    """Each answer that any sheet offers, with its code, so that exports are read as printed."""
    return {
        words[key]: code
        for words in phrasebook().values()
        for kind in ("forced", "crosswise", "triangular")
        for key, code in zip(printed_answers(kind), (1, 0), strict=True)
    }
