"""Every example in the README, the manual and the docstrings is run.

Each page runs from top to bottom in an empty folder. Its `python` blocks share their names. In a
`console` or `sh` block, the `noisefit` and `cd` commands run, and must succeed unless the output
shown starts with "error:". A comment on the line before a block changes that:

    <!-- file: plan.toml -->      the block is written to that file
    <!-- not run: the reason -->  the block is skipped
"""

import doctest
import pkgutil
import re
import shlex
import sys
from contextlib import chdir, redirect_stdout
from importlib import import_module
from io import BytesIO, TextIOWrapper
from os import chdir as change_folder
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import typer
from markdown_it import MarkdownIt

import noisefit as nf
from noisefit.cli.app import app, main
from noisefit.plan import analysis, columns, document, limits, one_shot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(nf.__path__, "noisefit.")
    if ">>> " in Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
]


def run_page(text, name):
    names, comment = {"__name__": "__main__"}, ""
    for token in MarkdownIt().parse(text):
        if token.type == "fence" and not re.match(r"<!-- not run: \w", comment):
            if file := re.match(r"<!-- file: (\S+) -->", comment):
                Path(file[1]).write_text(token.content, encoding="utf-8")
            elif token.info == "python":  # padded, so that a traceback gives the page's own line
                exec(compile("\n" * (token.map[0] + 1) + token.content, name, "exec"), names)
            elif token.info in ("console", "sh", "bash", "shell"):
                run_commands(token.content, "$ " * (token.info == "console"))
        comment = token.content if token.type == "html_block" else ""


def run_commands(block, prompt):
    lines = block.replace("\\\n", " ").splitlines()
    for line, after in zip(lines, [*lines[1:], ""], strict=True):
        if re.match(rf"{re.escape(prompt)}(cd|(\S*/)?noisefit) ", line):
            program, *words = shlex.split(line.removeprefix(prompt), comments=True)
            if program == "cd" and words != ["noisefit"]:  # that one follows a git clone
                change_folder(*words)
            elif program != "cd":
                assert status_of(words) == (2 if after.startswith("error:") else 0), line


def status_of(words):
    """In this process, as a new one for each command would take most of the time."""
    words, file = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    with (
        pytest.MonkeyPatch.context() as patch,
        Path(file).open("w", encoding="utf-8")
        if file
        else TextIOWrapper(BytesIO(), "utf-8") as output,
        redirect_stdout(output),
        pytest.raises(SystemExit) as stopped,
    ):
        patch.setattr(sys, "argv", ["noisefit", *words])
        main()
    return stopped.value.code


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path):
    with chdir(tmp_path):
        yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page):
    run_page(page.read_text(encoding="utf-8"), str(page))


@pytest.mark.parametrize(
    "block",
    ["python\nassert False", "console\n$ noisefit fit absent.json", "sh\nnoisefit --no-such-thing"],
)
def test_a_broken_example_is_noticed(block):
    run_page(f"<!-- not run: broken -->\n```{block}\n```", "page")
    with pytest.raises(AssertionError):
        run_page(f"```{block}\n```", "page")


@pytest.mark.parametrize("module", MODULES)
def test_a_modules_examples_run(module):
    results = doctest.testmod(import_module(module))
    assert results.attempted > 0
    assert results.failed == 0


def test_the_manual_builds_with_every_page_listed_and_no_broken_link(tmp_path):
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path), strict=True))


def test_the_plan_reference_has_every_key_and_limit():
    page = (ROOT / "docs/plan.md").read_text(encoding="utf-8")
    records = [analysis.Privacy, columns.Numeric, columns.Categorical, columns.FileOptions]
    records += [*document.KINDS.values(), one_shot.OneShot]
    assert [k for record in records for k in record.__struct_fields__ if f"`{k}`" not in page] == []
    for name, most in vars(limits).items():
        if name.isupper():
            stated = f"{most >> 20} MiB" if name.endswith("BYTES") else f"{most:,}"
            assert f"| {stated.replace('e+', 'e')} |" in page, name


def test_the_api_reference_has_every_name_command_and_option():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    members = {*vars(nf.Release), *vars(nf.Fit)} - {*nf.Fit.__dataclass_fields__}
    methods = [name for name in members if not name.startswith("_")]
    commands = typer.main.get_command(app).commands
    options = [
        option.opts[0]
        for command in commands.values()
        for option in command.params
        if option.opts[0].startswith("-")
    ]
    wanted = [*nf.__all__, *methods, *commands, *options]
    assert [name for name in wanted if not re.search(rf"[`. ]{name}\b", page)] == []
