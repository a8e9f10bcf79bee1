"""A survey's export, as Qualtrics, SurveyMonkey, LimeSurvey and REDCap write it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from noisefit.arrays import Mask, Vector
from noisefit.errors import NoisefitError, check_choice, quoted, suggestion
from noisefit.plan.columns import FileOptions
from noisefit.rr import cells
from noisefit.rr.coding import Coding, yes_no
from noisefit.tabular.spelling import Decimals

if TYPE_CHECKING:
    import pandas as pd

QUALTRICS_MARK = '{"ImportId"'  # begins each cell of the last of its three header rows
SURVEYMONKEY_MARKS = ("Response", "Open-Ended Response")  # in its second header row
PLAN_ADVICE = re.compile(r'(?:in the plan, )?under \[file\][:,] (?:as in )?(\w+) = (".*?")')


@dataclass(frozen=True, eq=False, repr=False)
class Export:
    """The respondents' rows, every cell as text."""

    path: Path
    options: FileOptions
    named: Sequence[str]
    table: Any  # an Arrow table
    missing: Mapping[str, Sequence[Any]]  # by column, the codes that mean skipped

    @classmethod
    def read(
        cls,
        path: Path,
        names: Sequence[str],
        options: FileOptions,
        missing: Mapping[str, Sequence[Any]] | None = None,
        where: Mapping[str, Sequence[str]] | None = None,
    ) -> Export:
        """`where` keeps the rows in which each column has one of its listed values."""
        from noisefit.tabular.files import read_text

        if not path.exists():
            raise NoisefitError(f"There is no file {path}.")
        named = list(dict.fromkeys([*names, *(where or {})]))
        try:
            table = read_text(path, named, options)
        except NoisefitError as error:  # the reader's advice is for a steward, who has a plan
            advice = PLAN_ADVICE.sub(r"with --\1 \2 (in Python, \1=\2)", str(error))
            raise NoisefitError(advice) from None
        table = table.slice(_extra_header_rows(table.slice(0, 2).to_pylist()))
        for name, values in (where or {}).items():
            table = table.filter(_holding(table[name], name, values))
        return cls(path, options, named, table, missing or {})

    def __getitem__(self, name: str) -> Any:
        """A column, with the cells that mean "skipped" emptied."""
        if not self.missing.get(name):
            return self.table[name]
        codes, names = cells.labelled(self.table[name], name)
        skips = cells.spellings(self.missing[name])
        kept = [
            "" if word in skips else n
            for n, word in zip(names, cells.spellings(names), strict=True)
        ]
        return np.array([*kept, ""], object)[codes]

    def numbers(self, name: str) -> Vector:
        return cells.numbers(self[name], f"column {quoted(name)}", self.decimals)

    @cached_property
    def decimals(self) -> Decimals:
        """The decimal mark to expect, which the file's separator suggests if none is declared."""
        from noisefit.tabular.files import file_chunks
        from noisefit.tabular.layout import Layout

        layout = Layout({}, options=self.options, text=tuple(self.named))
        with closing(file_chunks(self.path, layout)) as chunks:  # type: ignore[type-var]
            return next((read().decimals for read in chunks), Decimals.USUALLY_POINT)


def _extra_header_rows(rows: Sequence[Mapping[str, str]]) -> int:
    for count, row in enumerate(rows, 1):
        if any(cell.lstrip().startswith(QUALTRICS_MARK) for cell in row.values()):
            return count
    first = [cell.strip() for cell in rows[0].values()] if rows else []
    return int("" in first and any(cell in SURVEYMONKEY_MARKS for cell in first))


def _holding(column: Any, name: str, values: Sequence[str]) -> Mask:
    codes, names = cells.labelled(column, name)
    words, wanted = cells.spellings(names), cells.spellings(values)
    for value, word in zip(values, wanted, strict=True):
        if word and word not in words:
            raise NoisefitError(
                f"No row has {quoted(value)} in column {quoted(name)}. {suggestion(value, names)}"
            )
    return np.asarray(np.array([word in wanted for word in [*words, ""]])[codes])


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
    export = Export.read(Path(path), [answer], options, {answer: list(cells.at_least_one(missing))})
    columns = {name: _typed(export, name) for name in export.table.column_names}
    said = yes_no(export[answer], f"column {quoted(answer)}", Coding(yes, no))
    return pd.DataFrame(columns | {answer: cells.with_gaps(said)})


def file_options(encoding: str, decimal: Any, sheet: str | None) -> FileOptions:
    if decimal is not None:
        check_choice("decimal mark", decimal, (".", ","))
    return FileOptions(encoding=encoding, decimal=decimal, sheet=sheet)


def _typed(export: Export, name: str) -> Any:
    codes, names = cells.labelled(export[name], name)
    text = np.array([*names, None], object)[codes]
    if any(
        label.isdigit() and (len(label) > 15 or label != str(int(label)))
        for label in names
        if label.isascii()
    ):
        return text
    try:
        return export.numbers(name)
    except NoisefitError:
        return text
