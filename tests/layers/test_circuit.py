import equinox as eqx
import jax
import numpy as np
from circuit_reference import apply, turn
from scipy.special import expit

from qjax.layers import CircuitLayer

INPUTS = np.array([[0.3, -2.0, 4.0], [0.0, 1.0, -0.5]])


def test_the_product_layer_is_rudolphs(x64):
    layer = CircuitLayer.rotations(3, key=jax.random.key(0))
    ones = np.sin(np.pi * expit(INPUTS + layer.params) / 2) ** 2
    bits = np.arange(8)[:, None] >> np.arange(3) & 1
    expected = np.where(bits, ones[:, None], 1 - ones[:, None]).prod(-1)
    np.testing.assert_allclose(np.exp(layer(INPUTS)[0]), expected, atol=1e-12)


def test_the_entangling_layer(x64):
    params = np.array([0.1, 0.2, 0.3, 1.0, -0.7, 2.0])
    layer = CircuitLayer.rotations(3, "entangling", key=jax.random.key(0))
    layer = eqx.tree_at(lambda m: m.params, layer, params)
    halves = [(turn("X")(np.pi * expit(INPUTS[0, q] + params[q]) / 2), [q]) for q in range(3)]
    pairs = [(turn("ZZ")(a), w) for a, w in zip(params[3:], [(0, 1), (0, 2), (1, 2)], strict=True)]
    state = np.eye(8)[0]
    for matrix, wires in halves + pairs + halves:
        state = apply(matrix, wires, state)
    np.testing.assert_allclose(np.exp(layer(INPUTS)[0][0]), abs(state) ** 2, atol=1e-12)
