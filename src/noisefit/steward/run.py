"""Making a release."""

from math import sqrt

from noisefit import __version__
from noisefit.inference.published import Release
from noisefit.plan.document import Plan, PlanLike
from noisefit.privacy.accounting import cost_of
from noisefit.record.contents import FORMAT, VERSION, Contents, Guarantee
from noisefit.steward.engines.choice import engine_for
from noisefit.steward.engines.local import Progress
from noisefit.steward.engines.threads import serial_blas
from noisefit.steward.schedule import measure


def release(data: object, plan: PlanLike, *, progress: Progress | None = None) -> Release:
    """Spend the plan's budget on the data. There is no seed: the noise is always fresh."""
    plan = Plan.of(plan)
    privacy = plan.privacy
    with serial_blas():
        answers = measure(plan, engine_for(data, plan, progress))
    guarantee = Guarantee(
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        mu=sqrt(cost_of(privacy.epsilon, privacy.delta)),
        neighbors=privacy.neighbors,
        unit="row" if privacy.person is None else "person",
        tracked=False,
    )
    contents = Contents(
        format=FORMAT,
        version=VERSION,
        software=f"noisefit {__version__}",
        guarantee=guarantee,
        plan=plan.to_dict(),
        analyses=answers,
    )
    return Release(contents, plan)
