"""The respondent's sheet: what to do with a coin or a die, and why one answer can be denied."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

from noisefit.atomic import writing
from noisefit.display.text import printable
from noisefit.errors import NoisefitError, check_choice
from noisefit.rr.choices import Categories
from noisefit.rr.designs import Design, checked
from noisefit.rr.throws import Action, Outcome, Throws, throws_for
from noisefit.rr.wording import phrasebook, printed_answers

Words = Mapping[str, Any]
PAIRED = ("crosswise", "triangular")  # the answer joins the truth with a second yes or no
WIDTH = 78


@dataclass(frozen=True)
class Step:
    text: str
    table: tuple[tuple[str, str], ...] = ()  # (result, what to do)


@dataclass(frozen=True, repr=False)
class Sheet:
    """Instructions for respondents. `str()` gives plain text, and `html()` a page to print."""

    language: str
    intro: str
    questions: tuple[tuple[str, str], ...]  # (heading, text)
    steps: tuple[Step, ...]
    answers: tuple[str, ...]
    reasons: tuple[str, ...]

    def text(self) -> str:
        words = phrasebook()[self.language]
        steps = []
        for number, step in enumerate(self.steps, 1):
            steps.append(_wrapped(f"{number}. {step.text}", 3))
            steps += [_wrapped(f"   - {result} → {action}", 5) for result, action in step.table]
        blocks = [
            words["title"].upper(),
            _wrapped(self.intro),
            *(f"{heading}\n{_wrapped(f'  {text}', 2)}" for heading, text in self.questions),
            "\n".join([words["steps"], *steps]),
            "\n".join(_wrapped(f"   [ ] {answer}", 7) for answer in self.answers),
            "\n".join([words["why"], *(_wrapped(f"- {reason}", 2) for reason in self.reasons)]),
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"

    def html(self) -> str:
        from jinja2 import Environment, StrictUndefined

        pages = Environment(autoescape=True, trim_blocks=True, undefined=StrictUndefined)
        source = files("noisefit.rr").joinpath("sheet.html.j2").read_text("utf-8")
        return pages.from_string(source).render(sheet=self, words=phrasebook()[self.language])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the page if the name ends in .html, or the text if it ends in .txt."""
        path = Path(path)
        check_choice("sheet file type", path.suffix.lower(), (".html", ".htm", ".txt"))
        with writing(path) as draft:
            draft.write_text(self.text() if path.suffix.lower() == ".txt" else self.html(), "utf-8")

    def __repr__(self) -> str:
        return self.text()


def _wrapped(text: str, indent: int = 0) -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent=" " * indent)


def sheet(
    design: Design | Categories,
    question: str | None = None,
    *,
    language: str = "en",
    device: str | None = None,
    harmless: str | None = None,
) -> Sheet:
    """Instructions that carry out the design exactly, in "en", "fr" or "pt".

    `device` is "coin" or "die". `harmless` is the second question of a crosswise, triangular or
    unrelated design, whose chance of a yes you vouch for; without one, throws take its place.

    >>> from noisefit import rr
    >>> sheet(rr.forced("1/6", "1/6")).steps[1].table[0]
    ('1, 2, 3 or 4', 'Give your true answer.')
    """
    check_choice("language", language, phrasebook())
    words = phrasebook()[language]
    kind = "categories" if isinstance(design, Categories) else checked(design).kind
    if harmless and kind not in (*PAIRED, "unrelated"):
        raise NoisefitError(
            "Only crosswise, triangular and unrelated designs have a second question."
        )
    answers = tuple(words[key] for key in printed_answers(kind))
    if isinstance(design, Categories):
        answers = tuple(map(_plain, design.labels))
    quotes = [words["quote"].format(answer) for answer in answers]
    chances = {action: c for action, c in _chances(design, bool(harmless)).items() if c}
    if set(chances) == {"truth"}:
        steps, intro, reasons = [Step(words["truth"])], "", [words["open"]]
    else:
        steps = [Step(words["think"])]
        if not (harmless and kind in PAIRED):
            steps = _throwing(throws_for(chances, device), words, quotes)
        if kind in PAIRED:
            pair = words["with_harmless" if harmless else "with_word"]
            steps.append(Step(words[kind].format(pair=pair, one=quotes[0], zero=quotes[1])))
        steps.append(Step(words["secret"]))
        intro, reasons = words["intro"], [*_reasons(design, words, quotes), words["total"]]
    asked = [(words["question"], question), (words["harmless"], harmless)]
    questions = tuple((heading, _plain(text)) for heading, text in asked if text)
    return Sheet(language, intro, questions, tuple(steps), answers, tuple(reasons))


