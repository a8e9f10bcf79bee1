"""Making a release: check the budget, measure, pay, and only then show the result."""

import json
from collections.abc import Callable
from math import sqrt
from pathlib import Path
from shlex import quote

from noisefit import __version__, atomic
from noisefit.errors import NoisefitError
from noisefit.inference.published import Release
from noisefit.plan.document import Plan, PlanLike
from noisefit.privacy.accounting import cost_of
from noisefit.privacy.measurement import Measurement
from noisefit.privacy.spending import Account
from noisefit.record import codec
from noisefit.record.contents import FORMAT, VERSION, Contents, Guarantee
from noisefit.steward.accounts import ledger_of, request_of
from noisefit.steward.engines.choice import opened_engine
from noisefit.steward.engines.local import Progress
from noisefit.steward.engines.threads import serial_blas
from noisefit.steward.schedule import measure


def release(data: object, plan: PlanLike, *, progress: Progress | None = None) -> Release:
    """Spend the plan's budget on the data. There is no seed: the noise is always fresh.

    `data` is a path, a glob, or a pandas, Polars, Arrow or Spark frame. If the plan has a ledger,
    the release is charged to it and kept in it before this returns.

    >>> plan = {
    ...     "privacy": {"epsilon": 1.0, "delta": 1e-6},
    ...     "columns": {"age": {"min": 0, "max": 99}},
    ...     "analyses": {"mean_age": {"formula": "age ~ 1"}},
    ... }
    >>> release({"age": [23, 35, 61] * 500}, plan).analyses
    ['mean_age']
    """
    plan = Plan.of(plan)
    contents = _measured(data, plan, progress)
    _pay(plan, contents)
    return Release(contents, plan)


def release_to(
    output: Path,
    data: object,
    plan: Plan,
    progress: Progress | None = None,
    before_paying: Callable[[], object] = lambda: None,
) -> Release:
    """Release into a new file. Until `before_paying` has returned, nothing is spent."""
    atomic.check_writable(output)
    ledger = ledger_of(plan)
    if ledger and output.resolve() in ledger.files:
        raise NoisefitError(f"{output} is the plan's ledger. Choose another name for the release.")
    contents = _measured(data, plan, progress)
    before_paying()
    number = _pay(plan, contents)
    try:
        atomic.write(output, codec.encode(contents))
    except NoisefitError as error:
        if ledger is None:
            raise
        raise NoisefitError(
            f"{error} The release is paid for and safe in the ledger, so don't make it again. "
            f"Write it out with: noisefit ledger {quote(str(ledger.path))} --recover {number} "
            "-o FILE"
        ) from None
    return Release(contents, plan)


def contents_of(plan: Plan, answers: dict[str, list[Measurement]]) -> Contents:
    """The public record. It is a function of the plan and the noisy answers, and nothing else."""
    privacy = plan.privacy
    # JSON has no inf or nan, which a plan may list as a level or as missing. They go as text.
    document = json.loads(json.dumps(plan.to_dict()), parse_constant=lambda word: str(float(word)))
    document["privacy"].pop("ledger", None)  # the steward's folders are no business of the public
    guarantee = Guarantee(
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        mu=sqrt(cost_of(privacy.epsilon, privacy.delta)),
        neighbors=privacy.neighbors,
        unit="row" if privacy.person is None else "person",
        tracked=ledger_of(plan) is not None,
    )
    return Contents(
        format=FORMAT,
        version=VERSION,
        software=f"noisefit {__version__}",
        guarantee=guarantee,
        plan=document,
        analyses=answers,
    )


def _measured(data: object, plan: Plan, progress: Progress | None) -> Contents:
    request = request_of(plan)
    if ledger := ledger_of(plan):
        ledger.check(request)
    else:
        Account.opened_by(request).admit(request)
    with serial_blas(), opened_engine(data, plan, progress) as engine:
        return contents_of(plan, measure(plan, engine))


def _pay(plan: Plan, contents: Contents) -> int | None:
    """The release's number in the ledger, if there is one."""
    if (ledger := ledger_of(plan)) is None:
        return None
    text = codec.encode(contents)
    codec.decode(text)  # never charge for a file that nobody could open
    return ledger.charge(request_of(plan), ", ".join(plan.analyses), text)
