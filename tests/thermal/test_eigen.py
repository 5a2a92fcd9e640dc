import jax
import numpy as np
import pytest
import reference
from marks import slow

import qjax


def pinned(labels, row, k, like):
    """Reference eigenstates, in the phases of `like`."""
    energies, vectors = np.linalg.eigh(reference.dense(labels, row))
    pivots = np.argmax(np.abs(like) ** 2 > 0.287 * (np.abs(like) ** 2).max(0), 0)
    phases = vectors[pivots, np.arange(k)]
    return energies[:k], vectors[:, :k] * phases.conj() / np.abs(phases)


@pytest.mark.parametrize(
    ("kind", "n", "k"), [("diagonal", 3, 3), ("general", 3, 8), ("x", 7, 3), slow("general", 5, 2)]
)
def test_values_and_gradients(kind, n, k, x64):
    labels, rng = reference.model(kind, n), np.random.default_rng(0)
    (row, u), w = rng.normal(size=(2, len(labels))), rng.normal(size=(2**n, k)) * (1 + 0.5j)

    def scalar(energies, vectors):
        return (energies**2).sum() + (vectors * w).real.sum(), (energies, vectors)

    ours = jax.grad(lambda c: scalar(*qjax.eigenstates(qjax.pauli_sum(labels, c), k)), has_aux=True)
    gradient, (energies, vectors) = jax.jit(ours)(row)
    for actual, expected in zip((energies, vectors), pinned(labels, row, k, vectors), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-10)
    expected = reference.slope(lambda c: scalar(*pinned(labels, c, k, vectors))[0], row, u, 1e-5)
    assert gradient @ u == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("n", [2, slow(4)])
def test_hessian_of_a_ground_state_below_degenerate_levels(n, x64):
    labels, (u, v) = (
        reference.model("x", n),
        np.random.default_rng(0).normal(size=(2, n * (n + 3) // 2)),
    )
    row = np.array([0.0] * (len(labels) - 2 * n) + [1] * n + [0.5] * n)

    def ours(c):
        energies, vectors = qjax.eigenstates(qjax.pauli_sum(labels, c), 1)
        return energies[0] + vectors[-2, 0] ** 2

    def theirs(c):
        energies, vectors = np.linalg.eigh(reference.dense(labels, c))
        return energies[0] + vectors[-2, 0] ** 2

    expected = reference.slope(lambda c: reference.slope(theirs, c, u, 1e-3), row, v, 1e-3)
    assert u @ jax.jit(jax.hessian(ours))(row) @ v == pytest.approx(expected, rel=1e-6)


def test_iteration_finds_multiplicities_and_both_parities_of_an_xx_model():
    n, k = 7, 4
    labels, rng = reference.model("xx", n), np.random.default_rng(0)
    rows = rng.normal(size=(40, len(labels)))
    rows[20:, 21:28] = 0  # With no Z fields and an odd n, every level is doubly degenerate.
    energies, vectors = qjax.eigenstates(qjax.pauli_sum(labels, rows), k)
    parities = set()
    for row, values, states in zip(rows, np.asarray(energies), np.asarray(vectors), strict=True):
        matrix = reference.dense(labels, row)
        np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[:k], atol=5e-5)
        np.testing.assert_allclose(states.T @ states, np.eye(k), atol=1e-5)
        np.testing.assert_allclose(matrix @ states, states * values, atol=5e-5)
        parities.add(round(states[:, 0] @ reference.string("Z" * n) @ states[:, 0]))
    assert {-1, 1} <= parities


def test_gradient_is_finite_inside_a_degenerate_level():
    def total(c):
        energies, vectors = qjax.eigenstates(qjax.pauli_sum(["XX", "YY", "ZZ"], c), 4)
        return energies[1:].sum() + (vectors[:, 1:] ** 2).sum()

    np.testing.assert_allclose(jax.grad(total)(np.ones(3)), [1, 1, 1], atol=1e-5)


def test_second_derivatives_of_degenerate_states_are_nan_not_wrong():
    def trace_of_square(t):  # 8 + 4t²
        return (qjax.eigenstates(qjax.pauli_sum(["ZI", "IZ", "XX"], [1, 1, t]), 4)[0] ** 2).sum()

    curvature = jax.jit(jax.vmap(jax.hessian(trace_of_square)))(np.array([0, 0.3]))
    np.testing.assert_allclose(curvature, [np.nan, 8], rtol=1e-4)