def _plain(text: str) -> str:
    """The user's text on one line. No-break spaces are kept, as French needs them."""
    spaced = " ".join(str(text).splitlines()).replace("\t", " ")
    return "".join(c if c in "\u00a0\u202f" else printable(c) for c in spaced)


def _chances(design: Design | Categories, harmless: bool) -> dict[Action, Fraction]:
    """What chance tells a respondent to do. A number is the place of an answer to give."""
    if isinstance(design, Categories):
        return {"truth": design.truthful, **dict(enumerate(design.forced))}
    trait, other = design.yes_if_trait, design.yes_if_not
    if design.kind in PAIRED:
        yes = trait if design.kind == "crosswise" else other
        return {"yes": yes, "no": 1 - yes}
    if design.kind == "warner":
        return {"truth": trait, "opposite": other}
    if harmless:
        return {"truth": trait - other, "other": 1 - trait + other}
    told = "truth" if trait > other else "opposite"
    return {told: abs(trait - other), 0: min(trait, other), 1: 1 - max(trait, other)}


def _throwing(throws: Throws, words: Words, quotes: Sequence[str]) -> list[Step]:
    def instruction(action: Action) -> Any:
        if isinstance(action, int):
            return words["say"].format(quotes[action])
        if action in ("yes", "no"):
            return words["word"].format(words["quote"].format(words[action]))
        return words[action]

    first = words[throws.device].format(words["times"][throws.count - 1])
    if throws.device == "die" and throws.count > 1:
        example = "523"[: throws.count]
        first += " " + words["digits"].format(words["then"].join(example), example)
    table = tuple(
        (_results(outcomes, throws, words), instruction(action))
        for outcomes, action in throws.rules
    )
    return [Step(first), Step(words["look"], table)]


def _results(outcomes: Sequence[Outcome], throws: Throws, words: Words) -> str:
    if throws.device == "coin":
        names = ["–".join(words["faces"][face - 1] for face in outcome) for outcome in outcomes]
    else:
        names = ["".join(map(str, outcome)) for outcome in outcomes]
        if throws.count > 1 and len(names) > 3:
            return str(words["range"].format(names[0], names[-1]).capitalize())
    return str(words["or"].join(filter(None, [", ".join(names[:-1]), names[-1]])))


def _reasons(design: Design | Categories, words: Words, quotes: Sequence[str]) -> list[str]:
    def odds(chance: Fraction) -> Any:
        near = chance.limit_denominator(10**6)
        return words["odds"].format(near.numerator, near.denominator)

    if isinstance(design, Categories):
        exposed = [quote for quote, chance in zip(quotes, design.forced, strict=True) if not chance]
        shown = [words["shown_level"].format(quote) for quote in exposed]
        return shown or [words["hidden_level"].format(odds(min(design.forced)))]
    reasons, yes = [], (design.yes_if_trait, design.yes_if_not)
    for quote, (trait, other) in zip(quotes, [yes, (1 - yes[0], 1 - yes[1])], strict=True):
        if trait and other:
            reasons.append(
                words["hidden"].format(answer=quote, trait=odds(trait), other=odds(other))
            )
        elif trait or other:
            truth = words["yes" if trait else "no"].lower()
            reasons.append(words["shown"].format(answer=quote, truth=truth))
    return reasons
