"""Experiments on one-shot regressions. Two covariates are uniform on [−1, 1], and public."""

import time
from itertools import product

import numpy as np
import statsmodels.api as sm
from studies import coverage_axis, holds, plan_of, table

from noisefit.families.canonical import OUTCOMES
from noisefit.families.glm import GLMS

TRUTH = np.array([0.3, 0.5, -0.4])
BOUNDS = {"gaussian": (-6, 6), "binomial": (0, 1), "poisson": (0, 15)}
SMALL_NOISE = 0.15  # the noise's standard deviation in the linear predictor, where a link is curved


def covariates(rng, n):
    return np.vstack([np.ones(n), rng.uniform(-1, 1, (2, n))])


def sample(rng, family, design, truth=TRUTH):
    outcome = OUTCOMES[family](rng, GLMS[family].mean(truth @ design))
    return {"a": design[1], "b": design[2], "y": outcome}


def plan(family, epsilon, **options):
    public = {"min": -1, "max": 1, "public": True}
    outcome = dict(zip(("min", "max"), BOUNDS[family], strict=True))
    analysis = {"formula": "y ~ a + b", "family": family, **options}
    columns = {"a": public, "b": public, "y": outcome}
    return plan_of(columns, analysis, epsilon, neighbors="private-columns")


def variance(study):
    """Empirical variance over I⁻¹/n + σ²I⁻², with robust = false, averaged over three terms.
    I is the information at the truth, in the released statistic's coordinates; 600 trials."""
    rows, points = [], {family: [] for family in BOUNDS}
    for family, n in product(BOUNDS, (1_000, 3_000, 10_000)):
        design, glm, cells = covariates(study.rng, n), GLMS[family], []
        for epsilon in (0.5, 2, 8):
            model, estimates = plan(family, epsilon, robust=False), []
            for _ in study.trials(600):
                data = sample(study.rng, family, design)
                release = study.release(data, model)
                estimates.append(release.fit(covariates=data).estimate)
            answer = release.released().last("sufficient")
            turn, sigma = answer.setting("whitening", 3, 3), answer.sums["statistic"].noise_sd / n
            white, mean = turn @ design, glm.mean(TRUTH @ design)
            inverse = np.linalg.inv(white * glm.curvature(mean, mean) @ white.T / n)
            noise = sigma**2 * inverse @ inverse
            formula = np.diag(turn.T @ (inverse / n + noise) @ turn)
            found = np.var(estimates, axis=0, ddof=1)
            is_small = glm.is_linear or np.trace(noise) < SMALL_NOISE**2
            cells.append(f"{np.mean(found / formula):.2f}" + "†" * (not is_small))
            points[family] += [(formula.mean(), found.mean())] * bool(is_small)
        rows.append([family, f"{n:,}", *cells])
    table(["Family", "n", "ε = 0.5", "ε = 2", "ε = 8"], rows)
    print(f"† The noise moves the linear predictor by more than {SMALL_NOISE}.")
    with study.figure() as axis:
        for family, pairs in points.items():
            axis.loglog(*np.transpose(pairs), "o", label=family)
        axis.axline((1e-3, 1e-3), (1e-2, 1e-2), color="0.6", linewidth=1)
        axis.set(xlabel="I⁻¹/n + σ²I⁻²", ylabel="empirical variance")


def coverage(study):
    """Coverage of 95% intervals over three terms, with default settings; n = 5,000, 300 trials.
    The bootstrap has 200 draws."""
    epsilons, rows = (0.1, 0.3, 1, 3, 10), []
    names = ("plug-in Wald", "noise-aware LR", "bootstrap")
    with study.figure(3) as axes:
        for family, axis in zip(BOUNDS, axes, strict=True):
            found = []
            for epsilon in epsilons:
                model, bounds = plan(family, epsilon), []
                for trial in study.trials(300):
                    data = sample(study.rng, family, covariates(study.rng, 5_000))
                    release = study.release(data, model)
                    plug_in = release.fit(covariates=data, draws=200, seed=trial)
                    aware = release.fit(covariates=data, method="noise-aware", interval="lr")
                    bounds.append(
                        [plug_in.bounds(), aware.bounds(), plug_in.bounds(method="bootstrap")]
                    )
                unbounded = np.isinf(bounds)[:, 0].any(axis=-1).mean()
                found.append([*holds(bounds, TRUTH).mean(axis=(0, 2)), unbounded])
            for name, line in zip((*names, "share unbounded"), np.transpose(found), strict=True):
                rows.append([family, name, *(f"{share:.1%}" for share in line)])
            axis.plot(epsilons, np.array(found)[:, :3], "o-", label=names)
            coverage_axis(axis, family)
            axis.set_ylim(0.85, 1.005)
    table(["Family", "Interval", *(f"ε = {epsilon}" for epsilon in epsilons)], rows)


def power(study):
    """How often the 5% test rejects a logistic slope of zero; n = 3,000, 1,000 trials under the
    null and 200 elsewhere."""
    slopes, rows = (0, 0.1, 0.2, 0.4, 0.8), []
    with study.figure() as axis:
        for epsilon in (0.3, 1, 10):
            model, rates = plan("binomial", epsilon), []
            for slope in slopes:
                truth, rejected = np.array([0.3, slope, -0.4]), []
                for _ in study.trials(200 if slope else 1_000):
                    data = sample(study.rng, "binomial", covariates(study.rng, 3_000), truth)
                    bounds = study.release(data, model).fit(covariates=data).bounds()
                    rejected.append(not holds(bounds[1], 0))
                rates.append(np.mean(rejected))
            rows.append([epsilon, *(f"{rate:.1%}" for rate in rates)])
            axis.plot(slopes, rates, "o-", label=f"ε = {epsilon}")
        axis.axhline(0.05, color="0.6", linewidth=1)
        axis.set(xlabel="true slope", ylabel="rejection rate")
    table(["ε", *(f"slope {slope}" for slope in slopes)], rows)


def speed(study):
    """A fit with its bootstrap interval of 2,000 draws, against 50 statsmodels fits on arrays;
    10,000 rows, processor time, best of three."""
    rows = []
    for family in BOUNDS:
        design = covariates(study.rng, 10_000)
        data = sample(study.rng, family, design)
        release, law = study.release(data, plan(family, 1)), getattr(sm.families, family.title())
        ours = _best(lambda: release.fit(covariates=data, interval="bootstrap").bounds())  # noqa: B023
        theirs = _best(lambda: [sm.GLM(data["y"], design.T, law()).fit() for _ in range(50)])  # noqa: B023
        rows.append(
            [family, f"{ours * 1e3:.0f} ms", f"{theirs * 1e3:.0f} ms", f"{ours / theirs:.2f}"]
        )
    table(["Family", "Bootstrap", "50 statsmodels fits", "Ratio"], rows)


def _best(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)
