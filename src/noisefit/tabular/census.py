"""A count of what became of every cell of a table. It is confidential, like the cells."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from noisefit.arrays import Columns
from noisefit.errors import NoisefitError
from noisefit.plan.columns import Column, Numeric, present
from noisefit.tabular.arrow import as_text
from noisefit.tabular.casting import clamped, reading
from noisefit.tabular.cells import complaint, remedy
from noisefit.tabular.chunks import Chunk
from noisefit.tabular.layout import Layout
from noisefit.tabular.people import MISSING_ID, canonical_ids
from noisefit.tabular.readings import MOST_FAULTS, Reading
from noisefit.tabular.spelling import Misfit


@dataclass(repr=False)
class Tally:
    """One column's cells: how many met each fate, and the first few that were refused."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)  # messages, by the cell's text
    remedy: str = ""


@dataclass(repr=False)
class Census:
    rows: int = 0
    tallies: dict[str, Tally] = field(default_factory=dict)
    ragged: list[str] = field(default_factory=list)
    ids: list[pa.Array] = field(default_factory=list)

    @property
    def people(self) -> int:
        return len(pa.chunked_array(self.ids, pa.string()).unique().drop_null())

    def add(self, chunk: Chunk, layout: Layout) -> Columns:
        """Count a chunk in, and give its typed columns, in which a refused cell is missing."""
        self.rows += chunk.length
        self.ragged += chunk.ragged[: MOST_FAULTS - len(self.ragged)]
        if layout.person is not None:
            self._add_ids(chunk, layout.person)
        columns = {}
        for name, column in layout.columns.items():
            tally = self.tallies.setdefault(name, Tally())
            try:
                found = reading(chunk, name, layout)
            except NoisefitError as error:  # the column's type is the fault, not any one cell
                tally.counts.update(cells=chunk.length, refused=chunk.length)
                tally.examples.setdefault("", str(error))
                continue
            tally.counts.update(_fates(found, column))
            for fault in found.faults:
                if fault.text not in tally.examples and len(tally.examples) < MOST_FAULTS:
                    wrong = complaint(fault.text, fault.error, column)
                    tally.examples[fault.text] = f"{chunk.place(fault.row)}: {wrong}"
                if isinstance(fault.error, Misfit):
                    tally.remedy = remedy(column)
            columns[name] = clamped(found.values, column)
        return columns

    def _add_ids(self, chunk: Chunk, name: str) -> None:
        ids, absent = canonical_ids(chunk.cells[name])
        self.ids.append(as_text(ids.unique()))
        tally = self.tallies.setdefault(name, Tally())
        tally.counts.update(cells=chunk.length, refused=len(absent))
        if len(absent) and not tally.examples:
            tally.examples[""] = f"{chunk.place(int(absent[0]))}: {MISSING_ID}"


def _fates(found: Reading, column: Column) -> Mapping[str, int]:
    values = found.values
    fates = {
        "cells": len(values),
        "missing": len(values) - int(np.count_nonzero(present(values))) - found.refused,
        "replaced": found.replaced,
        "refused": found.refused,
    }
    if isinstance(column, Numeric):
        fates["below"] = int(np.count_nonzero(values < column.low))
        fates["above"] = int(np.count_nonzero(values > column.high))
    return fates
