"""What a plan asks of a ledger, and which ledger that is."""

from os.path import expanduser
from pathlib import Path

from noisefit.plan.document import Plan
from noisefit.privacy.ledger import Ledger
from noisefit.privacy.spending import Amount, Protection, Request

DEFAULT_NAME = "noisefit.ledger"


def ledger_of(plan: Plan) -> Ledger | None:
    """A plan read from a file always has one. A plan built in code has one if it names it."""
    named = plan.privacy.ledger
    if plan.path is None and named is None:
        return None
    folder = Path.cwd() if plan.path is None else plan.path.parent
    return Ledger(folder / expanduser(named or DEFAULT_NAME))  # noqa: PTH111 (Path raises on "~name")


def request_of(plan: Plan) -> Request:
    privacy, total = plan.privacy, plan.privacy.total
    public = tuple(sorted(name for name, column in plan.columns.items() if column.public))
    return Request(
        Amount.of(privacy.epsilon, privacy.delta),
        Protection(privacy.neighbors, privacy.person, public),
        None if total is None else Amount.of(total.epsilon, total.delta),
    )
