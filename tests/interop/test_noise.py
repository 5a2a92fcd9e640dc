import jax
import numpy as np
import pytest

pytest.importorskip("qiskit")

from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, random_quantum_channel
from qiskit_aer import noise
from qiskit_reference import aer, aer_histogram, assert_same_counts, histogram

from qjax.circuits import (
    amplitude_damping,
    density_matrix,
    depolarising,
    kraus,
    phase_damping,
    sample,
)
from qjax.interop import from_qiskit

pytestmark = pytest.mark.usefixtures("x64")

SHOTS = 20_000
SPREAD = 0.5
FLIP = (1 - np.exp(-(SPREAD**2) / 2)) / 2
"""A Gaussian error in a rotation's angle applies the rotation's Pauli string with this chance."""
OPERATORS = Kraus(random_quantum_channel(4, rank=2, seed=0)).data


def flips(label):
    return noise.pauli_error([(label, FLIP), ("I" * len(label), 1 - FLIP)])


CASES = {
    "depolarising": (
        {"after": {"ry": depolarising(0.2), "cx": depolarising(0.3, 2)}},
        {"ry": noise.depolarizing_error(0.2, 1), "cx": noise.depolarizing_error(0.3, 2)},
    ),
    "dampings": (
        {"after": {"ry": amplitude_damping(0.3), "h": phase_damping(0.4)}},
        {"ry": noise.amplitude_damping_error(0.3), "h": noise.phase_damping_error(0.4)},
    ),
    "kraus": ({"after": {"cx": kraus(OPERATORS)}}, {"cx": noise.kraus_error(OPERATORS)}),
    "angle": ({"angle": SPREAD}, {"ry": flips("Y"), "rx": flips("X"), "rzx": flips("XZ")}),
}
CASES["together"] = (
    {
        "angle": SPREAD,
        "after": {"h": amplitude_damping(0.3), "cx": kraus(OPERATORS), "rx": depolarising(0.3)},
    },
    {
        **CASES["angle"][1],
        **CASES["kraus"][1],
        "h": noise.amplitude_damping_error(0.3),
        "rx": flips("X").compose(noise.depolarizing_error(0.3, 1)),
    },
)
QUICK_IF_TOGETHER = [
    c if c == "together" else pytest.param(c, marks=pytest.mark.slow) for c in CASES
]


def source(measure=False):
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.ry(0.9, 1)
    circuit.cx(0, 2)
    circuit.ry(0.4, 0)
    circuit.ry(-0.2, 0)
    circuit.rzx(0.7, 2, 1)
    circuit.cx(1, 0)
    circuit.rx(0.3, 2)
    if measure:
        circuit.measure_all()
    return circuit


def model(errors):
    result = noise.NoiseModel()
    for name, error in errors.items():
        result.add_all_qubit_quantum_error(error, name)
    return result


def aer_density(circuit, noise_model=None):
    circuit = circuit.copy()
    circuit.save_density_matrix()
    return aer(circuit, noise_model, method="density_matrix").data()["density_matrix"].data


@pytest.mark.parametrize("case", CASES)
def test_density_matrix(case):
    ours, theirs = CASES[case]
    expected = aer_density(source(), model(theirs))
    assert np.abs(expected - DensityMatrix(source()).data).max() > 0.01
    found = density_matrix(from_qiskit(source()).with_noise(**ours))
    np.testing.assert_allclose(found, expected, 0, 1e-10)


@pytest.mark.parametrize("method", ["density", "trajectories"])
@pytest.mark.parametrize("case", QUICK_IF_TOGETHER)
def test_counts_with_readout_error(case, method):
    ours, theirs = CASES[case]
    noise_model = model(theirs)
    noise_model.add_all_qubit_readout_error([[0.97, 0.03], [0.1, 0.9]])
    circuit = from_qiskit(source(measure=True)).with_noise(readout=(0.03, 0.1), **ours)
    bits = sample(circuit, shots=SHOTS, key=jax.random.key(0), method=method)
    assert_same_counts(histogram(bits), aer_histogram(source(measure=True), SHOTS, noise_model))


def test_channels_written_into_the_circuit():
    circuit = source()
    circuit.append(Kraus(OPERATORS), [2, 0])
    circuit.append(noise.amplitude_damping_error(0.2), [1])
    circuit.append(flips("XZ"), [1, 2])
    circuit.append(noise.reset_error(0.1, 0.2), [0])
    np.testing.assert_allclose(density_matrix(from_qiskit(circuit)), aer_density(circuit), 0, 1e-10)
