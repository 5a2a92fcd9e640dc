import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from marks import slow

import qjax
from qjax.circuits import layered_ansatz
from qjax.data import bars_and_stripes, random_binary
from qjax.layers import (
    VQE,
    CoupledSolver,
    ExactSolver,
    HamiltonianLayer,
    IsingModel,
    VQESolver,
    measuring,
)
from qjax.models import Autoencoder, BoltzmannMachine, MomentMatching

KEY = jax.random.key(0)


def random_operators(kind, n, count, seed=0):
    labels = reference.model(kind, n)
    coefficients = np.random.default_rng(seed).uniform(-1, 1, (count, len(labels)))
    matrices = np.array([reference.dense(labels, c) for c in coefficients])
    return qjax.pauli_sum(labels, coefficients), matrices


def ansatz_state(n, depth, params):
    """Eq. 2.6, by dense matrices."""
    state, angles, index = np.eye(2**n)[0], iter(np.asarray(params, float)), np.arange(2**n)
    for layer in range(depth + 1):
        for wire in range(n - 1 if layer else 0):
            state = state[index ^ (index >> wire & 1) << (wire + 1)]
        for wire in range(n):
            for axis in "ZYZ"[layer == 0 :]:
                half, pauli = (
                    next(angles) / 2,
                    reference.string(reference.label(n, **{axis: [wire]})),
                )
                state = np.cos(half) * state - 1j * np.sin(half) * pauli @ state
    assert next(angles, None) is None
    return state


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "together"),
    [("x", False), ("x", True), ("xx", False), ("general", False), ("general", True)],
)
def test_the_three_lowest_energies_by_gradients(kind, together):
    h, matrices = random_operators(kind, 4, 3)
    found = VQE(layered_ansatz(4, 5), n_states=3, together=together).solve(h, key=KEY)
    np.testing.assert_allclose(found.energies, np.linalg.eigvalsh(matrices)[:, :3], atol=1e-3)
    np.testing.assert_allclose(found.history[..., -1], found.energies, atol=1e-3)
    states = np.array([ansatz_state(4, 5, params) for params in found.params[0]])
    np.testing.assert_allclose(abs(states) ** 2, found.probs[0], atol=1e-5)
    np.testing.assert_allclose(abs(states.conj() @ states.T) ** 2, np.eye(3), atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shots", "together", "error"), [(1024, True, 0.05), (1024, False, 0.05), (None, False, 0.01)]
)
def test_spsa_on_sampled_and_exact_energies(shots, together, error):
    h, matrices = random_operators("x", 2, 1)
    vqe = VQE(layered_ansatz(2, 1), 2, "spsa", shots=shots, together=together)
    found, exact = vqe.solve(h, key=KEY), np.linalg.eigvalsh(matrices[0])[:2]
    states = np.array([ansatz_state(2, 1, params) for params in found.params[0]])
    np.testing.assert_allclose((states.conj() @ matrices[0] * states).sum(1), exact, atol=error)
    if shots:
        assert not (found.probs * shots % 1).any()


def test_shots_and_readout_error_in_every_basis():
    labels, weights = ["IY", "ZI", "XY", "XI", "ZZ", "II"], np.array([1, -2, 0.5, 0.7, -1, 3])
    params = np.random.default_rng(0).uniform(-3, 3, 10).astype(np.float32)
    state, h = ansatz_state(2, 1, params), qjax.pauli_sum(labels, weights)
    # Misreading shrinks a string by 1 - 2p for each qubit that it reads.
    shrunk = weights * 0.8 ** np.array([2 - label.count("I") for label in labels])
    exact = (state.conj() @ reference.dense(labels, shrunk) @ state).real
    circuit = layered_ansatz(2, 1).with_noise(readout=0.1)
    energy = jax.jit(measuring.energy, static_argnums=3)
    assert energy(circuit, h, params, None, KEY) == pytest.approx(exact, abs=1e-5)
    sampled = energy(circuit, h, np.tile(params, (400, 1)), 100, KEY)
    assert 0.1 < sampled.std() < 0.4
    assert abs(sampled.mean() - exact) < 4 * sampled.std() / 20


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "shots", "error"), [("gradient", None, 1e-4), ("spsa", 4096, 0.05)]
)
def test_noise_shrinks_the_levels_as_it_must(method, shots, error):
    # Two depolarising channels shrink the Bloch vector by 0.9 each, and misreading by 0.9 again.
    circuit = layered_ansatz(1, 0).with_noise(after=qjax.depolarising(0.1), readout=0.05)
    h = qjax.pauli_sum(["X", "Y", "Z", "I"], [2 / 3, 2 / 3, 1 / 3, 5])
    found = VQE(circuit, 2, method, shots=shots).solve(h, key=KEY)
    np.testing.assert_allclose(found.energies, [5 - 0.9**3, 5 + 0.9**3], atol=error)


