"""The `noisefit` program."""

import atexit
import gc
import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

import noisefit
from noisefit.cli import commands
from noisefit.display.text import printable
from noisefit.errors import NoisefitError

USER_MISTAKE = 2
COLLECT_AFTER = 50_000  # new objects; at Python's 700, imports spend much of their time collecting

# Typer's own tracebacks print local variables, which may hold confidential rows.
app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"noisefit {noisefit.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Honest confidence intervals and tests from privatised data."""


for _module in pkgutil.iter_modules(commands.__path__):
    _command = import_module(f"{commands.__name__}.{_module.name}").command
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_module.name)
    else:
        app.command(_module.name)(_command)


def main() -> None:
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)  # spares the exit several searches of every module for garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # an ε must not end a run that has been paid for
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="noisefit")
    except NoisefitError as error:
        lines = f"error: {error}".split("\n")  # which may quote a stranger's release
        print(*map(printable, lines), sep="\n", file=sys.stderr)
        sys.exit(USER_MISTAKE)
