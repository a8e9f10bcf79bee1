"""The words of formulas and conditions."""

import re
from dataclasses import dataclass

from noisefit.errors import NoisefitError, quoted
from noisefit.plan import limits

WORD = re.compile(
    r"""\s*(?:
      (?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    | (?P<name>[^\W\d][\w.]*)
    | `(?P<backticked>[^`]+)`
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<symbol>\*\*|[<>=!]=|[-+*/:~<>&|(),\[\]])
    | (?P<stray>\S)
    )""",
    re.VERBOSE,
)
HINTS = {"=": ' Write "==" to compare.', "^": ' Write "**" for a power.'}


@dataclass(frozen=True)
class Token:
    kind: str
    text: str


class Tokens:
    """A cursor over the words of one text."""

    def __init__(self, text: str) -> None:
        limits.check_limit(len(text), limits.FORMULA_LENGTH, "characters")
        self._text = text
        matches = WORD.finditer(text.strip())
        self._words = [Token(str(m.lastgroup), m[str(m.lastgroup)]) for m in matches]
        self._at = 0

    def peek(self, ahead: int = 0) -> Token:
        at = self._at + ahead
        return self._words[at] if at < len(self._words) else Token("end", "")

    def operator(self) -> str:
        """The next word, if it could be an operator."""
        return self.peek().text if self.peek().kind in ("symbol", "name") else ""

    def advance(self) -> Token:
        self._at += 1
        return self.peek(-1)

    def take(self, *operators: str) -> str:
        return self.advance().text if self.operator() in operators else ""

    def expect(self, operator: str) -> None:
        if not self.take(operator):
            raise self.unexpected(quoted(operator))

    def finish(self) -> None:
        if self.peek().kind != "end":
            raise self.unexpected("an operator", " Put a name with spaces in `backticks`.")

    def unexpected(self, wanted: str, hint: str = "") -> NoisefitError:
        word = self.peek()
        found = "ends" if word.kind == "end" else f"has {quoted(word.text)}"
        advice = HINTS.get(word.text, hint if word.kind in ("name", "number") else "")
        return NoisefitError(f"{quoted(self._text)} {found} where {wanted} should be.{advice}")
