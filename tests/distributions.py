"""What the tests of one-shot analyses share: seeded releases, and a sample of every family."""

from dataclasses import dataclass

import numpy as np
from auditing import seeded_noise
from scipy import stats

import noisefit as nf
from noisefit.steward.engines.choice import engine_for
from noisefit.steward.run import contents_of
from noisefit.steward.schedule import measure

EXACT = 1e7  # an ε at which the noise is negligible


def released(data, columns, analysis, epsilon=EXACT, seed=0, **privacy):
    privacy = {"epsilon": epsilon, "delta": 1e-6, **privacy}
    plan = nf.Plan(privacy=privacy, columns=columns, analyses={"model": analysis})
    engine = engine_for(data, plan, rng=np.random.default_rng(seed))
    answers = measure(plan, engine, seeded_noise(seed))
    return nf.Release(contents_of(plan, answers), plan)


def holds(bounds, truth):
    bounds = np.asarray(bounds)
    return (bounds[..., 0] <= truth) & (truth <= bounds[..., 1])


@dataclass(frozen=True)
class Case:
    distribution: str
    law: object
    column: dict
    truth: dict
    likeliest: object  # SciPy's maximum-likelihood estimates, or a closed form

    def sample(self, n, seed=0):
        return self.law.rvs(n, random_state=np.random.default_rng(seed))

    def release(self, values, epsilon=EXACT, seed=0, privacy=None, **options):
        analysis = {"distribution": self.distribution, "of": "x", **options}
        return released({"x": values}, {"x": self.column}, analysis, epsilon, seed, **privacy or {})


def _gamma(values):
    shape, _, scale = stats.gamma.fit(values, floc=0)
    return shape, 1 / scale


CASES = {
    case.distribution: case
    for case in [
        Case("bernoulli", stats.bernoulli(0.2), {"levels": [0, 1]}, {"p": 0.2}, np.mean),
        Case(
            "categorical",
            stats.rv_discrete(values=([0, 1, 2], [0.6, 0.3, 0.1]))(),
            {"levels": [0, 1, 2]},
            {"p[0]": 0.6, "p[1]": 0.3, "p[2]": 0.1},
            lambda values: np.bincount(values) / len(values),
        ),
        Case("poisson", stats.poisson(3), {"min": 0, "max": 30}, {"rate": 3}, np.mean),
        Case(
            "exponential",
            stats.expon(scale=2),
            {"min": 0, "max": 40},
            {"rate": 0.5},
            lambda values: 1 / values.mean(),
        ),
        Case(
            "gamma",
            stats.gamma(3, scale=2),
            {"min": 0.01, "max": 50},
            {"shape": 3, "rate": 0.5},
            _gamma,
        ),
        Case(
            "beta",
            stats.beta(2, 5),
            {"min": 1e-4, "max": 0.99},
            {"alpha": 2, "beta": 5},
            lambda values: stats.beta.fit(values, floc=0, fscale=1)[:2],
        ),
        Case(
            "normal",
            stats.norm(170, 10),
            {"min": 100, "max": 230},
            {"mean": 170, "variance": 100},
            lambda values: (values.mean(), values.var()),
        ),
    ]
}
