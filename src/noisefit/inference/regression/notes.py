"""What a regression's summary says in words."""

from noisefit.arrays import Mask
from noisefit.inference.regression.estimate import Estimate
from noisefit.inference.regression.model import Model
from noisefit.plan.regression import Regression
from noisefit.privacy.measurement import NoisySum
from noisefit.record.released import Released

MORE = "A new release would need more rows, a larger epsilon or share, or fewer terms."
MOST_NAMED = 8


def facts(released: Released[Regression], count: NoisySum) -> tuple[tuple[str, str], ...]:
    analysis = released.analysis
    unit = "Complete rows" if released.plan.privacy.person is None else "People"
    listed = {
        "Formula": analysis.formula,
        "Where": analysis.where,
        "Weight": analysis.weight,
        unit: f"about {max(count.value[0], 0):,.0f} (± {2 * count.noise_sd:,.0f})",
    }
    return tuple((label, value) for label, value in listed.items() if value is not None)


def notes(released: Released[Regression], model: Model, found: Estimate) -> tuple[str, ...]:
    said = []
    if found.lost.all():
        said.append(
            "The intervals are unbounded: at this budget there are too few rows to tell the terms "
            f"apart from the privacy noise, or from each other. {MORE}"
        )
    elif found.lost.any():
        said.append(
            f"Unbounded: {_named(model, found.lost)}. These rest on too few rows for this budget, "
            "or are collinear. A new release could merge rare levels or drop a repeated term."
        )
    if found.runaway.any():
        said.append(
            f"Unbounded: {_named(model, found.runaway)}. The outcome is too rare, or too nearly "
            f"certain, in the rows that these rest on (separation). {MORE}"
        )
    if (found.lost | found.runaway).all():
        return tuple(said)
    errors = "clustered by person" if model.by_person else "robust"
    said.append(
        "Intervals are for the model's best fit to the population, with values clamped to the "
        f"plan's bounds. They cover sampling ({errors}) and privacy noise."
    )
    if model.weight is not None:
        said.append("Estimates are survey-weighted. Strata and clusters aren't modelled.")
    if unseen := float(released.last("final").setting("unseen")):
        units = "people" if model.by_person else "rows"
        learnt = "The clipping radius"
        if released.analysis.clip is not None:
            learnt = "The allowance for what the plan's clip cuts off"
        said.append(
            f"{learnt} was learnt from the data, which assumes that no group of under "
            f"about {max(unseen, 2):,.0f} {units}, too few to see at this budget, lies far beyond "
            "the visible tail."
        )
    else:
        said.append(
            "The radius is the largest that the bounds allow: nothing is assumed of the tail."
        )
    return tuple(said)


def _named(model: Model, chosen: Mask) -> str:
    names = [term for term, is_chosen in zip(model.design.terms, chosen, strict=True) if is_chosen]
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
