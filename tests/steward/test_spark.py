"""On a real Spark with two local executors, bound to the loopback address."""

import os
import shutil
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from auditing import as_lists, on_every_row, plan_of, table, transcript

import noisefit as nf
from noisefit.plan.document import Plan
from noisefit.privacy.query import Block, Part, Query
from noisefit.steward.engines.choice import opened_engine

pytest.importorskip("pyspark", reason="needs the spark extra: pip install 'noisefit[spark]'")
pytestmark = [
    pytest.mark.skipif(
        not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java"
    ),
    pytest.mark.xdist_group("spark"),
]
UNITS = [{}, {"person": "id"}]
COUNT = Query(
    "count",
    Fraction(1),
    (),
    {"n": Block("cells", 1, radius=2.0**18)},  # one grid step a unit
    lambda units: {"n": Part(np.zeros(units.count))},
)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "97",  # so that people straddle batches
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # Each task may be tried three times.
        session = SparkSession.builder.master("local[2,3]").config(map=settings).getOrCreate()
        session.sparkContext.setLogLevel("OFF")
        yield session
        session.stop()


def frame_of(spark, rows):
    import pyarrow as pa

    return spark.createDataFrame(pa.Table.from_pandas(rows, preserve_index=False))


def sums(queries, frame, plan):
    with opened_engine(frame, Plan(plan)) as engine:
        return [as_lists(totals) for totals in on_every_row(queries, frame, plan, engine)]


@pytest.mark.parametrize("unit", UNITS, ids=["rows", "people"])
def test_every_kinds_sums_equal_the_local_engines_under_any_partitioning(spark, unit):
    rows, plan = table(), plan_of(epsilon=20, **unit)
    rows.loc[:400, "id"] = 7  # one person fills several batches
    queries = transcript(rows, plan).queries
    expected, frame = sums(queries, rows, plan), frame_of(spark, rows)
    for arranged in (frame.coalesce(1), frame.repartition(5), frame.repartition(3, "job")):
        assert sums(queries, arranged, plan) == expected


@pytest.mark.parametrize("unit", UNITS, ids=["rows", "people"])
def test_a_task_that_fails_midway_is_retried_and_counted_once(spark, tmp_path, unit):
    rows, plan, batches = table(), plan_of("linear", **unit), []

    def fails_once(units):
        from pyspark import TaskContext

        task = TaskContext.get()
        batches.append(units.rows)  # each attempt has its own copy of the list
        if task.partitionId() == 0 and task.attemptNumber() == 0 and len(batches) == 2:
            (tmp_path / "failed").touch()
            raise OSError("a lost executor")
        return units

    queries = transcript(rows, plan).queries
    frame = frame_of(spark, rows).repartition(2)
    found = sums([*queries, replace(COUNT, select=fails_once)], frame, plan)
    assert (tmp_path / "failed").exists()
    assert found == sums([*queries, COUNT], rows, plan)


@pytest.mark.parametrize("unit", UNITS, ids=["rows", "people"])
def test_a_sample_takes_whole_units_at_the_rate(spark, unit):
    rows = table(6000).assign(id=np.arange(6000) // 2)

    def sizes(units):
        return {"n": Part(np.full(units.count, 2) if units.sizes is None else units.sizes)}

    query = replace(COUNT, rate=0.25, blocks={"n": Block("cells", 3, 2.0**18)}, contributions=sizes)
    with opened_engine(frame_of(spark, rows), Plan(plan_of("linear", **unit))) as engine:
        _, halves, wholes = engine.totals([query])[0]["n"].tolist()
    count = 3000 if unit else 6000
    assert halves == 0
    assert abs(wholes - count / 4) < 5.5 * (count * 3 / 16) ** 0.5  # false alarms: 1e-7


def test_ids_and_headers_are_read_as_in_a_file(spark):
    plan = plan_of("rate", person="patient.id") | {"columns": {"visits": {"min": 0, "max": 9}}}
    rows = pd.DataFrame({" Visits": ["1", " 2", ""], "patient.id": ["7", " 7", "7.0"]})
    assert sums([COUNT], frame_of(spark, rows).repartition(3), plan) == [{"n": [1]}]


@pytest.mark.parametrize("unit", UNITS, ids=["rows", "people"])
def test_a_bad_cell_reaches_the_steward_and_nothing_is_spent(spark, tmp_path, unit):
    rows, plan = table(), plan_of("linear", ledger=str(tmp_path / "ledger"), **unit)
    rows.loc[900, "job"] = "astronaut"
    with pytest.raises(nf.NoisefitError, match=r'column "job".*astronaut') as refusal:
        nf.release(frame_of(spark, rows), plan)
    assert "Traceback" not in str(refusal.value)
    assert not list(tmp_path.iterdir())
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()


def test_an_absent_column_is_named_before_any_job(spark):
    with pytest.raises(nf.NoisefitError, match='no column "pay"'):
        nf.release(frame_of(spark, table().drop(columns="pay")), plan_of("linear"))


def test_a_release_from_spark_agrees_with_least_squares(spark):
    rows = table()
    plan = plan_of(epsilon=5000) | {"analyses": {"a": {"formula": "log(pay) ~ age"}}}
    fit, complete = nf.release(frame_of(spark, rows), plan).fit("a"), rows.dropna()
    expected = np.polyfit(complete["age"], np.log(complete["pay"]), 1)[::-1]
    assert (abs(fit.params - expected) < 0.5 * fit.bse).all()
    assert np.isfinite(fit.bse).all()


@pytest.mark.parametrize("unit", UNITS, ids=["rows", "people"])
def test_an_empty_frame_sums_to_zero(spark, unit):
    assert sums([COUNT], frame_of(spark, table()).limit(0), plan_of("linear", **unit)) == [
        {"n": [0]}
    ]
