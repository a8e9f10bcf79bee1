"""The ledger: one SQLite file for each data set, holding every charge with the release it bought.

Both are stored in one transaction, before the release is shown to anyone. So a crash can neither
hide a spend nor lose what was paid for, and of two releases that race, only one gets the last of
the budget. Nothing confidential is stored.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

from noisefit.atomic import check_writable
from noisefit.errors import NoisefitError, located
from noisefit.privacy.spending import Account, Amount, Charge, Protection, Request

APPLICATION_ID = int.from_bytes(b"nfit")
VERSION = 1
LOCK_SECONDS = 60  # others hold the lock only while they store a finished release
SCHEMA = (  # a cost is an exact fraction, as text
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE protection (neighbors TEXT NOT NULL, person TEXT, public TEXT NOT NULL)",
    "CREATE TABLE limits (number INTEGER PRIMARY KEY, time TEXT NOT NULL, epsilon REAL NOT NULL,"
    " delta REAL NOT NULL, cost TEXT NOT NULL)",
    "CREATE TABLE charges (number INTEGER PRIMARY KEY, time TEXT NOT NULL, epsilon REAL NOT NULL,"
    " delta REAL NOT NULL, cost TEXT NOT NULL, analyses TEXT NOT NULL, content BLOB NOT NULL)",
)


@dataclass(frozen=True)
class Ledger:
    """The file appears with the first charge, whose plan sets its limit and its protection."""

    path: Path

    @property
    def files(self) -> list[Path]:
        """Its own name, and those that SQLite takes or removes beside it."""
        return [Path(f"{self.path.resolve()}{end}") for end in ("", "-journal", "-wal", "-shm")]

    def check(self, request: Request) -> None:
        """Refuse, before any data is read, a release that `charge` would refuse afterwards."""
        check_writable(self.path, overwrite=True)
        account = None
        if os.path.lexists(self.path):
            with self._transaction(writes=True) as database:
                account = _account(database)
        with located(str(self.path)):
            (account or Account.opened_by(request)).admit(request)

    def charge(self, request: Request, analyses: str, content: bytes) -> int:
        """Pay for a release and keep it, or do neither. Returns its number."""
        with self._transaction(writes=True, creates=True) as database:
            account = _account(database) or _open(database, Account.opened_by(request))
            cost, amount = account.admit(request), request.amount
            row = (_now(), amount.epsilon, amount.delta, str(cost), analyses, content)
            added = database.execute("INSERT INTO charges VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            return int(added.lastrowid or 0)

    def account(self) -> Account:
        with self._transaction() as database:
            return _existing(database)

    def content(self, number: int) -> bytes:
        """The file of a release that was paid for."""
        with self._transaction() as database:
            numbers = [charge.number for charge in _existing(database).charges]
            if number not in numbers:
                raise NoisefitError(f"There is no release {number}; the last is {len(numbers)}.")
            found = database.execute("SELECT content FROM charges WHERE number = ?", [number])
            return bytes(found.fetchone()[0])

    def set_limit(self, limit: Amount) -> None:
        """The only way in which a limit changes. Earlier limits stay on record."""
        with self._transaction(writes=True) as database:
            account = _existing(database)
            if limit.cost < account.spent:
                raise NoisefitError(f"More than {limit} has been spent already.")
            _add_limit(database, limit)

    @contextmanager
    def _transaction(
        self, *, writes: bool = False, creates: bool = False
    ) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.absolute().as_uri()}?mode={'rwc' if creates else 'rw'}"
        with located(str(self.path)):
            if not creates and not os.path.lexists(self.path):
                raise NoisefitError("There is no such ledger. The first release makes one.")
            try:
                connection = sqlite3.connect(address, LOCK_SECONDS, isolation_level=None, uri=True)
                with closing(connection) as database:  # closing rolls back what is uncommitted
                    database.execute("PRAGMA synchronous = EXTRA")  # a commit outlives a power cut
                    database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                    yield database
                    database.execute("COMMIT")
            except sqlite3.Error as error:
                raise NoisefitError(
                    f"The ledger can't be used: {error}. Nothing was spent or released."
                ) from None


def _account(database: sqlite3.Connection) -> Account | None:
    """None for a blank file, which a crash during the first charge may leave."""
    application, version, tables = (
        database.execute(question).fetchone()[0]
        for question in ("PRAGMA application_id", "PRAGMA user_version", "PRAGMA schema_version")
    )
    if not (application or version or tables):
        return None
    if application != APPLICATION_ID:
        raise NoisefitError("This is a database, but not a noisefit ledger.")
    if version > VERSION:
        raise NoisefitError(f"This ledger has the newer format {version}. Upgrade noisefit.")
    try:
        ((neighbors, person, public),) = database.execute("SELECT * FROM protection")
        *_, (epsilon, delta, limit) = database.execute(
            "SELECT epsilon, delta, cost FROM limits ORDER BY number"
        )
        rows = database.execute(
            "SELECT number, time, epsilon, delta, cost, analyses FROM charges ORDER BY number"
        )
        return Account(
            Protection(neighbors, person, tuple(json.loads(public))),
            Amount(float(epsilon), float(delta), Fraction(limit)),
            tuple(Charge(n, t, float(e), float(d), Fraction(c), a) for n, t, e, d, c, a in rows),
        )
    except (ValueError, TypeError, ZeroDivisionError):
        raise NoisefitError("The ledger is damaged. Restore it from a backup.") from None


def _existing(database: sqlite3.Connection) -> Account:
    if (account := _account(database)) is None:
        raise NoisefitError("Nothing has been charged to this ledger yet.")
    return account


def _open(database: sqlite3.Connection, account: Account) -> Account:
    for statement in SCHEMA:
        database.execute(statement)
    protection = account.protection
    row = (protection.neighbors, protection.person, json.dumps(protection.public))
    database.execute("INSERT INTO protection VALUES (?, ?, ?)", row)
    _add_limit(database, account.limit)
    return account


def _add_limit(database: sqlite3.Connection, limit: Amount) -> None:
    row = (_now(), limit.epsilon, limit.delta, str(limit.cost))
    database.execute("INSERT INTO limits VALUES (NULL, ?, ?, ?, ?)", row)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
