"""Running a plan's mechanisms side by side, so that they share their passes over the rows."""

from contextlib import suppress
from importlib import import_module
from itertools import islice

from noisefit.plan.document import Plan
from noisefit.privacy.accounting import cost_of
from noisefit.privacy.curator import Curator, Engine
from noisefit.privacy.measurement import Measurement
from noisefit.privacy.noise import Noise, secure_noise
from noisefit.privacy.query import Query
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry


def measure(
    plan: Plan, engine: Engine, noise: Noise = secure_noise
) -> dict[str, list[Measurement]]:
    """Every noisy answer of every analysis. Each kind's mechanism is `measure` in its module."""
    budget = cost_of(plan.privacy.epsilon, plan.privacy.delta)
    public = [name for name, column in plan.columns.items() if column.public]
    curator = Curator(engine, budget, plan.privacy.neighbors, public, noise)
    mechanisms: dict[str, Asking[None]] = {}
    for name, share in plan.shares().items():
        analysis = plan.analyses[name]
        module = import_module(f"noisefit.steward.mechanisms.{analysis.kind}")
        mechanisms[name] = module.measure(analysis, Inquiry(plan, analysis, budget * share))

    waiting: dict[str, Query] = {
        name: query for name, mechanism in mechanisms.items() for query in islice(mechanism, 1)
    }
    answers: dict[str, list[Measurement]] = {name: [] for name in mechanisms}
    while waiting:
        rate = min(query.rate for query in waiting.values())  # a full pass waits for everyone
        asked = {name: query for name, query in waiting.items() if query.rate == rate}
        for name, answer in zip(asked, curator.answer(list(asked.values())), strict=True):
            answers[name].append(answer)
            del waiting[name]
            with suppress(StopIteration):
                waiting[name] = mechanisms[name].send(answer)
    return answers
