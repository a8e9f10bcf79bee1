"""The engine for Spark frames. Executors return exact sums; noise is drawn once, on the driver.

A task that fails is run again and counted once, and gives the same integers. A bad cell travels
back as a result and not as an exception, which Spark would retry and write to its logs.
"""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

import noisefit
from noisefit.errors import NoisefitError
from noisefit.plan.columns import Numeric
from noisefit.privacy.query import Query
from noisefit.privacy.sums import Totals, add_totals, exact_totals, zero_totals
from noisefit.privacy.units import Units
from noisefit.steward.engines.batches import by_row
from noisefit.steward.engines.people import by_person, whole_people
from noisefit.tabular.arrow import as_text
from noisefit.tabular.casting import cast
from noisefit.tabular.layout import Layout
from noisefit.tabular.rows import Rows

Batches = Iterable[pa.RecordBatch]


class SparkEngine:
    """One job a pass. Samples are drawn afresh for each, so no pass depends on the rows' order."""

    def __init__(self, frame: Any, layout: Layout) -> None:
        self._frame, self._layout = frame, layout

    def totals(self, queries: Sequence[Query]) -> list[Totals]:
        frame, rate = self._frame, queries[0].rate
        if self._layout.person is None and rate < 1:  # before the rows cross into Python
            frame = frame.sample(fraction=float(rate), seed=secrets.randbits(63))
        task = partial(_task, queries=queries, layout=self._layout, version=noisefit.__version__)
        results = [json.loads(row[0]) for row in frame.mapInArrow(task, "result string").collect()]
        for result in results:
            if isinstance(result, str):
                raise NoisefitError(result)
        return [
            add_totals(query, (_as_totals(result[at]) for result in results))
            for at, query in enumerate(queries)
        ]


@contextmanager
def spark_engine(frame: Any, layout: Layout) -> Iterator[SparkEngine]:
    """With `person`, rows are shuffled once, and Spark keeps them until the release is done."""
    from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped,import-not-found,unused-ignore]
    from pyspark.errors import PySparkException

    if frame.isStreaming:
        raise NoisefitError("A stream has no end to release. Give a Spark frame of fixed rows.")
    positions = layout.positions(frame.columns)
    numbered = [f"c{at}" for at in range(len(frame.columns))]  # Spark reads dots in a name
    chosen = frame.toDF(*numbered).select(*(numbered[positions[name]] for name in layout.names))
    if layout.person is not None:
        chosen = _grouped(chosen, layout).persist()
    try:
        yield SparkEngine(chosen, layout)
    except (PySparkException, Py4JJavaError) as error:
        raise NoisefitError(f"Spark couldn't go through the table: {error}") from None
    finally:
        if layout.person is not None:
            chosen.unpersist()


def _grouped(frame: Any, layout: Layout) -> Any:
    """Typed rows, each person's together. Ids are made canonical first: " 7" and "7.0" are one."""
    from pyspark.sql.pandas.types import from_arrow_schema

    kinds = [
        pa.float64() if isinstance(c, Numeric) else pa.int16() for c in layout.columns.values()
    ]
    fields = [(f"c{at}", kind) for at, kind in enumerate(kinds)]
    schema = pa.schema([*fields, ("person", pa.string()), ("problem", pa.string())])

    def typed(batches: Batches) -> Batches:
        try:
            for rows in _rows(batches, layout):
                cells = [*rows.columns.values(), as_text(rows.person), pa.nulls(rows.length)]
                yield pa.record_batch(cells, names=schema.names).cast(schema)
        except NoisefitError as error:
            yield pa.RecordBatch.from_pylist([{"problem": str(error)}], schema)

    typed_frame = frame.mapInArrow(typed, from_arrow_schema(schema))
    return typed_frame.repartition("person").sortWithinPartitions("person")


def _task(batches: Batches, queries: Sequence[Query], layout: Layout, version: str) -> Batches:
    """One partition's sums, or its first mistake, as JSON: sums may not fit in 64 bits."""
    totals = [zero_totals(query) for query in queries]
    result: object
    try:
        if version != noisefit.__version__:
            raise NoisefitError(f"Install noisefit {version} on the executors, as on the driver.")
        for units in _units(batches, layout, queries[0].rate):
            totals = [
                add_totals(query, [total, exact_totals(query, units)])
                for query, total in zip(queries, totals, strict=True)
            ]
        result = [{name: sums.tolist() for name, sums in total.items()} for total in totals]
    except NoisefitError as error:
        result = str(error)
    yield pa.record_batch({"result": [json.dumps(result)]})


def _rows(batches: Batches, layout: Layout) -> Iterator[Rows]:
    return (cast(batch.rename_columns(layout.names), layout) for batch in batches)


def _units(batches: Batches, layout: Layout, rate: float) -> Iterator[Units]:
    if layout.person is None:
        yield from map(by_row, _rows(batches, layout))
        return
    rng = np.random.default_rng()
    for run in whole_people(_typed_rows(batch, layout) for batch in batches):
        people = by_person(run)
        yield people.select(people.to_rows(rng.random(people.count) < rate))


def _typed_rows(batch: pa.RecordBatch, layout: Layout) -> Rows:
    if problems := batch["problem"].drop_null().to_pylist():
        raise NoisefitError(problems[0])
    columns = {name: batch[at].to_numpy() for at, name in enumerate(layout.columns)}
    return Rows(columns, batch.num_rows, batch["person"])


def _as_totals(listed: dict[str, list[int]]) -> Totals:
    return {name: np.array(sums, dtype=object) for name, sums in listed.items()}
