"""Labels as Markdown and LaTeX that print as themselves, whatever they hold."""

import re

from noisefit.display.text import printable

# Inline marks, what would start a list, and what GitHub would turn into a link.
MARKDOWN_MARKS = re.compile(
    r"[\\`*_\[\]<>|&~$#@{}]|^[-+=](?![\d.i])|(?<=\d)[.)](?= |$)|:(?=//)|(?<=www)\."
)
LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}  # after \\, these would be read as its options
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "-": "-{}",
        "ε": r"$\varepsilon$",
        "δ": r"$\delta$",
        "μ": r"$\mu$",
        "−": "$-$",
    }
)
SIGNS = re.compile(r"(?<![\w}])-\{\}(?=\d|inf)|\binf\b")


def markdown_text(label: str) -> str:
    return MARKDOWN_MARKS.sub(r"\\\g<0>", printable(label).strip())


def latex_text(label: str) -> str:
    return printable(label).translate(LATEX)


def latex_figures(cell: str) -> str:
    """A cell of numbers, with a true minus and a sign for infinity."""
    return SIGNS.sub(lambda sign: r"$\infty$" if sign[0] == "inf" else "$-$", latex_text(cell))
