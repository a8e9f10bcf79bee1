"""Speed beside the usual tools: python benchmarks/rr_speed.py

Needs statsmodels and multi-freq-ldpy. Each figure is the least CPU time of several turns, taken
alternately in one process.
"""

import time

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from multi_freq_ldpy.pure_frequency_oracles.GRR import GRR_Aggregator_MI, GRR_Client
from scipy.special import expit

from noisefit import rr

TURNS = 7


def compare(label, ours, theirs):
    times = np.empty((TURNS, 2))
    for turn, side in np.ndindex(times.shape):
        start = time.process_time()
        (ours, theirs)[side]()
        times[turn, side] = time.process_time() - start
    mine, peer = 1000 * times.min(axis=0)
    print(f"{label:<58} {mine:7.1f} ms against {peer:7.1f} ms: {peer / mine:5.1f}x", flush=True)


def logit(n):
    x = np.random.default_rng(1).normal(size=(n, 5))
    table = pd.DataFrame(x, columns=list("abcde"))
    table["y"] = rr.simulate(rr.coin(), n, expit(x @ [0.5, -0.5, 0.3, 0, 0.2] - 1), seed=2)
    formula, matrix, said = "y ~ a + b + c + d + e", sm.add_constant(x), table["y"].to_numpy()

    def ours():
        return rr.logit(formula, table, rr.coin()).bse

    label = f"Logit, {n:,} x 5; statsmodels from"
    compare(f"{label} a formula", ours, lambda: smf.logit(formula, table).fit(disp=0).bse)
    compare(f"{label} arrays", ours, lambda: sm.Logit(said, matrix).fit(disp=0).bse)


def categories(k):
    truths = np.random.default_rng(1).integers(k, size=1_000_000)
    listed = truths.tolist()  # the peer is fastest on a list

    def ours():
        design = rr.categories(k, epsilon=1)
        return rr.shares(design.randomize(truths), design).bounds()

    def theirs():
        return GRR_Aggregator_MI([GRR_Client(value, k, 1.0) for value in listed], k, 1.0)

    compare(f"A million answers, {k} categories; multi-freq-ldpy", ours, theirs)


if __name__ == "__main__":
    logit(100_000)
    logit(2_000)
    categories(4)
    categories(100)
