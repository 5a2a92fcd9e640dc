import itertools
import math

import jax
import numpy as np
import pytest
from marks import slow

from qjax import data

KEY = jax.random.key(0)


@pytest.mark.parametrize(("rows", "columns"), [(2, 3), slow(3, 3), slow(1, 3), slow(4, 2)])
def test_bars_and_stripes_against_a_search_of_every_image(rows, columns):
    images = np.array(list(itertools.product((0, 1), repeat=rows * columns)))
    grids = images.reshape(-1, rows, columns)
    across, down = ((np.ptp(grids, axis) == 0).all(1) for axis in (1, 2))
    for plain, wanted in (True, across | down), (False, across ^ down):
        patterns = data.bars_and_stripes(rows, columns, plain=plain)
        assert sorted(patterns.tolist()) == images[wanted].tolist()


def test_a_mixture_of_binomials_and_its_samples():
    def pmf(p):
        return np.array([math.comb(15, k) * p**k * (1 - p) ** (15 - k) for k in range(16)])

    exact, mixture = 0.3 * pmf(0.2) + 0.7 * pmf(0.75), ([0.2, 0.75], [0.3, 0.7])
    np.testing.assert_allclose(data.binomial_probs(4, *mixture), exact, rtol=1e-6)
    bits = np.asarray(jax.jit(lambda key: data.binomial(10000, 4, *mixture, key=key))(KEY))
    seen = np.bincount(bits @ [1, 2, 4, 8], minlength=16) / 10000
    assert (abs(seen - exact) < 4 * np.sqrt(exact / 10000)).all()


def test_random_sets_are_flat():
    bits = np.asarray(data.random_binary(4000, 3, key=KEY))
    np.testing.assert_allclose(np.bincount(bits @ [1, 2, 4]) / 4000, np.full(8, 1 / 8), atol=0.02)
    greys = np.asarray(data.random_continuous(4000, 3, key=KEY))
    np.testing.assert_allclose(np.sort(greys.T), [np.linspace(0, 1, 4000)] * 3, atol=0.03)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: data.bars_and_stripes(0), "rows must be from 1"),
        (lambda: data.bars_and_stripes(1), "no bars or stripes"),
        (lambda: data.bars_and_stripes(30), "needs about"),
        (lambda: data.random_binary(0, 4, key=KEY), "count must be at least 1"),
        (lambda: data.random_continuous(10**9, 10**4, key=KEY), "needs about"),
        (lambda: data.random_binary(4, 4, key=0), "key must come from"),
        (lambda: data.binomial_probs(25), "width must be from 1 to 24"),
        (lambda: data.binomial_probs(4, 8), "means must be from 0 to 1"),
        (lambda: data.binomial_probs(4, []), "means must be a number or a list"),
        (lambda: data.binomial_probs(4, [0.2, 0.8], [1]), "like means"),
        (lambda: data.binomial_probs(4, [0.2, 0.8], [0.5, 0.6]), "sum of weights must be 1"),
        (lambda: data.mnist(29), "size must be from 1 to 28"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        call()
