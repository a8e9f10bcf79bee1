import math
from fractions import Fraction as F
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisefit import NoisefitError, rr

ONCE = rr.coin().channel
SHARES = st.lists(st.integers(0, 5), min_size=3, max_size=3).filter(any)
CHANNELS = st.lists(SHARES, min_size=3, max_size=3).map(
    lambda rows: rr.Channel(
        {h: {m: F(w, sum(row)) for m, w in enumerate(row)} for h, row in enumerate(rows)}
    )
)


def test_one_answer_has_factor_three():
    assert (ONCE.odds_factor, ONCE.ratio(1), ONCE.ratio(0)) == (3, 3, F(1, 3))
    assert ONCE.epsilon == pytest.approx(math.log(3))
    assert ONCE.posterior(1, prior="1/2") == F(3, 4)
    assert ONCE.posterior(1, prior="1/10") == F(1, 4)


def test_nothing_computed_from_an_answer_reveals_more():
    factors = [ONCE.map(table.__getitem__).odds_factor for table in product("ab", repeat=2)]
    assert factors == [1, 3, 3, 1]


def test_an_exact_copy_is_not_a_second_answer():
    copied = ONCE.map(lambda answer: (answer, answer))
    assert (copied.odds_factor, copied.ratio((1, 1))) == (3, 3)
    with pytest.raises(NoisefitError, match="never sends"):
        copied.ratio((0, 1))


@pytest.mark.parametrize("m", [1, 2, 5])
def test_fresh_answers_multiply(m):
    for record in product((0, 1), repeat=m):
        assert ONCE.repeat(m).ratio(record) == F(3) ** (2 * sum(record) - m)
    counted = ONCE.repeat(m, report="counts")
    for k in range(m + 1):
        assert counted.ratio((k, m - k)) == ONCE.repeat(m).map(sum).ratio(k) == F(3) ** (2 * k - m)
        assert counted.probability((k, m - k), 1) == math.comb(m, k) * F(3**k, 4**m)


def test_two_yeses_give_nine_tenths():
    assert ONCE.repeat(2).posterior((1, 1), prior=0.5) == F(9, 10)


def test_a_thousand_answers_need_no_table():
    many = ONCE.repeat(1000)
    assert many.odds_factor == 3**1000
    assert many.epsilon == pytest.approx(1000 * math.log(3))
    assert many.ratio((1, 0) * 499 + (1, 1)) == 9
    assert "1.322e+477" in repr(many)
    with pytest.raises(NoisefitError, match="too many messages"):
        many.map(sum)


def test_randomising_again_helps_only_if_the_first_answer_is_dropped():
    assert ONCE.then(ONCE).probability(1, hidden=1) == F(5, 8)
    assert ONCE.then(ONCE).odds_factor == F(5, 3)
    assert ONCE.then(ONCE, keep=True).odds_factor == 3
    assert ONCE.then(ONCE, keep=True).ratio((0, 1)) == F(1, 3)


def test_retrying_until_yes_reveals_only_through_the_count():
    assert ONCE.until(1, report="answer").odds_factor == 1
    endless = ONCE.until(1)
    assert [endless.ratio((k, 1)) for k in range(1, 40)] == [F(3) ** (2 - k) for k in range(1, 40)]
    assert endless.odds_factor == endless.epsilon == math.inf
    assert endless.repeat(2).ratio(((1, 1), (4, 1))) == F(1, 3)


def test_a_cap_or_a_flag_still_reveals_the_failures():
    capped = ONCE.until(1, cap=3)
    assert capped.map(lambda message: message[0] >= 3).ratio(True) == F(1, 9)
    assert (capped.ratio((3, 0)), capped.odds_factor) == (F(1, 27), 27)
    assert capped.most_revealing == (3, 0)
    assert ONCE.until(1, cap=3, report="answer").ratio(0) == F(1, 27)


def test_any_finite_hidden_value_has_posteriors():
    channel = rr.categories(["a", "b", "c"], odds_factor=4).channel
    assert channel.ratio("a", "a", against="c") == channel.odds_factor == 4
    after = channel.posterior("a", {"a": "1/2", "b": "1/4", "c": "1/4"})
    assert after == {"a": F(4, 5), "b": F(1, 10), "c": F(1, 10)}


def test_two_designs_on_one_person_multiply():
    assert ONCE.alongside(rr.warner("2/3").channel).ratio((1, 0)) == F(3, 2)


@given(CHANNELS, CHANNELS)
def test_every_operation_gives_a_law_and_respects_post_processing(first, second):
    target = first.messages[0]
    derived = [first.repeat(3), first.repeat(3, "counts"), first.until(target, cap=3)]
    for channel in [*derived, first.then(second), first.alongside(second)]:
        for hidden in channel.hidden:
            assert sum(channel.probability(m, hidden) for m in channel.messages) == 1
        assert channel.odds_factor == max(map(channel.factor, channel.messages))
    assert derived[0].odds_factor == derived[1].odds_factor
    assert first.then(second).odds_factor <= min(first.odds_factor, second.odds_factor)
    assert first.then(second, keep=True).odds_factor == first.odds_factor


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: rr.Channel({0: {"a": "1/2"}, 1: {"a": 1}}), "add up to 1/2"),
        (lambda: ONCE.repeat(0), "whole number"),
        (lambda: ONCE.repeat(10**6).repeat(10**6).odds_factor, "bits"),
        (lambda: ONCE.until(1).map(str), "Give a cap"),
        (lambda: rr.direct().channel.until(1), "never end"),
        (lambda: rr.direct().channel.posterior(1, prior=0), "never sent"),
        (lambda: ONCE.repeat(2).then(ONCE), "no law"),
        (lambda: ONCE.then(rr.coin()), "design.channel"),
        (lambda: ONCE.map(lambda answer: {answer}), "hashable"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(NoisefitError, match=message):
        mistake()
