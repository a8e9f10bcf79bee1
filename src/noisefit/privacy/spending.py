"""Whether one more release fits under a lifetime limit. Pure; `ledger.py` keeps the accounts."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from fractions import Fraction

from noisefit.errors import NoisefitError, quoted
from noisefit.privacy.accounting import cost_of, epsilon_of

LEAST_ROOM = 1e-4  # no plan can ask for a smaller ε


@dataclass(frozen=True)
class Amount:
    """An (ε, δ), and the μ² that it allows."""

    epsilon: float
    delta: float
    cost: Fraction

    @classmethod
    def of(cls, epsilon: float, delta: float) -> "Amount":
        return cls(epsilon, delta, cost_of(epsilon, delta))

    def __str__(self) -> str:
        return f"ε = {self.epsilon:g}, δ = {self.delta:g}"


@dataclass(frozen=True)
class Protection:
    """Which pairs of tables a guarantee is between. Costs add only under one protection."""

    neighbors: str
    person: str | None = None
    public: tuple[str, ...] = ()

    def __str__(self) -> str:
        unit = "each row" if self.person is None else f"each {quoted(self.person)}"
        public = f", with {', '.join(map(quoted, self.public))} public" if self.public else ""
        return f"{unit} under {quoted(self.neighbors)}{public}"

    def price(self, cost: Fraction, made_under: "Protection") -> Fraction:
        """What a release costs under this protection, by the two definitions alone."""
        if made_under.person == self.person and set(made_under.public) <= set(self.public):
            if made_under.neighbors == self.neighbors:
                return cost
            if made_under.neighbors == "add-remove":
                return 4 * cost  # a change is a removal and an addition, which doubles μ
            if self.neighbors == "private-columns":
                return cost  # changing some columns is one way to replace a unit
        raise NoisefitError(
            f"The ledger protects {self}, but this plan protects {made_under}, so its cost to "
            "the ledger has no bound. Give the plan the ledger's neighbors, person and public "
            "columns; or, if this is another data set, name another ledger under [privacy]."
        )


@dataclass(frozen=True)
class Request:
    """What a plan asks to spend, and the lifetime total that it states, if any."""

    amount: Amount
    protection: Protection
    total: Amount | None = None


@dataclass(frozen=True)
class Charge:
    """One release that was paid for."""

    number: int
    time: str
    epsilon: float
    delta: float
    cost: Fraction  # under the ledger's protection
    analyses: str


@dataclass(frozen=True)
class Account:
    """A data set's lifetime limit, and what has been charged to it."""

    protection: Protection
    limit: Amount
    charges: tuple[Charge, ...] = ()

    @classmethod
    def opened_by(cls, request: Request) -> "Account":
        return cls(request.protection, request.total or request.amount)

    @property
    def spent(self) -> Fraction:
        return sum((charge.cost for charge in self.charges), Fraction(0))

    @property
    def epsilon_spent(self) -> float:
        """Of all the releases together, at the limit's δ."""
        return epsilon_of(self.spent, self.limit.delta)

    @property
    def epsilon_left(self) -> float:
        """The largest ε that one more release could have, at the limit's δ, rounded down."""
        return _epsilon_within(self.limit.cost - self.spent, self.limit.delta)

    def admit(self, request: Request) -> Fraction:
        """The cost of a release that fits under both the ledger's limit and the plan's total."""
        cost = self.protection.price(request.amount.cost, request.protection)
        by_plan = request.total is not None and request.total.cost < self.limit.cost
        limit = request.total if by_plan and request.total else self.limit
        if self.spent + cost <= limit.cost:
            return cost
        left = (limit.cost - self.spent) * request.amount.cost / cost
        room = _epsilon_within(left, request.amount.delta)
        advice = "Lower epsilon, or raise the total under [privacy]."
        if self.charges and not by_plan:
            advice = (
                "Editing a plan never raises a ledger's limit. `noisefit ledger` shows what was "
                "spent, writes an earlier release out again, and sets a new limit. "
                "Another data set needs its own ledger, named under [privacy]."
            )
        raise NoisefitError(
            f"A release at {request.amount} would overspend the privacy budget, whose lifetime "
            f"total is {limit}. "
            + (f"There is room for ε = {room:g}. " if room else "Nothing is left. ")
            + advice
        )


def _epsilon_within(cost: Fraction, delta: float) -> float:
    """Rounded down, so that a plan which asks for the figure as printed is admitted."""
    figures = Context(prec=4, rounding=ROUND_CEILING)
    epsilon = figures.create_decimal(epsilon_of(cost, delta))
    while epsilon >= LEAST_ROOM and cost_of(float(epsilon), delta) > cost:
        epsilon = figures.next_minus(epsilon)
    return float(epsilon) if epsilon >= LEAST_ROOM else 0.0
