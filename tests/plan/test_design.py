import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from noisefit.errors import NoisefitError
from noisefit.plan.columns import Categorical, Numeric
from noisefit.plan.design import Design
from noisefit.plan.expression import parse_expression
from noisefit.plan.quantity import bind

DECLARED = {
    "y": Numeric(min=-3, max=3),
    "x": Numeric(min=1, max=9),
    "z": Numeric(min=-7, max=2),
    "pay 2.0": Numeric(min=1, max=5),
    "class": Categorical(levels=("NA", "None")),
    "a": Categorical(levels=("west", "east", "north")),
    "b": Categorical(levels=(3, 1, 2)),
    "c": Categorical(levels=("007", "7")),
}
ROWS = 40


def made_up():
    rng, typed, frame = np.random.default_rng(0), {}, {}
    for name, column in DECLARED.items():
        if isinstance(column, Numeric):
            inside = rng.uniform(column.low, column.high, ROWS - 4)
            cells = [column.low, column.high, np.clip(0, column.low, column.high), 2, *inside]
            typed[name] = frame[name] = rng.permutation(cells)
        else:
            typed[name] = rng.integers(len(column.levels), size=ROWS)
            frame[name] = pd.Categorical.from_codes(typed[name], column.levels)
    return typed, pd.DataFrame(frame)


TYPED, FRAME = made_up()
arithmetic = st.recursive(
    st.sampled_from(["x", "z", "`pay 2.0`", "2", "0.5", "1e3"]),
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from(["+", " - ", "*", " / "]), inner)
        | st.builds("({})".format, inner)
        | st.builds("-{}".format, inner)
        | st.builds("({})**2".format, inner)
        | st.builds("sqrt({})".format, inner)
        | st.builds("log({})".format, inner)
    ),
    max_leaves=6,
)
factors = st.sampled_from(
    [
        *("x", "z", "a", "b", "c", "a", "b", "`class`", "`pay 2.0`", "log(x)", "sqrt( x )"),
        *("I(z**2)", "I(x>4)", "I(a == 'east')", 'I(a!="west")', "I((x > 2) & (z < 0))"),
    ]
)
products = st.recursive(
    factors,
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from([":", " * "]), inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from("++-"), inner)
    ),
    max_leaves=4,
)
formulas = st.builds(
    lambda start, terms, end: f"y ~ {start}{' + '.join(terms)}{end}",
    st.sampled_from(["", "", "0 + ", "1 + ", "-1 + "]),
    st.lists(products, min_size=1, max_size=3),
    st.sampled_from(["", "", "", " - 1", " + 0", " - x", " - a:b"]),
)


def check_against_formulaic(formula):
    design = Design.of(formula, DECLARED)
    expected = model_matrix(formula, FRAME, context={"sqrt": np.sqrt})
    assert design.terms == tuple(expected.rhs.columns)
    np.testing.assert_allclose(design.matrix(TYPED, ROWS).T, expected.rhs.to_numpy(float), 1e-12)
    for feature, values in zip(design.features, design.matrix(TYPED, ROWS), strict=True):
        assert feature.span[0] <= values.min() <= values.max() <= feature.span[1]


@settings(max_examples=200)
@given(formulas)
def test_terms_and_matrices_equal_formulaics(formula):
    try:
        check_against_formulaic(formula)
    except NoisefitError as error:
        assert "has no terms" in str(error)
        assert model_matrix(formula, FRAME, context={"sqrt": np.sqrt}).rhs.shape[1] == 0


@settings(max_examples=150)
@given(arithmetic)
def test_arithmetic_is_spelt_and_computed_as_formulaic_does_and_stays_in_its_span(text):
    try:
        check_against_formulaic(f"y ~ I({text})")
    except NoisefitError as error:
        assume(not any(why in str(error) for why in ("undefined", "names no column")))
        raise


@pytest.mark.parametrize(
    "formula", ["y ~ 1", "y ~ a:b:c", "y ~ 0 + a:b + b:c", "y ~ c + a:b:c:`class` + x:a:b"]
)
def test_interactions_without_their_margins_equal_formulaics(formula):
    check_against_formulaic(formula)


@pytest.mark.parametrize(
    "condition",
    [
        "x >= 2 and z < 0",
        "x >= 2 & z < 0 | y > 1",
        "not x > 4 or a == 'east'",
        "~(x > 4)",
        "2 <= x < 7",
        "a in ['east', 'north']",
        "a not in ('east',)",
        "b != 1",
        "x in [2, 9]",
        "-z ** 2 < -x / 2",
        "`pay 2.0` > 2 ** -1 * x",
    ],
)
def test_conditions_choose_the_rows_that_pandas_does(condition):
    found = bind(parse_expression(condition), DECLARED).compute(TYPED)
    assert np.flatnonzero(found).tolist() == FRAME.query(condition).index.tolist()


@pytest.mark.parametrize(
    ("text", "span"), [("z ** 2", (0, 49)), ("z * z", (0, 49)), ("z * x", (-63, 18))]
)
def test_a_negative_bound_is_squared_from_the_right_end(text, span):
    quantity = bind(parse_expression(text), DECLARED)
    assert (quantity.low, quantity.high) == span


@pytest.mark.parametrize("term", ["log(z)", "sqrt(z)", "I(1 / z)", "I(z ** x)", "log(x - 1)"])
def test_a_term_that_is_undefined_within_the_bounds_is_refused(term):
    with pytest.raises(NoisefitError, match="undefined somewhere within the bounds"):
        Design.of(f"y ~ {term}", DECLARED)


@pytest.mark.parametrize(
    "term", ["I(__import__('os'))", "I(x.sum())", "{x}", "I(x[0])", "I(lambda: 1)", "np.log(x)"]
)
def test_a_formula_cannot_describe_code(term):
    with pytest.raises(NoisefitError):
        Design.of(f"y ~ {term}", DECLARED)
