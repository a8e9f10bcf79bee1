"""What the experiments share: seeded releases through the real mechanisms, tables and plots."""

from contextlib import contextmanager
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import noisefit as nf
from noisefit.steward.engines.choice import engine_for
from noisefit.steward.run import contents_of
from noisefit.steward.schedule import measure

DELTA = 1e-6


class Study:
    PLOTS = Path(__file__).parents[2] / "docs/img"

    def __init__(self, name, seed, effort, plots):
        self.name, self.effort, self.plots = name, effort, Path(plots)
        self.rng = np.random.default_rng(seed)

    def trials(self, count):
        return range(max(round(count * self.effort), 3))

    def release(self, data, plan):
        """As nf.release, but with seeded Gaussian noise of the same scale."""

        def noise(scale, count):
            return [round(draw) for draw in self.rng.normal(0, scale, count).tolist()]

        return nf.Release(contents_of(plan, measure(plan, engine_for(data, plan), noise)), plan)

    @contextmanager
    def figure(self, panels=1):
        figure, axes = plt.subplots(1, panels, figsize=(1.5 + 3 * panels, 3), layout="constrained")
        yield axes
        figure.axes[0].legend(fontsize=8)
        self.plots.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.plots / f"paper_{self.name}.png", dpi=80)
        plt.close(figure)


def plan_of(columns, analysis, epsilon, **privacy):
    privacy = {"epsilon": epsilon, "delta": DELTA, **privacy}
    return nf.Plan(privacy=privacy, columns=columns, analyses={"model": analysis})


def holds(bounds, truth):
    bounds = np.asarray(bounds)
    return (bounds[..., 0] <= truth) & (truth <= bounds[..., 1])


def table(header, rows):
    for cells in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, cells)) + " |")
    print()


def coverage_axis(axis, title):
    axis.axhline(0.95, color="0.6", linewidth=1)
    axis.set(xscale="log", xlabel="ε", ylabel="coverage", title=title)
