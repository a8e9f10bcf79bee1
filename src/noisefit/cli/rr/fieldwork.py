"""`rr sheet` and `rr randomize`: randomising by hand, or by machine."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from noisefit.atomic import check_writable, writing
from noisefit.cli.rr import options as opt
from noisefit.display.text import FORMULA_STARTS, spreadsheet_text
from noisefit.errors import NoisefitError, check_choice, quoted

DEFAULT_STORE = "noisefit.answers"
NEGATIVE = re.compile(r"-[\d.,]+")  # starts as a formula does, but is only a number
WRITTEN_ROWS = 2**14  # at a time

Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this new file.")]


def sheet(
    spec: opt.DesignOption = "coin",
    question: Annotated[opt.Text, typer.Option(help="The sensitive question.")] = None,
    language: Annotated[str, typer.Option("--language", "--lang", help="en, fr or pt.")] = "en",
    device: Annotated[opt.Text, typer.Option(help="coin or die.")] = None,
    harmless: Annotated[opt.Text, typer.Option(help="The second question, if any.")] = None,
    levels: opt.Levels = None,
    rounded: opt.Rounded = False,
    style: Annotated[str, typer.Option("--format", help="text or html, when printed.")] = "text",
    output: Output = None,
) -> None:
    """Write instructions for respondents, as text or as a page to print (-o sheet.html)."""
    from noisefit import rr
    from noisefit.cli.rr.specs import one_question

    check_choice("format", style, ("text", "html"))
    design = one_question(spec, levels, rounded)
    page = rr.sheet(design, question, language=language, device=device, harmless=harmless)
    if output:
        page.save(output)
    else:
        print(page.html() if style == "html" else page.text(), end="")
    if rounded and isinstance(design, rr.Design):
        typed = f"custom:{design.yes_if_trait},{design.yes_if_not}"
        print(f"Analyse the answers with --design {typed}", file=sys.stderr)


def randomize(
    file: opt.File,
    truth: Annotated[str, typer.Option(help="The column of true answers.")],
    spec: opt.DesignOption,
    person: Annotated[
        opt.Text, typer.Option("--id", help="The column that names each person.")
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(help=f"Where answers are remembered [default: {DEFAULT_STORE} beside FILE]."),
    ] = None,
    question: Annotated[
        opt.Text, typer.Option(help="Its name in the store [default: --truth].")
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Remember nothing: these people are never asked again.")
    ] = False,
    keep: Annotated[
        opt.Texts,
        typer.Option(metavar="COLUMN", help="A column to copy as it is. May be repeated."),
    ] = None,
    levels: opt.Levels = None,
    yes: opt.Yes = None,
    no: opt.No = None,
    missing: opt.Missing = None,
    encoding: opt.Encoding = "utf-8",
    worksheet: opt.Worksheet = None,
    output: Output = None,
) -> None:
    """Randomise true answers, and write CSV with the id, the kept columns and "answer"."""
    from noisefit import rr
    from noisefit.cli.rr.specs import one_question
    from noisefit.rr import cells
    from noisefit.rr.coding import yes_no
    from noisefit.rr.exports import Export, file_options
    from noisefit.tabular.arrow import as_arrow, texts
    from noisefit.tabular.spelling import folded

    if once == (person is not None) or (once and (store or question)):
        raise NoisefitError(
            "Randomising the same people twice gives them away. Give --id COLUMN, so that each "
            "keeps their answer; or --once alone, if they will never be randomised again."
        )
    copied = list(dict.fromkeys([*([person] if person else []), *(keep or [])]))
    if {folded(truth), "answer"} & set(map(folded, copied)):
        raise NoisefitError('Neither the true answers nor a column called "answer" can be copied.')
    if output:
        check_writable(output)
    design = one_question(spec, levels)
    options = file_options(encoding, None, worksheet)
    export = Export.read(file, [truth, *copied], options, {truth: missing or ()})
    truths = export[truth]
    if isinstance(design, rr.Design):
        coding = rr.Coding(yes, no)
        truths = cells.with_gaps(
            yes_no(truths, f"column {quoted(truth)}", coding, confidential=True)
        )
    kept_in = None if once else store or file.with_name(DEFAULT_STORE)
    ids = export.text(person) if person else None
    answers = design.randomize(truths, ids=ids, store=kept_in, question=question or folded(truth))

    codes, names = cells.labelled(answers, "answers")
    said = texts([*names, ""]).take(as_arrow(codes % (len(names) + 1)))
    pieces = _as_csv({name: export.text(name) for name in copied} | {"answer": said})
    if output:
        with writing(output) as draft, draft.open("w", encoding="utf-8") as stream:
            stream.writelines(pieces)
    else:
        sys.stdout.writelines(pieces)
    remembered = f" Answers are remembered in {kept_in}; keep it." if kept_in else ""
    print(
        f"{len(codes):,} rows, {(codes < 0).sum():,} without an answer.{remembered}",
        file=sys.stderr,
    )


def _as_csv(columns: Mapping[str, Any]) -> Iterator[str]:
    """Arrow arrays of text, under a header."""
    yield _lines([name] for name in columns)
    for start in range(0, len(columns["answer"]), WRITTEN_ROWS):
        yield _lines(column.slice(start, WRITTEN_ROWS).to_pylist() for column in columns.values())


def _lines(columns: Iterable[list[str]]) -> str:
    safe = ([_inert(c) if c.startswith(FORMULA_STARTS) else c for c in cs] for cs in columns)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*safe, strict=True))
    return text.getvalue()


def _inert(cell: str) -> str:
    return cell if NEGATIVE.fullmatch(cell) else spreadsheet_text(cell)
