import jax
import numpy as np
import pytest

from qjax.data import bars_and_stripes
from qjax.models import RestrictedBoltzmannMachine, qbas, random_walk

KEY = jax.random.key(0)


def bits(n):
    return np.arange(2**n)[:, None] >> np.arange(n) & 1


def random_machine(hidden):
    """A machine, and its probabilities from a sum over every joint state."""
    rng = np.random.default_rng(0)
    model = RestrictedBoltzmannMachine(3, hidden, key=KEY)
    model = jax.tree.map(lambda a: 0.7 * rng.normal(size=a.shape).astype(np.float32), model)
    v, h = bits(3), bits(hidden)
    joint = np.exp(
        v @ model.weights @ h.T + (v @ model.visible_biases)[:, None] + h @ model.hidden_biases
    )
    return model, joint.sum(1) / joint.sum()


def test_probabilities_sum_over_the_hidden_units():
    model, expected = random_machine(2)
    np.testing.assert_allclose(model.probs(), expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("hidden", "sweeps"), [(2, None), (13, None), (2, 10)])
def test_each_sampler_follows_the_probabilities(hidden, sweeps):
    model, expected = random_machine(hidden)
    samples = model.gibbs(8000, key=KEY, sweeps=sweeps) if sweeps else model.sample(8000, key=KEY)
    counts = np.bincount(np.asarray(samples) @ [1, 2, 4], minlength=8)
    assert (abs(counts - 8000 * expected) < 4 * np.sqrt(8000 * expected) + 1).all()


@pytest.mark.slow
def test_a_well_trained_chain_mixes_slowly():
    """Rudolph's 3.1.3: the distribution is right, but the chain stays on one pattern."""
    bars = bars_and_stripes()
    model, _ = RestrictedBoltzmannMachine(4, 3, key=KEY).fit(bars, key=KEY)
    assert model.overlap(bars) > 0.99
    chain = model.gibbs(10_000, key=KEY)
    assert qbas(chain, bars).score < 0.5 < 0.9 < qbas(model.sample(10_000, key=KEY), bars).score
    assert random_walk(chain.reshape(100, 100, 4)).distance[:, -1].std() > 50
