"""Reproduce the paper's six experiments, and time the bootstrap: python benchmarks/paper

Tables are printed as Markdown, and plots are written to docs/img. The paper is "Noise-Calibrated
Inference from Differentially Private Sufficient Statistics in Exponential Families"; its exact
settings aren't known, so each experiment states its own.
"""

import argparse
import os
import time

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import distributions
import real
import regressions
from studies import Study

EXPERIMENTS = {
    "variance": regressions.variance,
    "coverage": regressions.coverage,
    "synthetic": distributions.synthetic,
    "clipping": distributions.clipping,
    "rates": distributions.rates,
    "power": regressions.power,
    "acs": real.acs,
    "speed": regressions.speed,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=EXPERIMENTS, action="append")
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the trials")
    parser.add_argument("--plots", default=Study.PLOTS, help="the folder for the plots")
    asked = parser.parse_args()
    for seed, (name, experiment) in enumerate(EXPERIMENTS.items()):
        if name in (asked.only or EXPERIMENTS):
            start = time.process_time()
            print(f"\n## {name}\n\n{experiment.__doc__}\n")
            experiment(Study(name, seed, asked.effort, asked.plots))
            print(f"({time.process_time() - start:.0f} s of processor time)", flush=True)


main()
