import jax
import numpy as np
import pytest

import qjax
from qjax.layers import CircuitLayer

KEY = jax.random.key(0)


def layer(circuit, params):
    return CircuitLayer(circuit, jax.device_put(np.float32(params)))


def test_shots_give_frequencies():
    circuit = qjax.Circuit(1).add("ry", 0, *qjax.parameters(1))
    shares = np.exp(jax.jit(layer(circuit, [1]).with_shots(4000).__call__)(key=KEY)[0])
    np.testing.assert_allclose(4000 * shares, np.round(4000 * shares), atol=0.01)
    assert 0 < abs(shares[1] - np.sin(0.5) ** 2) < 4 * (0.23 * 0.77 / 4000) ** 0.5


@pytest.mark.slow
def test_the_shift_rule_estimates_the_exact_gradient():
    """With shared parameters, functions of inputs, controls, and gates of several angles."""
    (a, b, c), (x, y) = qjax.parameters(3), qjax.inputs(2)
    circuit = (
        qjax.Circuit(2)
        .add("ry", 0, 1 + a * x)
        .add("u", 1, 2 * b, y.tanh(), a)
        .add("cry", (0, 1), c)
        .add("xx_plus_yy", (0, 1), b - x, 0.3)
        .add("cu", (1, 0), 0.4, a, 0.2, c)
        .add("h", 1)
    )
    exact, inputs = layer(circuit, [0.7, 0.6, 1.5]), np.float32([[0.3, -0.4], [0.8, 0.1]])
    slopes = jax.jit(jax.jacrev(lambda m, x: jax.numpy.exp(m(x, None, KEY)[0]), (0, 1)))
    estimates = jax.tree.leaves(slopes(exact.with_shots(400_000, "shift"), inputs))
    for estimate, expected in zip(estimates, jax.tree.leaves(slopes(exact, inputs)), strict=True):
        np.testing.assert_allclose(estimate, expected, atol=5e-3)


def test_bad_input():
    a, b = qjax.parameters(2)
    exact = layer(qjax.Circuit(1).add("r", 0, a, b), [1, 2])
    assert not exact.with_shots(5).differentiable
    for call, message in (
        (lambda: exact.with_shots(0), "shots must be from 1"),
        (lambda: exact.with_shots(5, "spsa"), "estimator must be 'shift' or None"),
        (lambda: exact.with_shots(5, "shift"), "the angle that sets the axis of r"),
        (lambda: CircuitLayer(exact.circuit, exact.params, estimator="shift"), "needs shots"),
        (lambda: exact.with_shots(5)(), "a layer with shots needs a key"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
