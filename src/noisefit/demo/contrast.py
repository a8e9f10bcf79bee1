"""A private fit beside the one that the rows themselves give."""

from noisefit.display.table import Table
from noisefit.display.text import number
from noisefit.inference.fit import Fit
from noisefit.plan.document import Plan
from noisefit.rehearsal.population import population_of
from noisefit.rehearsal.targets import target_of

ALPHA = 0.05


def beside_nonprivate(fit: Fit, data: object, plan: Plan) -> Table:
    population = population_of(data, plan)
    target = target_of(fit.analysis, plan, population)
    private, plain = fit.bounds(ALPHA), target.bounds(population.count, ALPHA)
    cells = [["", "private", "95% interval", "non-private", "95% interval", "width"]]
    for at, term in enumerate(fit.terms):
        (low, high), (plain_low, plain_high) = private[at], plain[at]
        cells.append(
            [
                term,
                number(fit.estimate[at]),
                f"[{low:.3f}, {high:.3f}]",
                number(target.values[at]),
                f"[{plain_low:.3f}, {plain_high:.3f}]",
                f"{(high - low) / (plain_high - plain_low):.2f}×",
            ]
        )
    note = (
        "The private columns come from the release alone, and the others from the rows. "
        "\"width\" is the private interval's over the non-private one's."
    )
    return Table(fit.title, fit.facts, cells, [note])
