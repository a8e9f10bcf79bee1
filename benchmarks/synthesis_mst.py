"""Marginal error and speed beside OpenDP's MST. Needs `pip install "opendp[mbi]"`.

Both see the same discrete rows at the same (ε, δ), and make one synthetic table with secure
noise. MST picks its own pairs; noisefit's plan lists every pair, so it needs no look at the data.
Error is the mean total variation distance from the real table, over all margins of one, two and
three columns. MST can round or sample its rows, and is credited with the better error of the two.
Time is the process's CPU time.
"""

import argparse
from contextlib import suppress
from itertools import combinations
from time import process_time

import mbi  # noqa: F401 (so that importing JAX is not timed)
import numpy as np
import opendp.prelude as dp
import pandas as pd
import polars as pl
from tables_cases import CASES

import noisefit as nf

DELTA = 1e-6


def ours(table, keys, epsilon):
    plan = {
        "privacy": {"epsilon": epsilon, "delta": DELTA},
        "columns": {name: {"levels": levels} for name, levels in keys.items()},
        "analyses": {"it": {"tables": list(combinations(keys, 2))}},
    }
    return nf.release(table, plan).synthesize(copies=1)


def mst(table, keys, epsilon):
    def converted(rho):
        gaussian = dp.m.make_gaussian(
            dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float), (2 * rho) ** -0.5
        )
        return dp.c.make_zCDP_to_approxDP(gaussian).map(1.0).epsilon(DELTA)

    rho = dp.binary_search(lambda rho: converted(rho) <= epsilon, (1e-6, 1e3))
    context = dp.Context.compositor(
        data=pl.from_pandas(table).lazy(),
        privacy_unit=dp.unit_of(contributions=1),
        privacy_loss=dp.loss_of(rho=rho),
    )
    query = context.query(rho=rho).select(*keys)
    released = query.contingency_table(keys=keys, algorithm=dp.mbi.MST()).release()
    made = (released.synthesize(method=method) for method in ("round", "sample"))
    return [rows.to_pandas().dropna() for rows in made]  # it adds a level for nulls


def timed(method, table, keys, epsilon):
    """At some budgets MST's split overspends by a rounding error, so a hair more is tried."""
    for attempt in range(10):
        start = process_time()
        with suppress(dp.OpenDPException):
            return method(table, keys, epsilon * (1 + 1e-6 * attempt)), process_time() - start
    raise SystemExit(f"{method.__name__} failed at ε={epsilon}")


def error(real, made, order):
    def distance(names):
        first, second = (t.value_counts(list(names), normalize=True) for t in (real, made))
        return first.sub(second, fill_value=0).abs().sum() / 2

    return np.mean([distance(names) for names in combinations(real, order)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", default=["acs", "diamonds", "health"])
    parser.add_argument("--epsilon", type=float, nargs="+", default=[0.1, 1, 10])
    given = parser.parse_args()
    dp.enable_features("contrib")
    for name in given.only:
        binned = CASES[name].binned.select_dtypes("category")
        real = pd.DataFrame({column: binned[column].cat.codes.astype(int) for column in binned})
        keys = {column: list(range(len(binned[column].cat.categories))) for column in binned}
        for epsilon in given.epsilon:
            line, seconds = f"{name:9} {len(real):,} × {len(keys)} ε={epsilon:<4g}", []
            for method in ours, mst:
                made, taken = timed(method, real, keys, epsilon)
                seconds.append(taken)
                best = (min(error(real, each.astype(int), k) for each in made) for k in (1, 2, 3))
                errors = " ".join(f"{value:.4f}" for value in best)
                line += f"  {method.__name__} {errors} in {seconds[-1]:.3f} s"
            print(f"{line}  {seconds[1] / seconds[0]:.0f} times as fast", flush=True)


if __name__ == "__main__":
    main()
