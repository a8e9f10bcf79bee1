"""Coverage of quantile intervals, and their mean width over that of order-statistic intervals.

The non-private interval is the exact binomial one, on the same sample. It has no weighted or
clustered form, so those cases show coverage alone.
"""

import numpy as np
from scipy.stats import binom
from tables_cases import holds, seeded_release, settings

LEVELS = [0.1, 0.25, 0.5, 0.75, 0.9]


def order_statistics(values):
    ranks = binom.ppf([0.025, 0.975], len(values), np.array(LEVELS)[:, None]).astype(int) - [1, 0]
    return np.sort(values)[np.clip(ranks, 0, len(values) - 1)]


def main():
    for label, case, epsilon, units, trials, rng in settings(__doc__, 400):
        for name in case.quantiles_of:
            plan = case.plan(epsilon, quantiles=LEVELS, of=name)
            values = case.population[name].to_numpy()
            truth = np.quantile(values, LEVELS, method="inverted_cdf", weights=case.weights)
            private, public = [], []
            for _ in range(trials):
                sample = case.resample(units, rng)
                private.append(seeded_release(sample, plan, rng).fit().bounds())
                public.append(order_statistics(sample[name].to_numpy()))
            covered = holds(np.array(private), truth)
            line = f"{label} {name:7} {covered.mean():.3f} (worst {covered.mean(0).min():.3f})"
            if case.person is None and case.weight is None:
                ours, theirs = (np.diff(each).mean(axis=0).ravel() for each in (private, public))
                each = [
                    f"{a / b:.2f}" if b else f"{a:.2g}/0" for a, b in zip(ours, theirs, strict=True)
                ]
                line += f"  width {ours.sum() / theirs.sum():.2f}, by quantile {' '.join(each)}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
