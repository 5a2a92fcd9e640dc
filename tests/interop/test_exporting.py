import jax
import numpy as np
import pytest

pytest.importorskip("qiskit")

from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Statevector, random_statevector, random_unitary
from qiskit_reference import aer_histogram, assert_same_counts, assert_same_state, histogram

from qjax.circuits import (
    Circuit,
    amplitude_damping,
    density_matrix,
    depolarising,
    inputs,
    parameters,
    sample,
    statevector,
)
from qjax.circuits.gates import STANDARD, Definition, Rotation
from qjax.interop import from_qiskit, to_qiskit

pytestmark = pytest.mark.usefixtures("x64")


def test_it_is_the_circuit_one_would_write():
    expected = QuantumCircuit(3, 2, global_phase=0.5)
    expected.h(0)
    expected.cry(0.3, 2, 1)
    expected.cx(0, 2, ctrl_state=0)
    expected.reset(0)
    expected.measure([2, 0], [0, 1])
    circuit = Circuit(3).add("h", 0).add("cry", (2, 1), 0.3).add("global_phase", (), 0.5)
    circuit = circuit.add("x", 2, controls=0, control_values=[0]).reset(0).measure((2, 0), (0, 1))
    assert to_qiskit(circuit) == expected


@pytest.mark.parametrize("form", ["plain", "inverse", "controlled"])
def test_every_gate(form):
    rng, theta = np.random.default_rng(0), parameters(12)
    circuit = Circuit(4).prepare(random_statevector(8, seed=0).data, (2, 0, 3))
    for name, definition in STANDARD.items():
        wires = rng.permutation(4)[: definition.n_controls + definition.n_targets]
        angles = [theta[i] * rng.normal() for i in rng.integers(12, size=definition.n_angles)]
        circuit = circuit.add(name, wires, *angles)
    circuit = circuit.unitary(random_unitary(4, seed=0).data, (3, 1)).rotate("XIY", (1, 3, 0), 0.4)
    circuit = circuit.rotate("ZX", (2, 0), theta[11]).prepare([0.6, 0.8j], 1)
    if form != "plain":
        circuit = circuit.inverse() if form == "inverse" else circuit.controlled(0)
    assert_same_state(to_qiskit(circuit), circuit)


def test_order_survives_qiskits_sort_and_unused_parameters():
    theta, x = parameters(12), inputs(2)
    circuit = Circuit(2).add("ry", 0, theta[10]).add("ry", 1, theta[2] * x[1].tanh())
    circuit = circuit.add("crx", (0, 1), theta[11].sqrt() / (1 + abs(theta[2]) ** x[1]))
    params, values = np.linspace(0.1, 2, 12), [0.7, 0.3]
    exported = to_qiskit(circuit)
    expected = Statevector(exported.assign_parameters([*values, *params]))
    np.testing.assert_allclose(statevector(circuit, params, inputs=values), expected, 0, 1e-10)
    back = from_qiskit(exported, inputs=exported.parameters[:2])
    assert (back.n_params, back.n_inputs) == (12, 2)


def test_channels():
    circuit = Circuit(2).add("h", 0).add("cry", (0, 1), 1.0).channel(amplitude_damping(0.3), 1)
    circuit = circuit.channel(depolarising(0.2, 2), (1, 0))
    np.testing.assert_allclose(density_matrix(circuit), DensityMatrix(to_qiskit(circuit)), 0, 1e-10)


def test_classical_control():
    blank = Circuit(3)
    circuit = (
        blank.add("ry", 0, 1.0)
        .add("ry", 1, 2.0)
        .measure((0, 1))
        .when((1, 0), 1, blank.add("x", 2), blank.add("ry", 2, 0.5))
        .repeat_until(0, 1, blank.add("h", 0).add("rx", 2, 0.6).measure(0), attempts=50)
        .when((0, 1, 2), 3, blank.add("h", 2))
        .measure(2)
    )
    bits = sample(circuit, shots=4000, key=jax.random.key(0))
    assert_same_counts(histogram(bits), aer_histogram(to_qiskit(circuit), 4000))


def test_what_qiskit_cannot_hold():
    circuit = Circuit(1).add("rx", 0, 0.3)
    for noisy in (circuit.with_noise(angle=0.1), circuit.with_noise(readout=0.1)):
        with pytest.raises(ValueError, match="angle noise or readout error"):
            to_qiskit(noisy)
    own = Definition("rx", 1, (Rotation(0, (("Y", 1),)),))
    with pytest.raises(ValueError, match="gate rx has a definition of its own"):
        to_qiskit(Circuit(1).add(own, 0, 0.3))
