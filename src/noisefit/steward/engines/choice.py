"""The engine that suits the data."""

import sys
from contextlib import AbstractContextManager, nullcontext
from math import inf
from os import PathLike

import numpy as np

from noisefit.plan.document import Plan
from noisefit.privacy.curator import Engine
from noisefit.steward.engines.local import HELD_BYTES, LocalEngine, Progress
from noisefit.tabular.sources import Layout, pieces


def layout_of(plan: Plan) -> Layout:
    return Layout(plan.columns, plan.privacy.person, plan.file)


def opened_engine(
    data: object, plan: Plan, progress: Progress | None = None
) -> AbstractContextManager[Engine]:
    """The engine for one release, from any source."""
    if isinstance(data, getattr(sys.modules.get("pyspark.sql"), "DataFrame", ())):
        from noisefit.steward.engines.spark import spark_engine

        return spark_engine(data, layout_of(plan))
    return nullcontext(engine_for(data, plan, progress))


def engine_for(
    data: object,
    plan: Plan,
    progress: Progress | None = None,
    rng: np.random.Generator | None = None,
) -> Engine:
    """The engine for a frame or for files on this machine."""
    layout = layout_of(plan)
    on_disk = isinstance(data, str | PathLike | list | tuple)
    return LocalEngine(
        lambda: pieces(data, layout),
        people=layout.person is not None,
        room=HELD_BYTES if on_disk else inf,
        rng=rng,
        progress=progress,
    )
