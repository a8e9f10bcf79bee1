"""Coverage of a logistic regression on synthetic copies: combined, and naively on one copy."""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
from formulaic import model_matrix
from tables_cases import holds, seeded_release, settings

import noisefit as nf

COPIES = 30


def logistic(case, formula):
    """The fit to a copy's counts of each pattern, which is the fit to its rows, and quicker."""
    outcome, right = formula.split(" ~ ")
    names = [*right.split(" + "), outcome]
    patterns = case.binned.groupby(names[:-1], observed=False).size().reset_index()
    design = model_matrix(right, patterns).astype(float)

    def fit(copy):
        shape = [len(copy[name].cat.categories) for name in names]
        cells = np.ravel_multi_index([copy[name].cat.codes for name in names], shape)
        counts = np.bincount(cells, minlength=np.prod(shape)).reshape(-1, 2)[:, ::-1]
        seen = counts.any(axis=1)
        with warnings.catch_warnings(action="ignore"):
            return sm.GLM(counts[seen], pd.DataFrame(design)[seen], sm.families.Binomial()).fit()

    return fit


def main():
    for label, case, epsilon, units, trials, rng in settings(__doc__, 100):
        formula, plan = next(iter(case.models)), case.plan(epsilon)
        truth, fit = case.coefficients(formula).to_numpy(), logistic(case, formula)
        combined, naive = [], []
        for _ in range(trials):
            release = seeded_release(case.resample(units, rng), plan, rng)
            copies = release.synthesize(copies=COPIES, seed=int(rng.integers(2**32)))
            results = list(map(fit, copies))
            combined.append(holds(nf.combine(results).bounds(), truth))
            naive.append(holds(results[0].conf_int().to_numpy(), truth))
        print(
            f"{label} combined {np.mean(combined):.3f} (worst {np.mean(combined, 0).min():.3f})"
            f"  naive {np.mean(naive):.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
