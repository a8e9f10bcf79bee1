"""Coverage of the randomized-response intervals: python benchmarks/rr_coverage.py

Where the outcomes can be listed, coverage is exact: the sum of the chances of those whose interval
holds the truth. The rest is simulated from fixed seeds.
"""

from itertools import product

import numpy as np
from scipy.special import expit
from scipy.stats import binom

from noisefit import rr

TRUTHS = np.linspace(0, 1, 201)
DESIGNS = [rr.coin(), rr.crosswise("1/4"), rr.triangular("1/4"), rr.forced("1/6", "1/12")]
RUNS = 1000


def answers(yeses, n):
    return np.arange(n) < yeses


def rate(design, truth):
    return truth * float(design.yes_if_trait) + (1 - truth) * float(design.yes_if_not)


def holds(bounds, truth):
    bounds = np.asarray(bounds)
    return (bounds[..., 0] <= truth + 1e-12) & (truth - 1e-12 <= bounds[..., 1])


def one_design(design, n, method):
    bounds = [rr.prevalence(answers(k, n), design).bounds(method=method)[0] for k in range(n + 1)]
    return [binom.pmf(range(n + 1), n, rate(design, t)) @ holds(bounds, t) for t in TRUTHS]


def fixed_group(design, n):
    fits = (rr.prevalence(answers(k, n), design, population="fixed") for k in range(n + 1))
    bounds = np.array([fit.bounds()[0] for fit in fits])
    for carriers in range(n + 1):
        sizes = [(carriers, rate(design, 1)), (n - carriers, rate(design, 0))]
        chances = np.convolve(*(binom.pmf(range(m + 1), m, q) for m, q in sizes))
        yield chances @ holds(bounds, carriers / n)


def two_counts(fit_of, n, m, cases):
    """Each case is the two yes rates and the truth of the fit's last term."""
    counts = product(range(n + 1), range(m + 1))
    rows = (np.append(answers(j, n), answers(k, m)) for j, k in counts)
    bounds = np.array([fit_of(row).bounds()[-1] for row in rows]).reshape(n + 1, m + 1, 2)
    for first, second, truth in cases:
        left, right = binom.pmf(range(n + 1), n, first), binom.pmf(range(m + 1), m, second)
        yield left @ holds(bounds, truth) @ right


def pooled(one, other, n, m):
    cases = [(rate(one, t), rate(other, t), t) for t in TRUTHS]
    return two_counts(lambda said: rr.prevalence(said, [one] * n + [other] * m), n, m, cases)


def difference(design, n, m):
    cases = [(rate(design, s), rate(design, t), t - s) for s, t in product(TRUTHS[::20], repeat=2)]
    groups = np.repeat([1, 2], [n, m])
    return two_counts(lambda said: rr.prevalence(said, design, by=groups), n, m, cases)


def honesty(n):
    design, groups = rr.lie_detector(["5/6", "1/6"]), np.repeat([1, 2], n)
    grid = product(TRUTHS[20::20], TRUTHS[::20])
    cases = [(s * t + (1 - s) * 5 / 6, s * t + (1 - s) / 6, t) for s, t in grid]
    return two_counts(lambda said: rr.two_groups(said, groups, design), n, n, cases)


def clustered(count, truth):
    rng, clusters = np.random.default_rng(count), np.repeat(np.arange(count), 20)
    for seed in range(RUNS):
        local = rng.beta(3 * truth, 3 * (1 - truth), count)[clusters]
        said = rr.simulate(rr.coin(), len(local), local, seed)
        weights = rng.lognormal(0, 0.5, len(local))
        fit = rr.prevalence(said, rr.coin(), weights=weights, clusters=clusters)
        yield holds(fit.bounds()[0], truth)


def regression(n):
    rng = np.random.default_rng(n)
    for seed in range(RUNS // 2):
        x = rng.normal(size=n)
        table = {"x": x, "y": rr.simulate(rr.coin(), n, expit(x - 1), seed)}
        yield holds(rr.logit("y ~ x", table, rr.coin()).bounds()[1], 1.0)


def least(label, groups):
    values = [value for group in groups for value in group]
    print(f"{label:<44} least {min(values):.4f}  mean {np.mean(values):.4f}  exact", flush=True)


def main():
    sizes = (1, 2, 5, 10, 30, 100, 500)
    for method in ("clopper-pearson", "wald"):
        least(
            f"One design, {method}", (one_design(d, n, method) for d, n in product(DESIGNS, sizes))
        )
    least("Fixed group", (fixed_group(d, n) for d, n in product(DESIGNS, sizes)))
    pairs = [(rr.coin(), rr.warner("2/3")), (rr.direct(), DESIGNS[1]), (DESIGNS[2], DESIGNS[3])]
    least("Two designs pooled", (pooled(*p, *s) for p, s in product(pairs, [(5, 60), (30, 30)])))
    least("Difference of two groups", (difference(d, 20, 40) for d in (rr.coin(), rr.direct())))
    least("Lie detector's honesty", [honesty(40)])
    for count, truth in product((8, 40), (0.05, 0.3)):
        label = f"{count} weighted clusters, prevalence {truth}"
        print(f"{label:<44} {np.mean(list(clustered(count, truth))):.3f}  of {RUNS} runs")
    for n in (300, 3000):
        label = f"Logit slope, Wald, n = {n}"
        print(f"{label:<44} {np.mean(list(regression(n))):.3f}  of {RUNS // 2} runs")


if __name__ == "__main__":
    main()
