"""Experiments on a released Poisson distribution, whose rate is 4."""

import numpy as np
from studies import DELTA, coverage_axis, holds, plan_of, table

import noisefit as nf

RATE = 4.0


def plan(epsilon, most, neighbors="add-remove", **options):
    analysis = {"distribution": "poisson", "of": "x", **options}
    return plan_of({"x": {"min": 0, "max": most}}, analysis, epsilon, neighbors=neighbors)


def synthetic(study):
    """Coverage of the rate from synthetic rows; n = 5,000, counts declared up to 50, 300 trials.
    Naive: one copy from the estimate, analysed as if real. Combined: 20 copies and nf.combine."""
    epsilons, n, found = (0.03, 0.1, 0.3, 1, 10), 5_000, []
    names = ("naive", "combined", "from the release")
    for epsilon in epsilons:
        model, bounds = plan(epsilon, 50), []
        for trial in study.trials(300):
            release = study.release({"x": study.rng.poisson(RATE, n)}, model)
            fit = release.fit()
            naive = study.rng.poisson(fit.estimate[0], n).mean()
            copies = [copy["x"].to_numpy() for copy in release.synthesize(copies=20, seed=trial)]
            combined = nf.combine([x.mean() for x in copies], [x.var() / len(x) for x in copies])
            naive_bounds = naive + np.array([-1.96, 1.96]) * np.sqrt(naive / n)
            bounds.append([naive_bounds, combined.bounds()[0], fit.bounds()[0]])
        found.append(holds(bounds, RATE).mean(axis=0))
    rows = [
        [name, *map("{:.1%}".format, line)]
        for name, line in zip(names, np.transpose(found), strict=True)
    ]
    table(["Analysis", *(f"ε = {epsilon}" for epsilon in epsilons)], rows)
    with study.figure() as axis:
        axis.plot(epsilons, found, "o-", label=names)
        coverage_axis(axis, "")


def clipping(study):
    """The rate's error as the radius varies; n = 2,000, ε = 0.5, counts declared up to 100,
    400 trials. Uncorrected is the noisy mean of the clipped counts."""
    radii, rows, curves = (3, 4, 6, 10, 20, 50, 100), [], []
    for radius in radii:
        model, errors, covered = plan(0.5, 100, clip=radius / 100), [], []
        packing = model.analyses["model"].encoding(model.columns, model.privacy).packing
        for _ in study.trials(400):
            release = study.release({"x": study.rng.poisson(RATE, 2_000)}, model)
            features = release.released().last("statistic").sums["features"]
            count, total = packing.readout @ features.array()
            fit = release.fit()
            errors.append([total / count - RATE, fit.estimate[0] - RATE])
            covered.append(holds(fit.bounds()[0], RATE))
        bias, spread = np.mean(errors, axis=0), np.std(errors, axis=0)
        curves.append(np.hypot(bias, spread))
        cells = [f"{bias[0]:+.3f}", f"{spread[0]:.3f}", f"{bias[1]:+.3f}", f"{spread[1]:.3f}"]
        rows.append([radius, *cells, f"{np.mean(covered):.1%}"])
    table(["Radius", "Uncorrected bias", "sd", "Corrected bias", "sd", "Corrected coverage"], rows)
    with study.figure() as axis:
        axis.loglog(radii, curves, "o-", label=("uncorrected", "corrected"))
        axis.set(xlabel="clipping radius", ylabel="root mean squared error")


def lower_bound(n, epsilon, width):
    """No (ε, δ)-private estimate of a mean has a smaller squared error on every table.

    Two tables that differ in k rows have means k·width/n apart, and by group privacy any test
    between them errs with at least the chance below. Le Cam's argument does the rest.
    """
    k = np.arange(1, min(n, 10 / epsilon + 1))
    slack = DELTA * np.expm1(k * epsilon) / np.expm1(epsilon)
    return np.max((k * width / n / 2) ** 2 * (1 - slack) / (1 + np.exp(k * epsilon)))


def rates(study):
    """The privacy part of the squared error (the estimate against the sample's own mean), and the
    lower bound; counts declared up to 20, neighbors = "replace", robust = false, 500 trials."""
    sweeps = {
        "n": [(n, 1.0) for n in (1_000, 3_000, 10_000, 30_000)],
        "ε": [(5_000, epsilon) for epsilon in (0.1, 0.2, 0.5, 1.0)],
    }
    rows = []
    with study.figure(2) as axes:
        for place, (name, sweep) in enumerate(sweeps.items()):
            errors, least = [], [lower_bound(n, epsilon, 20) for n, epsilon in sweep]
            for n, epsilon in sweep:
                model = plan(epsilon, 20, "replace", robust=False)
                counts = np.minimum(study.rng.poisson(RATE, n), 20)
                found = [study.release({"x": counts}, model).fit() for _ in study.trials(500)]
                errors.append(np.mean([(fit.estimate[0] - counts.mean()) ** 2 for fit in found]))
            along = np.array(sweep)[:, place]
            slopes = np.polyfit(np.log(along), np.log([errors, least]).T, 1)[0]
            ratios = np.divide(errors, least)
            cells = [f"{along[0]:,g} to {along[-1]:,g}", *map("{:.2f}".format, slopes)]
            rows.append([name, *cells, f"{ratios.min():.0f} to {ratios.max():.0f}"])
            axes[place].loglog(along, errors, "o-", label="measured")
            axes[place].loglog(along, least, "--", label="lower bound")
            axes[place].set(xlabel=name, ylabel="squared error from privacy")
            axes[place].tick_params(axis="x", which="minor", labelbottom=False)
    table(["Varying", "Range", "Fitted slope", "Lower bound's slope", "Error over the bound"], rows)
