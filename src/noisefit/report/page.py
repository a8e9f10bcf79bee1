"""One self-contained page to publish beside a release."""

from hashlib import sha256
from os import PathLike
from pathlib import Path
from shlex import join

from jinja2 import Environment, PackageLoader, StrictUndefined

from noisefit import atomic
from noisefit.display.summary import level
from noisefit.display.text import printable
from noisefit.errors import NoisefitError, located
from noisefit.inference.intervals import check_alpha
from noisefit.inference.published import Release
from noisefit.plan import limits
from noisefit.plan.columns import Column, Numeric
from noisefit.record import codec
from noisefit.report.guarantee import how_strongly, what_is_protected
from noisefit.report.sections import Section, section_of

TITLE = "A differentially private release"
MOST_LEVELS = 30  # named for one column


def write_report(
    file: str | PathLike[str],
    output: str | PathLike[str],
    *,
    title: str = TITLE,
    covariates: object = None,
    alpha: float = 0.05,
    overwrite: bool = False,
) -> None:
    """Write an HTML page about a saved release. It is made from that file, so it costs no privacy.

    `covariates` is the table of public columns, for a regression that was released on them.
    """
    if isinstance(file, Release):
        raise NoisefitError("A report describes a release file. Save the release, and name it.")
    file, output = Path(file), Path(output)
    check_alpha(alpha)
    if output.suffix.lower() not in (".html", ".htm"):
        raise NoisefitError(f"A report is a web page, so {output} must end in .html.")
    atomic.check_writable(output, overwrite=overwrite)
    with located(str(file)):
        content = limits.read_within(file, limits.RELEASE_BYTES, "release")
        release = Release(codec.decode(content))
    sections = [section_of(release, name, covariates, alpha) for name in release.analyses]
    plan, promise = release.plan, release.guarantee
    page = _TEMPLATES.get_template("page.html.j2").render(
        title=title,
        file=file.name,
        digest=sha256(content).hexdigest(),
        contents=release.contents,
        level=level(alpha),
        protected=what_is_protected(promise, plan),
        strength=how_strongly(promise, plan),
        sections=sections,
        columns=[(name, _declared(column)) for name, column in plan.used_columns().items()],
        **_examples(file.name, sections[0]),
    )
    with atomic.writing(output, overwrite=overwrite) as draft:
        draft.write_text(page, encoding="utf-8")


def _declared(column: Column) -> str:
    """What the plan did to a column's values."""
    if isinstance(column, Numeric):
        ends = [str(end) if column.is_date else f"{end:,}" for end in (column.min, column.max)]
        said = [f"Clamped to between {ends[0]} and {ends[1]}."]
    else:
        more = len(column.labels) - MOST_LEVELS
        listed = ", ".join(column.labels[:MOST_LEVELS]) + f" and {more:,} more" * (more > 0)
        said = [f"One of: {listed}."]
    if column.missing:
        said.append(f"Counted as missing: {', '.join(map(str, column.missing[:MOST_LEVELS]))}.")
    if column.otherwise is not None:
        said.append(f"Anything else counts as {column.otherwise}.")
    return " ".join([*said, *["Public, and not protected."] * column.public])


def _examples(file: str, first: Section) -> dict[str, list[str]]:
    """Code to paste, in which a stranger's names are quoted."""
    needs = first.needs_covariates
    words = ["noisefit", "fit", *["--covariates", "public.csv"] * needs]
    words += ["--"] * any(word.startswith("-") for word in (file, first.name))
    python = [
        "import noisefit as nf",
        f"release = nf.load({file!r})",
        f"print(release.fit({first.name!r}{', covariates=' * needs}{repr('public.csv') * needs}))",
    ]
    return {"shell": [join([*words, file, first.name])], "python": python}


_TEMPLATES = Environment(
    loader=PackageLoader("noisefit.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: printable(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
)
