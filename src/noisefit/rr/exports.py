"""A survey's export, as Qualtrics, SurveyMonkey, LimeSurvey and REDCap write it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from noisefit.arrays import Vector
from noisefit.errors import NoisefitError, check_choice, quoted, suggestion
from noisefit.plan.columns import FileOptions
from noisefit.rr import cells
from noisefit.rr.coding import Coding, yes_no
from noisefit.tabular.spelling import Decimals

if TYPE_CHECKING:
    import pandas as pd

CODE = r"^[\s\pZ]*(0\d+|\d{16,})(\.(0|00|0000+))?[\s\pZ]*$"  # as a number, it would lose digits
PLAN_ADVICE = re.compile(r'(?:in the plan, )?under \[file\][:,] (?:as in )?(\w+) = (".*?")')


@dataclass(frozen=True, eq=False, repr=False)
class Export:
    """The respondents' rows."""

    table: Any  # an Arrow table of text, and of numbers where the file stores them as such
    decimals: Decimals  # the mark to expect, which the file's separator suggests if undeclared
    missing: Mapping[str, Sequence[Any]]  # by column, the codes that mean skipped

    @classmethod
    def read(
        cls,
        path: Path,
        names: Sequence[str],
        options: FileOptions,
        missing: Mapping[str, Sequence[Any]] | None = None,
        where: Mapping[str, Sequence[str]] | None = None,
        *,
        everything: bool = False,
    ) -> Export:
        """`where` keeps the rows in which each column has one of its listed values."""
        from noisefit.rr.export_files import read_rows

        if not path.exists():
            raise NoisefitError(f"There is no file {path}.")
        named = list(dict.fromkeys([*names, *(where or {})]))
        try:
            table, decimals = read_rows(path, named, options, everything=everything)
        except NoisefitError as error:  # the reader's advice is for a steward, who has a plan
            advice = PLAN_ADVICE.sub(r"with --\1 \2 (in Python, \1=\2)", str(error))
            raise NoisefitError(advice) from None
        for name, values in (where or {}).items():
            table = table.filter(_holding(table[name], name, values))
        return cls(table, decimals, missing or {})

    def __getitem__(self, name: str) -> Any:
        """A column, with the cells that mean "skipped" emptied."""
        from noisefit.rr.export_files import emptied

        skips = self.missing.get(name)
        return emptied(self.table[name], skips) if skips else self.table[name]

    def text(self, name: str) -> Any:
        """A column as the file spells it."""
        from noisefit.rr.export_files import spelt

        return spelt(self.table[name])

    def numbers(self, name: str) -> Vector:
        return cells.numbers(self[name], f"column {quoted(name)}", self.decimals)


def _holding(column: Any, name: str, values: Sequence[str]) -> Any:
    from noisefit.rr.export_files import as_mask

    codes, names = cells.labelled(column, name)
    words, wanted = cells.spellings(names), cells.spellings(values)
    for value, word in zip(values, wanted, strict=True):
        if word and word not in words:
            raise NoisefitError(
                f"No row has {quoted(value)} in column {quoted(name)}. {suggestion(value, names)}"
            )
    return as_mask(np.array([word in wanted for word in [*words, ""]])[codes])


def read_export(
    path: str | PathLike[str],
    answer: str,
    *,
    yes: Any = None,
    no: Any = None,
    missing: Any = (),
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """A survey tool's export, without its extra header rows.

    The `answer` column becomes 1, 0 and NaN. Any other becomes numbers if all its cells are
    numbers (and none has a leading zero, as codes do), and otherwise stays text.
    """
    import pandas as pd

    options = file_options(encoding, decimal, sheet)
    skips = {answer: list(cells.at_least_one(missing))}
    export = Export.read(Path(path), [answer], options, skips, everything=True)
    columns = {name: _typed(export, name) for name in export.table.column_names}
    said = yes_no(export[answer], f"column {quoted(answer)}", Coding(yes, no))
    return pd.DataFrame(columns | {answer: cells.with_gaps(said)})


def file_options(encoding: str, decimal: Any, sheet: str | None) -> FileOptions:
    if decimal is not None:
        check_choice("decimal mark", decimal, (".", ","))
    return FileOptions(encoding=encoding, decimal=decimal, sheet=sheet)


def _typed(export: Export, name: str) -> Any:
    import pyarrow.compute as pc

    written = export.text(name)
    if not pc.any(pc.match_substring_regex(written, CODE)).as_py():
        with suppress(NoisefitError):
            return export.numbers(name)
    codes, names = cells.labelled(written, name)
    return np.array([*names, None], object)[codes]
