"""The experiment on real incomes.

The population is NIST's SDNist excerpt of the American Community Survey (US Census Bureau). Set
NOISEFIT_ACS to its CSV file.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from studies import coverage_axis, holds, plan_of, table

from noisefit.families.canonical import OUTCOMES
from noisefit.families.glm import GLMS

ACS = Path(os.environ.get("NOISEFIT_ACS", Path(__file__).parents[3] / "shared/data/acs/acs.csv"))
ROWS, EPSILONS = 10_000, (0.3, 1, 10)
INCOME = {"PINCP": {"min": -20_000, "max": 500_000}}
PUBLIC = {
    "AGEP": {"min": 0, "max": 99, "public": True},
    "EDU": {"min": 1, "max": 12, "public": True},
    "SEX": {"levels": [1, 2], "public": True},
}


class Moments:
    title = "normal"

    def plan(self, epsilon, robust):
        return plan_of(INCOME, {"distribution": "normal", "of": "PINCP", "robust": robust}, epsilon)

    def fit(self, release, data):
        return release.fit()

    def truth(self, data):
        return np.array([data["PINCP"].mean(), data["PINCP"].var()])

    def naive(self, rng, estimate, data):
        copy = rng.normal(estimate[0], np.sqrt(estimate[1]), ROWS)
        errors = np.array([copy.std(), np.sqrt(2) * copy.var()]) / np.sqrt(ROWS)
        return self.truth({"PINCP": copy})[:, None] + np.outer(errors, [-1.96, 1.96])


class Regression:
    def __init__(self, title, family, outcome, values):
        self.title, self.family, self.outcome, self.values = title, family, outcome, values

    def plan(self, epsilon, robust):
        analysis = {"formula": f"{self.outcome} ~ AGEP + EDU + SEX", "family": self.family}
        analysis["robust"] = robust
        return plan_of(INCOME | PUBLIC, analysis, epsilon, neighbors="private-columns")

    def fit(self, release, data):
        return release.fit(covariates=data)

    def truth(self, data):
        return self._plain(self.values(data["PINCP"]), data).params

    def naive(self, rng, estimate, data):
        means = GLMS[self.family].mean(self._design(data) @ estimate)
        scale = np.std(data["PINCP"] - means) if self.family == "gaussian" else 1.0
        return self._plain(scale * OUTCOMES[self.family](rng, means / scale), data).conf_int()

    def _design(self, data):
        return np.column_stack([data["AGEP"] * 0 + 1, data["AGEP"], data["EDU"], data["SEX"] == 2])

    def _plain(self, outcome, data):
        if self.family == "gaussian":
            return sm.OLS(outcome, self._design(data)).fit()
        return sm.Logit(outcome, self._design(data)).fit(disp=False)


MODELS = [
    Moments(),
    Regression("linear", "gaussian", "PINCP", np.asarray),
    Regression("logistic", "binomial", "I(PINCP > 50000)", lambda pay: 1.0 * (pay > 50_000)),
]


def acs(study):
    """Coverage over each model's terms, on samples of 10,000 ACS incomes (declared −20,000 to
    500,000); 300 trials. The regressions are on age, education and sex, which are public."""
    if not ACS.exists():
        print("Skipped: set NOISEFIT_ACS to the ACS file.")
        return
    frame = pd.read_csv(ACS, na_values="N", usecols=[*INCOME, *PUBLIC]).dropna()
    people = {name: frame[name].to_numpy(float) for name in frame}
    people["PINCP"] = people["PINCP"].clip(*INCOME["PINCP"].values())
    names, rows = ("default", "robust = false", "naive synthetic"), []
    with study.figure(3) as axes:
        for model, axis in zip(MODELS, axes, strict=True):
            truth, found = model.truth(people), []
            for epsilon in EPSILONS:
                plans, bounds = [model.plan(epsilon, robust) for robust in (True, False)], []
                for _ in study.trials(300):
                    drawn = study.rng.integers(len(frame), size=ROWS)
                    data = {name: values[drawn] for name, values in people.items()}
                    fits = [model.fit(study.release(data, plan), data) for plan in plans]
                    naive = model.naive(study.rng, fits[1].estimate, data)
                    bounds.append([*(fit.bounds() for fit in fits), naive])
                found.append(holds(bounds, truth).mean(axis=0))
            for name, line in zip(names, np.swapaxes(found, 0, 1), strict=True):
                cells = [f"{terms.mean():.1%} ({terms.min():.0%})" for terms in line]
                rows.append([model.title, name, *cells])
            axis.plot(EPSILONS, np.mean(found, axis=2), "o-", label=names)
            coverage_axis(axis, model.title)
    table(["Model", "Analysis", *(f"ε = {epsilon}" for epsilon in EPSILONS)], rows)
    print("The worst term's coverage is in brackets.")
