"""Randomised answers kept by person, so that asking again reveals nothing new.

The store holds ids and randomised answers. It never holds a true answer.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from noisefit.arrays import Indices
from noisefit.errors import NoisefitError, quoted
from noisefit.rr import cells

APPLICATION_ID = 0x6E667272  # "nfrr": tells a store from any other SQLite file
WAIT_SECONDS = 60
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    "CREATE TABLE questions (question TEXT PRIMARY KEY, design TEXT NOT NULL)",
    "CREATE TABLE answers (question TEXT, person TEXT, answer INTEGER NOT NULL,"
    " PRIMARY KEY (question, person)) WITHOUT ROWID",
)


def remembered(
    fresh: Indices,
    ids: Iterable[Any] | None,
    store: str | PathLike[str] | None,
    question: str,
    levels: Sequence[str],
    chances: Sequence[Fraction],
) -> Indices:
    """Each person's first answer, which is on disk before any is handed back. -1 is no answer."""
    if ids is None and store is None:
        return fresh
    if ids is None or store is None:
        raise NoisefitError("ids and store go together: the store keeps each id's answer.")
    people, names = cells.labelled(cells.at_least_one(ids), "ids")
    cells.check_length(people, len(fresh), "ids")
    if (people < 0).any():
        raise NoisefitError(f"ids: row {np.argmax(people < 0) + 1:,} has none, and needs one.")
    first = np.full(len(names), -1)
    answered = np.flatnonzero(fresh >= 0)
    asked, places = np.unique(people[answered], return_index=True)
    first[asked] = fresh[answered[places]]
    # In hexadecimal, since Python refuses to spell very long numbers in decimal.
    design = json.dumps([levels, [f"{c.numerator:#x}/{c.denominator:#x}" for c in chances]])
    path = Path(store)
    try:
        if not path.exists():
            path.touch(mode=0o600)
        with closing(sqlite3.connect(path.absolute(), WAIT_SECONDS, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")  # two runs at once must agree on a person's answer
            _enrol(db, path, str(question), design)
            kept = _exchange(db, str(question), dict(zip(names, first.tolist(), strict=True)))
            db.execute("COMMIT")
    except (OSError, sqlite3.Error) as error:
        raise NoisefitError(f"Can't use {path} as a store of answers: {error}.") from None
    return np.array(kept, dtype=np.int64)[people]


def _enrol(db: sqlite3.Connection, path: Path, question: str, design: str) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        if db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise NoisefitError(f"{path} is some other database, not a store of answers.")
        for statement in SCHEMA:
            db.execute(statement)
    db.execute("INSERT OR IGNORE INTO questions VALUES (?, ?)", (question, design))
    earlier = db.execute("SELECT design FROM questions WHERE question = ?", (question,))
    if earlier.fetchone()[0] != design:
        raise NoisefitError(
            f"{path} holds answers to {quoted(question)} under another design. Asking again would "
            "reveal more, so keep that design; or, if this is a new question, give it a new name."
        )


def _exchange(db: sqlite3.Connection, question: str, offered: dict[str, int]) -> list[int]:
    db.executemany(
        "INSERT OR IGNORE INTO answers VALUES (?, ?, ?)",
        ((question, person, answer) for person, answer in sorted(offered.items()) if answer >= 0),
    )
    lookup = "SELECT answer FROM answers WHERE question = ? AND person = ?"
    return [(db.execute(lookup, (question, person)).fetchone() or [-1])[0] for person in offered]
