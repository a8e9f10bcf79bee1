"""A table with its facts and notes, for a terminal, a notebook or a paper."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace

from noisefit.display.markup import latex_figures, latex_text, markdown_text
from noisefit.display.text import aligned, printable

NARROWEST = 78
MOST_SHOWN = 500  # rows, unasked: a table of a million cells would hang a notebook


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    """Every cell is plain text. The first row is the header, and the first column holds labels.

    >>> print(Table("Pay", (), [["", "coef"], ["a_b", "1.5"]]).as_markdown())
    **Pay**
    <BLANKLINE>
    |      | coef |
    | :--- | ---: |
    | a\\_b |  1.5 |
    """

    title: str
    facts: Sequence[tuple[str, str]]
    cells: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    labels: int = 1  # how many columns hold words, which stand flush left

    def as_text(self) -> str:
        header, *body = aligned(self.cells, self.labels)
        width = max(len(header), NARROWEST)

        def wrapped(texts: Sequence[str]) -> list[str]:
            wrapper = textwrap.TextWrapper(width, subsequent_indent="  ", break_on_hyphens=False)
            return [line for text in texts for line in wrapper.wrap(printable(text))]

        table = ["=" * width, header, "-" * width, *body, "=" * width]
        lines = [*wrapped([self.title, *self._facts]), *table, *wrapped(self.notes)]
        return "\n".join(line.rstrip() for line in lines)

    def as_markdown(self) -> str:
        """A pipe table, as GitHub, Pandoc and Quarto read it."""
        header, *body = [[markdown_text(cell) for cell in row] for row in self.cells]
        rule = [":---" if at < self.labels else "---:" for at in range(len(header))]
        lines = aligned([header, rule, *body], self.labels, " | ")
        parts = [
            f"**{markdown_text(self.title)}**",
            "\n".join(f"- {markdown_text(fact)}" for fact in self._facts),
            "\n".join(f"| {line} |" for line in lines),
            *map(markdown_text, self.notes),
        ]
        return "\n\n".join(filter(None, parts))

    def as_latex(self) -> str:
        """A `table` environment that needs no package."""
        header, *body = self.cells
        rows = [list(map(latex_text, header))] + [
            [*map(latex_text, row[: self.labels]), *map(latex_figures, row[self.labels :])]
            for row in body
        ]
        first, *others = (" & ".join(row) + r" \\" for row in rows)
        small_print = [latex_text(text) + r"\par" for text in (*self._facts, *self.notes)]
        return "\n".join(
            [
                r"\begin{table}[htbp]",
                r"\centering",
                rf"\caption{{{latex_text(self.title)}}}",
                rf"\begin{{tabular}}{{{('l' * self.labels).ljust(len(header), 'r')}}}",
                *(r"\hline", first, r"\hline", *others, r"\hline"),
                r"\end{tabular}",
                r"\par\smallskip\raggedright\footnotesize",
                *small_print,
                r"\end{table}",
            ]
        )

    def as_html(self) -> str:
        """A fragment. Its classes stop a notebook from reading a label's dollars as mathematics."""

        def tagged(tag: str, text: str, side: str = "left") -> str:
            return f'<{tag} style="text-align: {side}">{html.escape(printable(text))}</{tag}>'

        def row(tag: str, cells: Sequence[str]) -> str:
            sides = ["left" if at < self.labels else "right" for at in range(len(cells))]
            return f"<tr>{''.join(map(tagged, [tag] * len(cells), cells, sides))}</tr>"

        return "\n".join(
            [
                '<div class="tex2jax_ignore mathjax_ignore">',
                f"<p>{tagged('strong', self.title)}</p>",
                *(tagged("div", fact) for fact in self._facts),
                f"<table><thead>{row('th', self.cells[0])}</thead><tbody>",
                *(row("td", cells) for cells in self.cells[1:]),
                "</tbody></table>",
                *(f"<div>{tagged('small', note)}</div>" for note in self.notes),
                "</div>",
            ]
        )

    def __contains__(self, text: str) -> bool:
        return text in self.as_text()

    def __str__(self) -> str:
        return self.as_text()

    def __repr__(self) -> str:
        return self._shortened().as_text()

    def _repr_html_(self) -> str:
        return self._shortened().as_html()

    def _shortened(self) -> "Table":
        if (more := len(self.cells) - 1 - MOST_SHOWN) <= 0:
            return self
        note = f"{more:,} more rows are not shown. Print the summary, or use tidy(), for them all."
        return replace(self, cells=self.cells[: 1 + MOST_SHOWN], notes=(note, *self.notes))

    @property
    def _facts(self) -> list[str]:
        return [f"{label}: {value}" for label, value in self.facts]
