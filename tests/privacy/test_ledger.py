import re
import sqlite3
from contextlib import closing
from fractions import Fraction

import pytest

from noisefit.errors import NoisefitError
from noisefit.privacy.ledger import Ledger
from noisefit.privacy.spending import Account, Amount, Charge, Protection, Request

ROWS, REPLACED = Protection("add-remove"), Protection("replace")
AGE_PUBLIC = Protection("private-columns", public=("age",))


def request(epsilon, total=None, protection=ROWS, delta=1e-6):
    return Request(Amount.of(epsilon, delta), protection, total and Amount.of(total, delta))


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "a b?#%.ledger")


def altered(ledger, statement):
    with closing(sqlite3.connect(ledger.path)) as database, database:
        database.execute(statement)


def test_a_total_of_one_admits_73_releases_at_a_tenth(ledger):
    for number in range(1, 74):
        assert ledger.charge(request(0.1, total=1), "mean", b"%d" % number) == number
    with pytest.raises(NoisefitError, match="overspend"):
        ledger.charge(request(0.1, total=1), "mean", b"74")
    assert len(ledger.account().charges) == 73
    assert 0.99 < ledger.account().epsilon_spent <= 1
    assert ledger.content(40) == b"40"


def test_the_default_total_is_the_first_plans_own_budget(ledger):
    ledger.charge(request(1), "mean", b"")
    with pytest.raises(NoisefitError, match="Nothing is left"):
        ledger.check(request(1e-4))


def test_checking_makes_no_file_and_sets_no_limit(ledger):
    ledger.check(request(1))
    with pytest.raises(NoisefitError, match="raise the total"):
        ledger.check(request(2, total=1))
    assert not list(ledger.path.parent.iterdir())


@pytest.mark.parametrize("edited", [request(1, total=50), request(50), request(1, 1, delta=0.01)])
def test_editing_a_plan_never_raises_the_limit(ledger, edited):
    ledger.charge(request(1), "mean", b"")
    for attempt in (ledger.check, lambda asked: ledger.charge(asked, "mean", b"")):
        with pytest.raises(NoisefitError, match="never raises"):
            attempt(edited)
    assert ledger.account().limit == Amount.of(1, 1e-6)


def test_a_plans_lower_total_is_honoured_without_changing_the_ledger(ledger):
    ledger.charge(request(1, total=3), "mean", b"")
    with pytest.raises(NoisefitError, match=r"total is ε = 1\.2,"):
        ledger.check(request(1, total=1.2))
    ledger.charge(request(1), "mean", b"")


def test_a_limit_is_raised_explicitly_and_never_set_below_what_is_spent(ledger):
    ledger.charge(request(1), "mean", b"")
    ledger.set_limit(Amount.of(2, 1e-6))
    ledger.charge(request(1), "mean", b"")
    with pytest.raises(NoisefitError, match="spent already"):
        ledger.set_limit(Amount.of(1.2, 1e-6))


@pytest.mark.parametrize("protection", [ROWS, REPLACED])
def test_the_room_that_a_refusal_states_is_the_room_that_there_is(ledger, protection):
    ledger.charge(request(1, total=1.5, protection=protection), "mean", b"")
    with pytest.raises(NoisefitError) as refusal:
        ledger.check(request(1.4))
    room = float(re.search(r"room for ε = ([\d.]+)\. ", str(refusal.value))[1])
    ledger.check(request(room))
    with pytest.raises(NoisefitError):
        ledger.check(request(room * 1.002))


@pytest.mark.parametrize("total", [1.0, 1234.56789, 9_999_999.0])
def test_the_room_left_is_rounded_down_as_printed(total):
    spent = Charge(1, "", 0.5, 1e-6, Amount.of(0.5, 1e-6).cost, "")
    account = Account(ROWS, Amount.of(total, 1e-6), (spent,))
    assert float(f"{account.epsilon_left:g}") == account.epsilon_left > 0.8 * total
    account.admit(request(account.epsilon_left))


@pytest.mark.parametrize(
    ("kept", "asked", "price"),
    [
        (REPLACED, ROWS, 4),
        (AGE_PUBLIC, ROWS, 4),
        (AGE_PUBLIC, REPLACED, 1),
        (AGE_PUBLIC, Protection("private-columns"), 1),
        (Protection("replace", "id"), Protection("add-remove", "id"), 4),
    ],
)
def test_a_release_under_another_definition_is_charged_what_it_implies(kept, asked, price):
    assert kept.price(Fraction(1), asked) == price


@pytest.mark.parametrize(
    ("kept", "asked"),
    [
        (ROWS, REPLACED),
        (ROWS, AGE_PUBLIC),
        (REPLACED, Protection("private-columns")),
        (AGE_PUBLIC, Protection("private-columns", public=("age", "sex"))),
        (Protection("add-remove", "id"), ROWS),
        (ROWS, Protection("add-remove", "id")),
        (Protection("add-remove", "id"), Protection("add-remove", "household")),
    ],
)
def test_a_release_that_implies_nothing_for_the_ledger_is_refused(ledger, kept, asked):
    ledger.charge(request(0.1, total=9, protection=kept), "mean", b"")
    with pytest.raises(NoisefitError, match="The ledger protects"):
        ledger.charge(request(0.1, protection=asked), "mean", b"")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 2", "newer format"),
        ("PRAGMA application_id = 0", "not a noisefit ledger"),
        ("UPDATE charges SET cost = 'much'", "damaged"),
        ("DELETE FROM limits", "damaged"),
        ("DROP TABLE charges", "can't be used"),
    ],
)
def test_a_ledger_that_cannot_be_understood_admits_nothing(ledger, statement, message):
    ledger.charge(request(0.1, total=9), "mean", b"")
    altered(ledger, statement)
    with pytest.raises(NoisefitError, match=message):
        ledger.check(request(0.1))


@pytest.mark.parametrize("kept", [2, 50, 5000, -4096])
def test_a_truncated_ledger_is_not_taken_for_a_new_one(ledger, kept):
    ledger.charge(request(1), "mean", b"x" * 20_000)
    ledger.path.write_bytes(before := ledger.path.read_bytes()[:kept])
    with pytest.raises(NoisefitError):
        ledger.charge(request(1), "mean", b"")
    assert ledger.path.read_bytes() == before


def test_another_file_is_left_as_it_is(ledger):
    ledger.path.write_text("age,sex\n34,f\n" * 50)
    with pytest.raises(NoisefitError, match="not a database"):
        ledger.charge(request(1), "mean", b"")
    assert ledger.path.read_text() == "age,sex\n34,f\n" * 50
