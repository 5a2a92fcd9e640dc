import jax
import numpy as np
import pytest
import reference
import scipy.linalg
import scipy.special
from marks import slow

import qjax


def expected_values(labels, x, n_states, level=None):
    matrix, beta = reference.dense(labels, x[:-1]), x[-1]
    energies = np.linalg.eigvalsh(matrix)
    if level:
        energies[level] = energies[level].mean()
    free = -scipy.special.logsumexp(-beta * energies[:n_states]) / beta
    return np.array([free, reference.entropy(reference.state(matrix, beta, n_states, level))])


def actual_values(labels, x, n_states):
    h = qjax.pauli_sum(labels, x[:-1])
    return jax.numpy.stack([f(h, x[-1], n_states) for f in (qjax.free_energy, qjax.entropy)])


@pytest.mark.parametrize(
    ("kind", "n", "n_states"),
    [("diagonal", 3, 2), ("general", 3, None), slow("x", 8, None), ("x", 5, 3)],
)
def test_values_and_gradients(kind, n, n_states, x64):
    labels = reference.model(kind, n)
    x, u = np.random.default_rng(0).normal(size=(2, len(labels) + 1))
    x[-1] = 0.6
    values, pullback = jax.vjp(jax.jit(lambda x: actual_values(labels, x, n_states)), x)
    np.testing.assert_allclose(values, expected_values(labels, x, n_states), atol=1e-10)
    expected = reference.slope(lambda x: expected_values(labels, x, n_states), x, u) @ [1, 3]
    assert pullback(np.array([1.0, 3.0]))[0] @ u == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(("n_states", "level"), [(None, None), slow(2, slice(1, 3))])
def test_second_derivatives_at_degenerate_levels(n_states, level, x64):
    labels, x = reference.model("x", 2), np.array([0, 1, 1, 0.5, 0.5, 0.6])
    u, v = np.random.default_rng(0).normal(size=(2, 6))

    def slope(x):
        return reference.slope(lambda x: expected_values(labels, x, n_states, level), x, u, 1e-3)

    np.testing.assert_allclose(
        actual_values(labels, x, n_states), expected_values(labels, x, n_states, level), atol=1e-10
    )
    hessians = jax.jit(jax.hessian(lambda x: actual_values(labels, x, n_states)))(x)
    np.testing.assert_allclose(hessians @ v @ u, reference.slope(slope, x, v, 1e-3), rtol=1e-5)


def test_entropy_limits():
    h = qjax.ising(z=[1.0, -0.3, 0.2], x=[0.5, 1.0, 0.7])
    hot, cold = qjax.entropy(h, np.array([0, 1000.0]))
    assert hot == pytest.approx(3 * np.log(2))
    assert cold == 0
    assert qjax.entropy(h, 0.0) == pytest.approx(3 * np.log(2))
    slope = jax.grad(lambda z: qjax.entropy(qjax.ising(z=z), 1000.0))(np.ones(2))
    np.testing.assert_array_equal(slope, 0)


def test_float32_entropy_and_its_gradient_as_the_state_cools():
    labels, x = reference.model("x", 4), np.array([-1, 0, 0, -1, 0, -1] + [0] * 4 + [0.9] * 4 + [0])
    ours = jax.jit(jax.value_and_grad(lambda x: actual_values(labels, x, None)[1]))
    for x[-1] in (1e-3, 1, 10, 30, 1500):
        value, gradient = ours(x)
        assert value == pytest.approx(expected_values(labels, x, None)[1], abs=2e-5)
        expected = reference.gradient(lambda x: expected_values(labels, x, None)[1], x)
        np.testing.assert_allclose(gradient, expected, atol=1e-4)


def test_relative_entropy_and_its_derivatives(x64):
    labels, rng = reference.model("general", 2), np.random.default_rng(0)
    x, u, v = rng.normal(size=(3, len(labels) + 1))
    pure = reference.state(reference.dense(labels, v[1:]), 1, 1)
    x[-1] = 0.4

    def target(x):  # Three of its eigenvalues are equal.
        return x[-1] * pure + (1 - x[-1]) * np.eye(4) / 4

    def ours(x):
        return qjax.relative_entropy(target(x), qjax.pauli_sum(labels, x[:-1]), 0.7)

    def theirs(x):
        rho = reference.state(reference.dense(labels, x[:-1]), 0.7)
        return -reference.entropy(target(x)) - np.trace(target(x) @ scipy.linalg.logm(rho)).real

    assert ours(x) == pytest.approx(theirs(x), abs=1e-10)
    assert ours(np.append(x[:-1], 1)) == pytest.approx(theirs(np.append(x[:-1], 1)), abs=1e-10)
    gradient, curvature = jax.jit(lambda x: jax.jvp(jax.grad(ours), (x,), (v,)))(x)
    assert gradient @ u == pytest.approx(reference.slope(theirs, x, u), rel=1e-7)
    expected = reference.slope(lambda x: reference.slope(theirs, x, u, 1e-3), x, v, 1e-3)
    assert curvature @ u == pytest.approx(expected, rel=1e-5)


def test_relative_entropy_broadcasts():
    h = qjax.ising(z=[[1.0], [2.0], [3.0]], x=[0.5])
    table = qjax.relative_entropy(qjax.thermal_state(h)[:, None], h)
    np.testing.assert_array_equal(np.abs(table) < 1e-5, np.eye(3))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (np.eye(4) / 4, r"shape \(\.\.\., 2, 2\)"),
        (np.eye(2), "trace 1"),
        ([[0.5, 0.3], [0, 0.5]], "Hermitian"),
        (np.diag([1.5, -0.5]), "negative eigenvalue"),
    ],
)
def test_bad_target(target, message):
    with pytest.raises(ValueError, match=message):
        qjax.relative_entropy(target, qjax.ising(x=[1]))


def test_free_energy_needs_a_temperature():
    with pytest.raises(ValueError, match="beta must be positive"):
        qjax.free_energy(qjax.ising(x=[1]), 0)