@pytest.mark.parametrize(("n", "depth", "k"), [(2, 2, 2), slow(3, 3, 1), slow(4, 5, 3)])
def test_as_a_layer_it_matches_the_exact_one_under_jit_and_vmap(n, depth, k):
    solver = VQESolver(VQE(layered_ansatz(n, depth), k), beta=0.7)
    layer = HamiltonianLayer(IsingModel(n, key=KEY), solver)
    inputs = np.random.default_rng(0).uniform(-1.5, 1.5, (12, n)).astype(np.float32)
    h = layer.hamiltonian(inputs)
    matrices = [reference.dense(h.labels, c) for c in np.asarray(h.coefficients)]
    gapped = np.diff(np.linalg.eigvalsh(matrices))[:, :k].min(1) > 0.1
    exact = np.array([reference.probs(matrix, 0.7, k) for matrix in matrices])
    inputs[0, 0], gapped[0] = np.nan, False
    log_probs, state = jax.jit(jax.vmap(lambda x: layer(x, layer.initial_state())))(inputs)
    assert gapped.sum() >= 4
    np.testing.assert_allclose(np.exp(log_probs)[gapped], exact[gapped], atol=1e-3)
    assert np.isnan(log_probs[0]).all()
    assert np.isfinite(state).all()


@pytest.mark.slow
def test_a_warm_start_builds_on_the_last_search_and_a_batch_leaves_it_alone():
    solver = VQESolver(VQE(layered_ansatz(3, 3), steps=12, starts=1))
    layer = HamiltonianLayer(IsingModel(3, key=KEY), solver)
    h = layer.hamiltonian()
    exact = np.linalg.eigvalsh(reference.dense(h.labels, h.coefficients))[0]
    states = [layer.initial_state()]
    for _ in range(20):
        states.append(layer(None, states[-1])[1])
    errors = qjax.expval(solver.vqe.circuit, h, jnp.concatenate(states)) - exact
    assert errors[-1] < errors[1] / 5
    log_probs, state = layer(jnp.zeros((2, 3)), states[-1])
    assert log_probs.shape == (2, 8)
    assert np.array_equal(state, states[-1])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["gradient", "spsa"])
@pytest.mark.parametrize("trainer", ["moments", "cmaes"])
def test_depth_0_never_passes_root_three_quarters_on_bars_and_stripes(method, trainer):
    solver, best = VQESolver(VQE(layered_ansatz(4, 0), 3, method, steps=200)), []
    options = {"trainer": "gradient", "loss": MomentMatching()} if trainer == "moments" else {}
    for key in jax.random.split(KEY, 3):
        model = BoltzmannMachine(HamiltonianLayer(IsingModel(4, "diagonal", key=key), solver))
        # With so few steps, the history has a row for each.
        model, history = model.fit(bars_and_stripes(), key=key, steps=150, **options)
        best += [row["overlap"] for row in history] + [model.overlap(bars_and_stripes())]
    assert 0.8 < max(best) <= 0.75**0.5 + 1e-6


