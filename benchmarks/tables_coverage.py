"""Coverage of cell shares and of models on tables, and the level of the test of independence.

"Worst" is the least coverage of any one term. For the test, two columns of each table in turn
are made independent by shuffling one across units.
"""

import numpy as np
from tables_cases import holds, seeded_release, settings


def shuffled(case, sample, name, rng):
    if case.person is None:
        return sample.assign(**{name: sample[name].array[rng.permutation(len(sample))]})
    # Each person takes one other row's value for all their rows, which keeps the clustering.
    donors = rng.integers(len(sample), size=sample[case.person].max() + 1)
    return sample.assign(**{name: sample[name].array[donors[sample[case.person]]]})


def main():
    for label, case, epsilon, units, trials, rng in settings(__doc__, 400):
        plan, shares = case.plan(epsilon), case.shares()
        truths = {formula: case.coefficients(formula) for formula in case.models}
        pairs = [table[:2] for table in case.tables]
        cells, terms, unbounded, rejected = [], [], [], []
        for trial in range(trials):
            sample = case.resample(units, rng)
            release = seeded_release(sample, plan, rng)
            cells.append(holds(release.fit().bounds(), shares))
            fits = [release.fit(formula=f, family=family) for f, family in case.models.items()]
            found = np.vstack([fit.bounds() for fit in fits])
            wanted = [truths[f][list(fit.terms)] for f, fit in zip(truths, fits, strict=True)]
            terms.append(holds(found, np.concatenate(wanted)))
            unbounded.append(np.isinf(found[:, 0]))
            first, second = pairs[trial % len(pairs)]
            null = seeded_release(shuffled(case, sample, second, rng), plan, rng)
            rejected.append(null.independence("it", first, second).pvalue < 0.05)
        cells, terms, unbounded = map(np.array, (cells, terms, unbounded))
        rest = terms[~unbounded].mean() if not unbounded.all() else np.nan
        print(
            f"{label} shares {cells.mean():.3f} (worst {cells.mean(0).min():.3f})"
            f"  models {terms.mean():.3f} (worst {terms.mean(0).min():.3f},"
            f" {unbounded.mean():4.0%} unbounded, the rest {rest:.3f})"
            f"  test's level {np.mean(rejected):.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
