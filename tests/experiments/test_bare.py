import jax
import jax.numpy as jnp
import numpy as np

import qjax
from qjax.data import random_binary
from qjax.experiments.figures.bare.boltzmann import random_target
from qjax.experiments.figures.bare.variational import FreshSearch
from qjax.layers import VQE

KEY = jax.random.key(0)


def test_a_random_target_counts_its_first_samples():
    patterns = np.asarray(random_binary(9, 3, key=KEY)) @ [1, 2, 4]
    targets = jax.jit(jax.vmap(lambda n: random_target(KEY, 3, n, 9)))(jnp.array([1.0, 4.0, 9.0]))
    expected = [np.bincount(patterns[:n], minlength=8) / n for n in (1, 4, 9)]
    np.testing.assert_allclose(targets, expected, atol=1e-6)


def test_fresh_searches_share_nothing():
    # After one step, a search is still close to where it started.
    circuit = qjax.Circuit(1).add("ry", 0, qjax.circuits.parameters(1)[0])
    solver = FreshSearch(VQE(circuit, method="spsa", steps=1, starts=1))

    def chance_of_one(field, angle):
        return jnp.exp(solver(qjax.ising(z=field[None]), jnp.full((1, 1), angle), KEY)[0][1])

    both = jax.jit(jax.vmap(jax.vmap(chance_of_one, (0, None)), (None, 0)))
    cold, at_the_answer = both(jnp.linspace(1, 1.001, 50), jnp.array([0, np.pi]))
    assert np.array_equal(cold, at_the_answer)
    assert cold.min() < 0.1 and cold.max() > 0.9
