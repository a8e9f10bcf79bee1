"""A release's guarantee in words for someone who has never heard of ε."""

from math import ceil

from scipy.special import ndtr, ndtri

from noisefit.plan.document import Plan
from noisefit.record.contents import Guarantee

FALSE_ALARMS = 0.05
WEAK = 0.9  # once a guess can be right this often, the page says outright that it is weak
SECRETS = {
    "add-remove": "whether a given {unit} is in the table",
    "replace": "which of two possible {unit}s fills a given place in the table",
    "private-columns": "which of two possible sets of private values a given {unit} has",
}


def what_is_protected(promise: Guarantee, plan: Plan) -> list[str]:
    said = [
        "The release holds no rows. It holds totals to which random noise was added, so that it "
        f"would look much the same whatever any one {promise.unit}'s private values were."
    ]
    if promise.unit == "person":
        said.append("All the rows of one person are protected together, however many there are.")
    else:
        said.append("Each row is protected on its own. Someone with several rows has less cover.")
    if promise.neighbors == "add-remove":
        said.append(f"Whether a {promise.unit} is in the table at all is protected too.")
    elif promise.neighbors == "replace":
        said.append("The size of the table is not protected.")
    else:
        public = [name for name, column in plan.columns.items() if column.public]
        columns = f", nor are the public columns: {', '.join(public)}" if public else ""
        said.append(f"This is a weaker guarantee. Who is in the table is not protected{columns}.")
    return said


def how_strongly(promise: Guarantee, plan: Plan) -> list[str]:
    """The bounds are those of the best test between N(0, 1) and N(μ, 1), which μ-GDP promises."""
    right, caught = ndtr(promise.mu / 2), ndtr(ndtri(FALSE_ALARMS) + promise.mu)
    secret = SECRETS[promise.neighbors].format(unit=promise.unit)
    said = [
        f"Suppose that someone knows everything else in the table, and has to guess {secret}. "
        f"Starting from even odds, they can be right at most {_at_most(right)} of the time; "
        f"a coin gets 50%. A test with {FALSE_ALARMS:.0%} false alarms succeeds at most "
        f"{_at_most(caught)} of the time."
    ]
    if right > WEAK:
        said.append("That is weak protection. Don't rely on it to keep anyone's values secret.")
    said.append(
        "Patterns in the population are not hidden: showing them is what the release is for. "
        "Analysing it costs no more privacy, but other releases about the same people add to it."
    )
    if not promise.tracked:
        said.append("No ledger was charged, so nothing kept count of other releases.")
    elif (total := plan.privacy.total) is not None:
        said.append(
            "It was charged to a ledger whose stated limit, for all releases together, is "
            f"ε = {total.epsilon:g}, δ = {total.delta:g}."
        )
    return said


def _at_most(chance: float) -> str:
    return f"{ceil(1000 * chance) / 10:g}%"
