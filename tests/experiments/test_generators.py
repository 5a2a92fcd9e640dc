import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.flatten_util import ravel_pytree
from marks import slow

from qjax.experiments.figures.generators import advantage, controls, listed
from qjax.models import Generator

KEY = jax.random.key(0)


@pytest.mark.parametrize("qubits, width", [slow(2, 5), (3, 6)])
def test_the_listed_likelihood_is_the_sum_over_codes(qubits, width):
    rng = np.random.default_rng(0)
    target = rng.dirichlet(np.ones(2**width)) * (np.arange(2**width) % 3 > 0)
    target /= target.sum()
    model = Generator(listed.ising_layer(KEY, qubits, "diagonal"), width, key=KEY)
    models = jax.tree.map(lambda a: jnp.asarray(3 * rng.normal(size=(20, *a.shape))), model)

    def both(model, target):
        value, _, metrics = listed.listed_likelihood(model, None, model.batch(target), KEY, 0)
        return value, metrics["overlap"], model.code_probs()

    values, overlaps, codes = jax.jit(jax.vmap(both, (0, None)))(models, target)
    spins, patterns = (
        2 * (np.arange(2**n)[:, None] >> np.arange(n) & 1) - 1 for n in (qubits, width)
    )
    weights, biases = (np.asarray(a, float) for a in jax.tree.leaves(models.decoder))
    logits = spins @ weights + biases[:, None]
    given_code = (1 / (1 + np.exp(-logits[:, :, None] * patterns))).prod(3)
    probs = np.einsum("ms,msv->mv", codes, given_code)
    np.testing.assert_allclose(values, -np.log(probs) @ target, rtol=1e-5)
    np.testing.assert_allclose(overlaps, np.sqrt(probs * target).sum(1), rtol=1e-5)


def test_a_set_has_as_many_samples_as_asked():
    probs, sizes = np.array([0.75, 0, 0.25, 0]), np.array([1.0, 7, 1024])
    shares = jax.jit(jax.vmap(listed.training_set, (None, None, 0)))(KEY, probs, sizes)
    counts = np.asarray(shares) * sizes[:, None]
    np.testing.assert_allclose(counts, counts.round(), atol=1e-4)
    np.testing.assert_array_equal(counts.round().sum(1), sizes)
    np.testing.assert_allclose(shares[2], probs, atol=4 * (0.75 * 0.25 / 1024) ** 0.5)


def test_the_matched_layer_adds_zzz_with_as_many_parameters_as_the_transverse():
    layer = controls.Matched(advantage.layer_of("diagonal", KEY), jnp.array([0.5, 0.3, -0.1]))
    transverse = advantage.layer_of("transverse", KEY)
    assert ravel_pytree(layer)[0].size == ravel_pytree(transverse)[0].size == 9
    a, b, c = (1 - 2 * (np.arange(8) >> qubit & 1) for qubit in range(3))
    ising = layer.diagonal.hamiltonian
    strengths = np.r_[ising.fields, ising.couplings, 0.7]
    weights = np.exp(-strengths @ [a, b, c, a * b, a * c, b * c, a * b * c])
    log_probs, _ = jax.jit(lambda layer: layer())(layer)
    np.testing.assert_allclose(np.exp(log_probs), weights / weights.sum(), atol=1e-6)


def test_a_restart_is_chosen_by_its_loss_and_never_if_it_diverged():
    runs = {"loss": [np.nan, 3, 2], "overlap": [np.nan, 0.9, 0.8]}
    shared = {"trainer": "cmaes", "starts": 3, "model": "diagonal", "samples": 8, "repeat": 0}
    best = controls.best_starts(pd.DataFrame(runs | shared))
    assert best["CMA-ES, best of 3"]["diagonal"].tolist() == [0.8]
