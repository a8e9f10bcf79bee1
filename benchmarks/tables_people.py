"""Coverage of a share of rows when people have very unequal numbers of them.

These are made-up worst cases: the trait belongs to the people with the most rows, so whatever is
clipped comes out of one cell. Non-private is the clustered Wald interval on the same samples.
"""

import numpy as np
from tables_cases import holds, seeded_release

from noisefit import Plan

TRIALS, PEOPLE = 200, 3000
LAWS = {
    "geometric": lambda rng, n: rng.geometric(0.25, n),
    "lognormal": lambda rng, n: np.ceil(rng.lognormal(0, 1.2, n)),
    "power law 2.2": lambda rng, n: np.floor(1 + rng.pareto(2.2, n)),
    "1% with 50 rows": lambda rng, n: np.where(rng.random(n) < 0.01, 50, 1),
    "0.2% with 200 rows": lambda rng, n: np.where(rng.random(n) < 0.002, 200, 1),
}


def main():
    rng = np.random.default_rng(0)
    for name, law in LAWS.items():
        population = law(rng, 10**6).astype(int)
        bar = np.quantile(population, 0.9)
        truth = np.average(population > bar, weights=population)
        for epsilon in 1, 10:
            plan = Plan(
                privacy={"epsilon": epsilon, "delta": 1e-6, "person": "id"},
                columns={"trait": {"levels": [0, 1]}},
                analyses={"it": {"tables": [["trait"]]}},
            )
            private, public = [], []
            for _ in range(TRIALS):
                sizes = rng.choice(population, PEOPLE)
                trait = (sizes > bar).astype(int)
                data = {"id": np.arange(PEOPLE).repeat(sizes), "trait": trait.repeat(sizes)}
                private.append(seeded_release(data, plan, rng).fit().bounds()[1])
                share = np.average(trait, weights=sizes)
                reach = 1.96 * np.linalg.norm(sizes * (trait - share)) / sizes.sum()
                public.append([share - reach, share + reach])
            ours, theirs = np.array(private), np.array(public)
            print(
                f"{name:19} ε={epsilon:<3} coverage {holds(ours, truth).mean():.3f}"
                f"  non-private {holds(theirs, truth).mean():.3f}"
                f"  width {np.median(np.diff(ours)) / np.median(np.diff(theirs)):.2f}"
                f"  whole range {np.mean(np.diff(ours) == 1):.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
