import jax
import numpy as np
import pytest
from circuit_reference import GATES, apply, pauli, slopes
from numpy.testing import assert_allclose
from scipy.stats import chisquare, unitary_group

import qjax
from qjax import Circuit

(THETA,) = qjax.parameters(1)
GATE_LIST = [
    ("ry", [0], 1),
    ("h", [2], 0),
    ("cx", [0, 1], 0),
    ("cry", [1, 2], -2),
    ("rzx", [2, 0], 1),
]
KRAUS = unitary_group.rvs(12, random_state=0)[:, :4].reshape(3, 4, 4)


def built():
    circuit = Circuit(3)
    for name, wires, weight in GATE_LIST:
        circuit = circuit.add(name, wires, *[weight * THETA] * GATES[name][1])
    return circuit


def through(operators, wires, rho):
    return sum(apply(k, wires, apply(k, wires, rho).conj().T).conj().T for k in operators)


def exact(angle, sigma=0.0, one=None, two=None):
    """Angle noise by Gauss-Hermite quadrature; `one` after every gate, and `two` after CX."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    rho = np.diag(np.eye(8, dtype=complex)[0])
    for name, wires, weight in GATE_LIST:
        _, count, formula = GATES[name]
        turns = [formula(*[weight * angle + sigma * node] * count) for node in nodes]
        rho = through(np.sqrt(weights / weights.sum())[:, None, None] * turns, wires, rho)
        for wire in wires if one is not None else ():
            rho = through(one, [wire], rho)
        if two is not None and name == "cx":
            rho = through(two, wires, rho)
    return rho


def depolarised(p, n):
    labels = [a + b for a in "IXYZ" for b in ("IXYZ" if n == 2 else [""])]
    return [np.sqrt(p / 4**n + (1 - p) * (set(label) == {"I"})) * pauli(label) for label in labels]


BIASED = [np.sqrt(w) * pauli(s) for w, s in [(0.5, "II"), (0.3, "IY"), (0.2, "XZ")]]
CASES = {
    "angles": ({"angle": 0.7}, {"sigma": 0.7}),
    "depolarising": ({"after": qjax.depolarising(0.1)}, {"one": depolarised(0.1, 1)}),
    "pairs": ({"after": {"cx": qjax.depolarising(0.4, 2)}}, {"two": depolarised(0.4, 2)}),
    "biased": ({"after": {"cx": qjax.kraus(BIASED)}}, {"two": BIASED}),
    "decay": (
        {"after": qjax.amplitude_damping(0.19), "angle": 0.3},
        {"one": [np.diag([1, 0.9]), np.diag([0.19**0.5], 1)], "sigma": 0.3},
    ),
    "dephasing": (
        {"after": qjax.phase_damping(0.36)},
        {"one": [np.diag([1, 0.8]), np.diag([0, 0.6])]},
    ),
    "kraus": ({"after": {"cx": qjax.kraus(KRAUS)}}, {"two": KRAUS}),
}


def assert_drawn_from(bits, chances):
    counts = np.bincount(np.asarray(bits) @ 2 ** np.arange(bits.shape[-1]), minlength=len(chances))
    possible = chances > 1e-9
    assert not counts[~possible].any()
    expected = chances[possible] / chances[possible].sum() * len(bits)
    assert chisquare(counts[possible], expected).pvalue > 1e-4


@pytest.mark.parametrize("case", CASES)
def test_noise_exactly_and_by_trajectories(x64, case):
    noise, reference = CASES[case]
    circuit, rho = built().with_noise(**noise), exact(1.1, **reference)
    assert_allclose(qjax.density_matrix(circuit, [1.1]), rho, atol=1e-12)
    bits = qjax.sample(circuit, [1.1], shots=40_000, key=jax.random.key(0), method="trajectories")
    assert_drawn_from(bits, rho.diagonal().real)


def test_pauli_errors_carried_through_cx_and_cz():
    circuit = Circuit(3)
    for wire, angle in enumerate([0.4, 1.0, 2.2]):
        circuit = circuit.add("u", wire, angle, 0.3, 0)
    turns = circuit.inverse()
    for name, wires in [("cx", (0, 1)), ("cz", (1, 2)), ("cx", (2, 0)), ("cz", (0, 1))]:
        circuit = circuit.add(name, wires).channel(qjax.kraus(BIASED), wires)
    circuit = circuit.add("cx", (1, 2)).then(turns)
    bits = qjax.sample(circuit, shots=40_000, key=jax.random.key(2), method="trajectories")
    assert_drawn_from(bits, np.asarray(qjax.probs(circuit), float))


def test_noisy_expectations_marginals_and_gradients(x64):
    noise, reference = CASES["decay"]
    circuit, h = built().with_noise(**noise), qjax.pauli_sum(["XYZ", "ZIX", "IIZ"], [1, 2, 3])
    matrix = pauli("XYZ") + 2 * pauli("ZIX") + 3 * pauli("IIZ")

    def energy(p):
        return np.trace(matrix @ exact(p[0], **reference)).real

    point = np.array([0.9])
    value, gradient = jax.value_and_grad(lambda p: qjax.expval(circuit, h, p))(point)
    assert_allclose(value, energy(point), atol=1e-12)
    assert_allclose(gradient, slopes(energy, point), atol=1e-8)
    rho = np.einsum("abcdbf->cafd", exact(0.9, **reference).reshape((2,) * 6)).reshape(4, 4)
    assert_allclose(qjax.density_matrix(circuit, point, wires=(2, 0)), rho, atol=1e-12)


def test_noise_attaches_to_gates_that_fusion_would_cancel():
    twice = Circuit(1).add("rx", 0, 0.4).add("rx", 0, -0.4).with_noise(angle=0.5)
    assert_allclose(qjax.expval(twice, qjax.pauli_sum(["Z"], [1])), np.exp(-0.25), atol=1e-6)


@pytest.mark.parametrize("method", ["density", "trajectories"])
def test_readout_error(method):
    circuit = built().with_noise(readout=(0.05, 0.2))
    confusion = np.array([[0.95, 0.2], [0.05, 0.8]])
    chances = np.kron(confusion, np.kron(confusion, confusion)) @ exact(1.1).diagonal().real
    assert_allclose(qjax.probs(circuit, [1.1]), chances, atol=1e-6)
    bits = qjax.sample(circuit, [1.1], shots=40_000, key=jax.random.key(1), method=method)
    assert_drawn_from(bits, chances)


def test_a_noisy_circuit_takes_an_initial_state(x64):
    circuit = Circuit(1).channel(qjax.amplitude_damping(0.36), 0)
    rho = qjax.density_matrix(circuit, initial_state=[0.6, 0.8j])
    assert_allclose(rho, [[1 - 0.64**2, -0.384j], [0.384j, 0.64**2]], atol=1e-12)