@pytest.mark.slow
def test_models_with_a_sampled_vqe_layer_train_and_survive_saving(tmp_path):
    circuit = layered_ansatz(2, 1).with_noise(readout=0.01)
    solver = VQESolver(VQE(circuit, method="spsa", steps=60, shots=64, starts=1))
    data = [[1, 0]]
    model = BoltzmannMachine(HamiltonianLayer(IsingModel(2, key=KEY), solver))
    trained, _ = model.fit(data, key=KEY, steps=30)
    assert model.overlap(data) < 0.7 < 0.9 < trained.overlap(data)
    trained.save(tmp_path / "model")
    loaded = qjax.load(tmp_path / "model")
    assert eqx.tree_equal(loaded, trained)
    assert np.array_equal(loaded.probs(), trained.probs())


@pytest.mark.slow
def test_hybrid_training_through_vqe_follows_the_exact_layer():
    data, curves = random_binary(3, 12, key=KEY), []
    for solver in ExactSolver(n_states=1), VQESolver(VQE(layered_ansatz(2, 1), steps=200)):
        layer = HamiltonianLayer(IsingModel(2, key=KEY), solver)
        _, history = Autoencoder.of(layer, data, (6,), key=KEY).fit(
            data, "hybrid", key=KEY, steps=10
        )
        curves.append([row["mse"] for row in history])
    np.testing.assert_allclose(*curves, rtol=1e-3)


@pytest.mark.slow
def test_vqe_prepares_the_ground_state_of_coupled_copies():
    hamiltonian = IsingModel(2, key=KEY)
    layer = HamiltonianLayer(hamiltonian, CoupledSolver(1.0, VQESolver(VQE(layered_ansatz(4, 4)))))
    exact, _ = HamiltonianLayer(hamiltonian, CoupledSolver(1.0))()
    assert not layer.differentiable
    np.testing.assert_allclose(
        np.exp(layer(None, layer.initial_state())[0]), np.exp(exact), atol=1e-3
    )


def test_gradients_through_the_search_are_refused():
    layer = HamiltonianLayer(IsingModel(2, key=KEY), VQESolver(VQE(layered_ansatz(2, 0))))
    assert not layer.differentiable
    for transform in jax.grad, jax.jacfwd:
        with pytest.raises(ValueError, match="no gradient passes through VQE"):
            transform(lambda x: layer(x)[0][0])(jnp.zeros(2))


PAIR, ZZ = layered_ansatz(2, 0), qjax.pauli_sum(["ZZ"], [1.0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: layered_ansatz(2, -1), "depth must be at least 0"),
        (lambda: VQE(2), "must be a qjax.Circuit"),
        (lambda: VQE(qjax.Circuit(2)), "circuit with params and no inputs"),
        (lambda: VQE(PAIR, 5), "n_states must be from 1 to 4"),
        (lambda: VQE(PAIR, method="adam"), "method must be one of"),
        (lambda: VQE(PAIR, steps=0), "steps must be at least 1"),
        (lambda: VQE(PAIR, shots=100), 'through shots; use method="spsa"'),
        (lambda: VQE(PAIR.measure(0)), "must not measure"),
        (lambda: VQE(PAIR).solve(np.eye(4), key=KEY), "must come from qjax.ising"),
        (lambda: VQE(PAIR).solve(ZZ, key=0), "key must come from"),
        (lambda: VQE(PAIR).solve(qjax.ising(z=[1.0]), key=KEY), "h has 1 qubits"),
        (lambda: VQE(PAIR).solve(ZZ, key=KEY, guess=[0.0]), r"guess must have shape \(1, 4\)"),
        (lambda: VQE(PAIR, starts=10**12).solve(ZZ, key=KEY), "needs about"),
        (lambda: VQESolver(PAIR), "must be a VQE"),
        (lambda: VQESolver(VQE(PAIR), beta=-1.0), "beta must be"),
        (lambda: VQESolver(VQE(PAIR, 1, "spsa", shots=9))(ZZ, None, None), "needs a key"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        call()
