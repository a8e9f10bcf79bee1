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
VERSION = 1  # the first stores left it at 0, and have the same tables
WAIT_SECONDS = 60
BATCH = 900  # ids in one query; older SQLite allows 999 parameters
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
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
            _exchange(db, str(question), names, first)
            db.execute("COMMIT")
    except (OSError, sqlite3.Error) as error:
        raise NoisefitError(f"Can't use {path} as a store of answers: {error}.") from None
    return first[people]


def _enrol(db: sqlite3.Connection, path: Path, question: str, design: str) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        if db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise NoisefitError(f"{path} is some other database, not a store of answers.")
        for statement in SCHEMA:
            db.execute(statement)
    if (version := db.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
        raise NoisefitError(
            f"{path} is a store of answers in the newer format {version}. Upgrade noisefit; a new "
            "store would randomise the same people again."
        )
    db.execute("INSERT OR IGNORE INTO questions VALUES (?, ?)", (question, design))
    earlier = db.execute("SELECT design FROM questions WHERE question = ?", (question,))
    if earlier.fetchone()[0] != design:
        raise NoisefitError(
            f"{path} holds answers to {quoted(question)} under another design. Asking again would "
            "reveal more, so keep that design; or, if this is a new question, give it a new name."
        )


def _exchange(db: sqlite3.Connection, question: str, ids: Sequence[str], answers: Indices) -> None:
    """Put each stored answer in place of the fresh one, and store the others."""
    order = sorted(range(len(ids)), key=ids.__getitem__)  # so that each page is visited once
    for start in range(0, len(order), BATCH):
        places = order[start : start + BATCH]
        people = [ids[place] for place in places]
        lookup = "SELECT person, answer FROM answers WHERE question = ? AND person IN ({})"
        stored = dict(db.execute(lookup.format(",".join("?" * len(people))), [question, *people]))
        fresh = list(zip(people, answers[places].tolist(), strict=True))
        db.executemany(
            "INSERT INTO answers VALUES (?, ?, ?)",
            ((question, who, said) for who, said in fresh if said >= 0 and who not in stored),
        )
        answers[places] = [stored.get(who, said) for who, said in fresh]
