"""Reading TOML that may come from a stranger, with messages that show the line at fault."""

import io
import re
import tomllib
from typing import Any

from noisefit.errors import NoisefitError, quoted

DEEPEST = 8  # a plan's own tables and lists nest five deep
# A key such as a.b.c with 32 parts. The time that tomllib takes grows with their square.
LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")


def read_toml(content: bytes, what: str = "plan") -> dict[str, Any]:
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise NoisefitError(f"A {what} is a TOML file saved as UTF-8; this is not.") from None
    if LONG_KEY.search(text):
        raise too_deep(what)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep(what) from None
    except ValueError as error:
        number = re.search(r"at line (\d+),", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else ""
        shown = f" The line is {quoted(line)}." if line else ""
        if "(at end of document)" in str(error):
            last = text.rstrip().rpartition("\n")[2]
            shown = f" A value, bracket or quote is unfinished. The last line is {quoted(last)}."
        raise NoisefitError(f"The {what} is not valid TOML: {error}.{shown}") from None


def too_deep(what: str) -> NoisefitError:
    return NoisefitError(f"A {what}'s tables and lists may nest at most {DEEPEST} deep.")
