import equinox as eqx
import jax
import numpy as np
import pytest
import reference
from scipy.special import expit, log_expit, logsumexp

from qjax.data import mnist
from qjax.layers import HamiltonianLayer, IsingModel
from qjax.models import Generator

KEY = jax.random.key(0)


def bits(n):
    return np.arange(2**n)[:, None] >> np.arange(n) & 1


def random_generator(width, scale):
    """A model, and in float64 its codes' probabilities and logits."""
    rng = np.random.default_rng(0)
    model = Generator(HamiltonianLayer(IsingModel(2, "diagonal", key=KEY)), width, key=KEY)
    model = jax.tree.map(lambda a: rng.normal(size=a.shape).astype(np.float32), model)
    model = eqx.tree_at(lambda m: m.decoder, model, jax.tree.map(scale.__mul__, model.decoder))
    row = np.concatenate(jax.tree.leaves(model.layer))
    codes = reference.probs(reference.dense(reference.model("diagonal", 2), row))
    return model, codes, (2.0 * bits(2) - 1) @ model.decoder.weights[0] + model.decoder.biases[0]


def test_probabilities_and_samples_follow_eq_4_1():
    model, codes, logits = random_generator(3, np.float32(1))
    expected = np.where(bits(3)[:, None], expit(logits), expit(-logits)).prod(-1) @ codes
    np.testing.assert_allclose(model.probs(), expected, atol=1e-6)
    counts = np.bincount(np.asarray(model.sample(20_000, key=KEY)) @ [1, 2, 4], minlength=8)
    assert (abs(counts - 20_000 * expected) < 4 * np.sqrt(20_000 * expected) + 1).all()


def test_784_outputs_do_not_underflow():
    model, codes, logits = random_generator(784, np.float32(10))
    rows = np.vstack([np.random.default_rng(1).integers(0, 2, (2, 784)), logits[:1] > 0])
    expected = logsumexp(np.log(codes) + log_expit((2 * rows[:, None] - 1) * logits).sum(-1), 1)
    assert expected.min() < -4000
    np.testing.assert_allclose(model.log_prob(rows), expected, rtol=1e-5)


def test_hybrid_training_evolves_all_but_the_visible_biases():
    """The counts are those of Rudolph's 4.2.2."""
    model = Generator(HamiltonianLayer(IsingModel(3, key=KEY)), 100, key=KEY)
    halves = eqx.partition(model, model.evolving())
    assert [sum(a.size for a in jax.tree.leaves(half)) for half in halves] == [309, 100]


@pytest.mark.slow
def test_a_second_fit_goes_on_from_the_first():
    model, _, _ = random_generator(3, np.float32(1))
    jax.tree.map(np.testing.assert_array_equal, model.started(model.batch([[0, 1, 1]])), model)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "pairs"), [(10, 30), (28, 5)])
def test_it_learns_pairs_of_digits(size, pairs):
    images, overlaps = mnist(size).train.pixels // 255, []
    for seed in range(pairs):
        key, pair = jax.random.key(seed), np.random.default_rng(seed).choice(images, 2, False)
        model = Generator(HamiltonianLayer(IsingModel(3, key=key)), size**2, key=key)
        overlaps.append(model.fit(pair, key=key)[0].overlap(pair))
    assert np.mean(overlaps) >= 0.9
