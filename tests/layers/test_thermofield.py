import equinox as eqx
import jax
import numpy as np
import pytest
import reference
from marks import slow

import qjax
from qjax.data import binomial_probs
from qjax.layers import (
    CoupledSolver,
    HamiltonianLayer,
    IsingModel,
    ThermofieldSolver,
    coupled_copies,
    thermofield_double,
)
from qjax.models import BoltzmannMachine

KEY = jax.random.key(0)


def coupled(matrix, coupling):
    n, eye = len(matrix).bit_length() - 1, np.eye(len(matrix))
    links = [reference.label(2 * n, Z=[q, n + q]) for q in range(n)]
    return np.kron(eye, matrix) + np.kron(matrix, eye) + reference.dense(links, [-coupling] * n)


@pytest.mark.parametrize("kind", ["general", slow("diagonal"), slow("x"), slow("xx")])
def test_half_of_the_true_double_is_the_thermal_state(kind):
    labels, betas = reference.model(kind, 3), np.array([0.0, 0.8, 200.0])
    coefficients = np.random.default_rng(0).uniform(-1, 1, len(labels))
    h = qjax.pauli_sum(labels, coefficients)
    energies, vectors = np.linalg.eigh(reference.dense(labels, coefficients))
    states, thermal = np.asarray(thermofield_double(h, betas)), qjax.thermal_state(h, betas)
    for beta, state, rho in zip(betas, states, thermal, strict=True):
        weights = np.exp(-beta * (energies - energies[0]) / 2)
        exact = sum(w * np.kron(v.conj(), v) for w, v in zip(weights, vectors.T, strict=True))
        np.testing.assert_allclose(state, exact / np.linalg.norm(exact), atol=1e-5)
        halves = state.reshape(8, 8)
        np.testing.assert_allclose(halves.T @ halves.conj(), rho, atol=1e-5)


def test_coupled_copies_broadcast():
    labels = reference.model("general", 2)
    coefficients = np.random.default_rng(0).uniform(-1, 1, len(labels))
    both = coupled_copies(qjax.pauli_sum(labels, coefficients), [0.5, -2])
    for row, coupling in zip(both.coefficients, (0.5, -2), strict=True):
        exact = coupled(reference.dense(labels, coefficients), coupling)
        np.testing.assert_allclose(reference.dense(both.labels, row), exact, atol=1e-6)


def gibbs(matrix):
    return reference.probs(matrix, 0.7)


def coupled_ground(matrix):
    return reference.probs(coupled(matrix, 0.7), n_states=1).reshape(4, 4).sum(0)


@pytest.mark.parametrize(
    ("solver", "exact"), [(ThermofieldSolver(0.7), gibbs), slow(CoupledSolver(0.7), coupled_ground)]
)
def test_each_solver_and_its_gradient(solver, exact):
    labels = reference.model("x", 2)
    point = np.random.default_rng(1).uniform(-1, 1, len(labels))

    def ours(coefficients):
        log_probs, _ = solver(qjax.pauli_sum(labels, coefficients), None, None)
        return log_probs[1], log_probs

    def theirs(coefficients):
        return np.log(exact(reference.dense(labels, coefficients)))

    gradient, log_probs = jax.jit(jax.grad(ours, has_aux=True))(point)
    np.testing.assert_allclose(log_probs, theirs(point), atol=1e-4)
    assert reference.relative_error(gradient, reference.gradient(theirs, point)[:, 1]) < 1e-3


@pytest.mark.slow
def test_the_coupled_copies_of_a_diagonal_hamiltonian_give_one_code():
    layer = HamiltonianLayer(IsingModel(3, "diagonal", key=KEY), CoupledSolver())
    assert not layer.differentiable
    assert np.exp(layer()[0]).max() == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("solver", [ThermofieldSolver(), CoupledSolver()])
def test_a_boltzmann_machine_trains_on_either_and_survives_saving(solver, tmp_path):
    model = BoltzmannMachine(HamiltonianLayer(IsingModel(3, key=KEY), solver))
    model, _ = model.fit(binomial_probs(3), key=KEY, steps=300)
    assert model.overlap(binomial_probs(3)) > 0.99
    model.save(tmp_path / "model")
    assert eqx.tree_equal(qjax.load(tmp_path / "model"), model)


Z = qjax.pauli_sum(["Z"], [1.0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: thermofield_double(Z, -1.0), "beta must be zero or positive, got -1"),
        (lambda: thermofield_double(np.eye(2)), "must come from qjax.ising"),
        (lambda: thermofield_double(qjax.ising(x=np.ones(22))), "needs about"),
        (lambda: coupled_copies(Z, np.nan), "coupling must be finite"),
        (lambda: ThermofieldSolver(np.inf), "beta must be finite"),
        (lambda: CoupledSolver(np.nan), "coupling must be finite"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        call()
