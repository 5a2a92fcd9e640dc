"""The likelihood of a few states of many qubits, against float64 diagonalisation."""

import functools

import jax
import numpy as np
import pytest
import reference
from scipy.special import exprel, softmax

from qjax import pauli_sum
from qjax.layers import ExactSolver, HamiltonianLayer, IsingModel
from qjax.models import BoltzmannMachine
from qjax.thermal.selected import selected_log_probs

pytestmark = pytest.mark.slow
LABELS = reference.model("x", 8)


def expected(row, states, beta=0.8):
    return np.log(reference.probs(reference.dense(LABELS, row), beta)[states])


def expected_gradient(row, states, weights, beta=0.8):
    """By divided differences of exp in the eigenbasis."""
    energies, vectors = np.linalg.eigh(beta * reference.dense(LABELS, row))
    chances, rows = softmax(-energies), vectors[states]
    divided = np.maximum.outer(chances, chances) * exprel(-abs(energies - energies[:, None]))
    inner = rows.T * (weights / (rows**2 @ chances)) @ rows * divided
    response = vectors @ (weights.sum() * np.diag(chances) - inner) @ vectors.T
    return beta * np.array([(reference.string(label) * response).sum() for label in LABELS])


@jax.jit
def ours(row, states):
    return selected_log_probs(pauli_sum(LABELS, row), 0.8, None, states)


@jax.jit
def pulled(row, states, weights):
    value, pull = jax.vjp(lambda row: ours(row, states), row)
    return value, pull(weights)[0]


def case(scale, least, count=6):
    """Random coefficients, and states from the rarest with P above `least` to the likeliest."""
    rng = np.random.default_rng(count)
    row = scale * rng.normal(size=len(LABELS))
    log_probs = expected(row, slice(None))
    order = np.argsort(log_probs)
    order = order[log_probs[order] > np.log(least)]
    states = order[np.linspace(0, len(order) - 1, count).astype(int)]
    return row, states, rng.random(count), rng.normal(size=len(LABELS))


@pytest.mark.parametrize(
    ("scale", "least"), [(1e-3, 1e-4), (0.1, 1e-4), (0.5, 1e-4), (0.5, 1e-6), (1, 1e-12), (3, 1e-9)]
)
def test_float32_values_and_gradients(scale, least):
    """Hot and cold, with states that are too rare for the series and some that only just pass."""
    row, states, weights, _ = case(scale, least)
    value, gradient = pulled(row.astype(np.float32), states, weights.astype(np.float32))
    np.testing.assert_allclose(value, expected(row, states), atol=1e-3)
    assert reference.relative_error(gradient, expected_gradient(row, states, weights)) < 1e-3


@pytest.mark.parametrize(("scale", "count"), [(0.3, 6), (0.3, 100), (10, 6)])
def test_float64_in_both_modes(x64, scale, count):
    row, states, weights, direction = case(scale, 1e-12, count)
    value, slope = jax.jvp(lambda row: ours(row, states), (row,), (direction,))
    exact = reference.slope(lambda row: expected(row, states), row, direction, 1e-3)
    np.testing.assert_allclose(value, expected(row, states), atol=1e-8)
    np.testing.assert_allclose(slope, exact, atol=1e-6)
    assert pulled(row, states, weights)[1] @ direction == pytest.approx(exact @ weights, rel=1e-6)


def test_second_derivatives_and_vmap(x64):
    row, states, weights, direction = case(0.3, 1e-6)

    def gradient(row):
        return pulled(row, states, weights)[1]

    curvature = jax.jvp(gradient, (row,), (direction,))[1]
    np.testing.assert_allclose(curvature, reference.slope(gradient, row, direction), atol=1e-6)
    mapped = jax.vmap(functools.partial(ours, states=states))(np.array([row, row * np.nan, -row]))
    np.testing.assert_allclose(mapped[::2], [expected(r, states) for r in (row, -row)], atol=1e-8)
    assert np.isnan(mapped[1]).all()


def test_a_boltzmann_machine_sums_its_hidden_qubits_over_them():
    ising = IsingModel(8, key=jax.random.key(0))
    model = BoltzmannMachine(HamiltonianLayer(ising, ExactSolver(0.8)), hidden=2)
    joint = np.exp(expected(np.concatenate(jax.tree.leaves(ising)), slice(None)))
    states = np.array([1, 6, 40])
    log_probs = model.log_prob(states[:, None] >> np.arange(6) & 1)
    np.testing.assert_allclose(log_probs, np.log(joint.reshape(4, 64).sum(0)[states]), atol=1e-5)
