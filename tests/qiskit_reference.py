"""Qiskit and Aer as references, and circuits to put to them."""

from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from scipy import stats

import qjax.circuits
from qjax.interop import from_qiskit

QASMBENCH = Path(__file__).parents[2] / "shared" / "data" / "qasmbench"
needs_qasmbench = pytest.mark.skipif(not QASMBENCH.is_dir(), reason=f"no QASMBench in {QASMBENCH}")

GATES = {
    name: op
    for name, op in get_standard_gate_name_mapping().items()
    if name not in ("measure", "reset", "delay")
}


def gate(name, rng):
    return GATES[name].base_class(*rng.uniform(-3, 3, len(GATES[name].params)))


def scrambled(n, bits=0, seed=0):
    """A circuit that ends in a state with no symmetry."""
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(n, bits)
    for qubit in range(n):
        circuit.u(*rng.uniform(0.5, 2.5, 3), qubit)
    return circuit


def assert_same_state(source, circuit=None, seed=0):
    """To 1e-10, global phase included, at random values of any parameters."""
    params = np.random.default_rng(seed).uniform(0.1, 0.9, source.num_parameters)
    state = qjax.circuits.statevector(circuit or from_qiskit(source), params)
    np.testing.assert_allclose(state, Statevector(source.assign_parameters(params)), 0, 1e-10)


def aer(circuit, noise_model=None, **options):
    simulator = AerSimulator(noise_model=noise_model)
    ready = transpile(circuit, AerSimulator(), optimization_level=0)
    return simulator.run(ready, seed_simulator=1, **options).result()


def aer_histogram(circuit, shots, noise_model=None):
    histogram = np.zeros(2**circuit.num_clbits, int)
    for outcome, count in aer(circuit, noise_model, shots=shots).get_counts().items():
        histogram[int(outcome.replace(" ", ""), 2)] = count
    return histogram


def histogram(bits):
    bits = np.asarray(bits, int)
    return np.bincount(bits @ 2 ** np.arange(bits.shape[-1]), minlength=2 ** bits.shape[-1])


def assert_same_counts(ours, theirs):
    assert ours.sum() == theirs.sum()
    table = np.stack([ours, theirs])[:, ours + theirs > 0]
    assert stats.chi2_contingency(table).pvalue > 1e-4, table
