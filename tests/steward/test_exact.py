import numpy as np
import pytest

import noisefit as nf
from noisefit.inference.regression.model import Model
from noisefit.inference.regression.standin import StandIn
from noisefit.privacy.units import Units
from noisefit.steward.mechanisms.regression import exact


@pytest.mark.usefixtures("each_form")
@pytest.mark.parametrize("formula", ["y ~ x * area", "y ~ 0 + area", "y ~ area + I(area > 7):x"])
def test_looking_a_factor_up_gives_the_bits_of_multiplying_its_terms(formula, monkeypatch):
    columns = {name: {"min": -9, "max": 9} for name in "xy"} | {"area": {"levels": [*range(30)]}}
    privacy = {"epsilon": 1, "delta": 1e-6}
    plan = nf.Plan(privacy=privacy, columns=columns, analyses={"model": {"formula": formula}})
    model, rng = Model.of(plan.analyses["model"], plan), np.random.default_rng(1)
    basis = StandIn.of(model, model.flat_margins(), 1000).basis
    maps = exact.coarsened(rng.normal(size=(5, model.width)), model, basis)
    rows = Units({"x": rng.uniform(-9, 9, 500), "area": rng.integers(30, size=500)}, 500)

    looked_up = exact.ExactMap.of(model, basis, maps)
    monkeypatch.setattr(exact, "LOOKED_UP", np.inf)
    multiplied = exact.ExactMap.of(model, basis, maps)
    assert (list(looked_up.by_level), list(multiplied.by_level)) == (["area"], [])
    (image, squares), (other_image, other_squares) = looked_up(rows), multiplied(rows)
    np.testing.assert_array_equal(image, other_image)
    np.testing.assert_array_equal(squares, other_squares)
    np.testing.assert_allclose(squares, np.sum(image[1:] ** 2, axis=0))
    terms = basis.standardised(model.design.matrix(rows.columns, 500))
    np.testing.assert_allclose(image, maps @ terms, atol=1e-3)
