import numpy as np
import pytest

pytest.importorskip("qiskit")

from qjax.interop.counts import compare
from qjax.interop.validation import FALSE_ALARM

SHOTS = 10_000


def draw(rng, chances, shots=SHOTS):
    outcomes = rng.choice(len(chances), shots, p=chances / chances.sum())
    return outcomes[:, None] >> np.arange(len(chances).bit_length() - 1) & 1


@pytest.mark.parametrize("width", [1, 4, 10])
def test_false_alarms_are_no_commoner_than_the_p_value_says(width):
    rng = np.random.default_rng(width)
    chances = rng.exponential(size=2**width)
    p_values = [
        compare(draw(rng, chances, 200), draw(rng, chances, 200), rng).p_value for _ in range(200)
    ]
    assert np.mean(np.array(p_values) < 0.05) <= 0.05


def test_a_small_shift_in_a_narrow_distribution():
    rng = np.random.default_rng(0)
    first, second = (draw(rng, np.array([50, p, 0, 50])) for p in (0, 0.6))
    result = compare(first, second, rng)
    assert result.p_value < FALSE_ALARM
    assert result.frequencies[0] != result.frequencies[1]


def test_a_scrambled_distribution_whose_outcomes_seldom_repeat():
    rng = np.random.default_rng(0)
    first, second = (draw(rng, rng.exponential(size=2**14)) for _ in range(2))
    assert compare(first, second, rng).p_value < FALSE_ALARM


def test_the_likelihood_keeps_the_power_where_no_outcome_repeats():
    rng = np.random.default_rng(0)
    right, wrong = rng.exponential(size=(2, 2**20))

    def p_value(chances):
        sides = draw(rng, chances, 2000), draw(rng, right, 2000)
        return compare(*sides, rng, lambda bits: right[bits @ 2 ** np.arange(20)]).p_value

    assert p_value(wrong) < FALSE_ALARM < p_value(right)


def test_one_wrong_parity_among_seventy_bits():
    rng = np.random.default_rng(0)
    first, second = rng.integers(2, size=(2, 1000, 70))
    first[:, 9], second[:, 9] = first[:, :9].sum(1) % 2, second[:, 1:9].sum(1) % 2
    result = compare(first, second, rng)
    assert result.p_value < FALSE_ALARM
    assert "parity" in result.event
