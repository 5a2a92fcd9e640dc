"""Faults that other libraries' users have met, on circuits written directly in Qiskit."""

import subprocess
import sys

import jax
import numpy as np
import pytest

pytest.importorskip("qiskit")

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit_reference import assert_same_state

from qjax import pauli_sum
from qjax.circuits import Circuit, depolarising, expval, probs, statevector
from qjax.interop import Estimator, Sampler, from_qasm, from_qiskit, to_qiskit

pytestmark = pytest.mark.usefixtures("x64")


def assert_basis_state(source, index):
    found = probs(from_qiskit(source))
    np.testing.assert_allclose(found, np.eye(len(found))[index], 0, 1e-12)


def test_qubit_zero_is_the_lowest_bit():
    source = QuantumCircuit(3)
    source.x(0)
    assert_basis_state(source, 1)
    assert Estimator().run([(source, "IIZ")]).result()[0].data.evs == pytest.approx(-1)
    source.measure_all()
    assert Sampler().run([source], shots=8).result()[0].data.meas.get_counts() == {"001": 8}


def test_parameters_bind_by_name_and_not_by_insertion():
    source = QuantumCircuit(2)
    source.ry(Parameter("x"), 0)
    source.ry(Parameter("a"), 1)
    each = [pauli_sum([label], [1.0]) for label in ("IZ", "ZI")]
    np.testing.assert_allclose(expval(from_qiskit(source), each, [0, np.pi]), [-1, 1], 0, 1e-12)


def test_names_sort_as_text_and_vectors_by_index():
    v = ParameterVector("v", 11)
    source = QuantumCircuit(1)
    for angle in (Parameter("x"), v[10], v[2], Parameter("t2"), Parameter("t10")):
        source.rx(angle, 0)
    angles = [repr(gate.angles[0]) for gate in from_qiskit(source).instructions]
    assert angles == ["θ4", "θ3", "θ2", "θ1", "θ0"]


def test_a_swap_is_kept():
    source = QuantumCircuit(3)
    source.x(0)
    source.swap(0, 2)
    assert_basis_state(source, 4)


def test_a_controlled_global_phase_is_kept():
    source = QuantumCircuit(2)
    source.h(0)
    source.append(QuantumCircuit(1, global_phase=np.pi).to_gate().control(annotated=False), [0, 1])
    source.h(0)
    assert_basis_state(source, 1)


def test_a_parameter_that_only_the_global_phase_holds():
    source = QuantumCircuit(1, global_phase=Parameter("a"))
    source.ry(Parameter("b"), 0)
    state = statevector(from_qiskit(source), [np.pi / 2, np.pi])
    np.testing.assert_allclose(state, [0, 1j], 0, 1e-12)


def test_the_gradient_of_a_controlled_rotation():
    source = QuantumCircuit(2)
    source.h(0)
    source.cry(Parameter("t"), 0, 1)
    circuit, h = from_qiskit(source), pauli_sum(["IX"], [1.0])
    gradient = jax.grad(lambda p: expval(circuit, h, p))(np.array([np.pi / 2]))
    assert gradient[0] == pytest.approx(-(0.125**0.5), abs=1e-12)


def test_products_of_parameters_need_no_sympy(monkeypatch):
    monkeypatch.setitem(sys.modules, "sympy", None)
    assert_same_state(library.zz_feature_map(2))


def test_an_open_control_is_not_a_closed_one():
    source = QuantumCircuit(2)
    source.cx(0, 1, ctrl_state=0)
    assert_basis_state(source, 2)


def test_cu_has_a_fourth_parameter():
    source = QuantumCircuit(2)
    source.h(0)
    source.cu(0, 0, 0, np.pi, 0, 1)
    source.h(0)
    assert_basis_state(source, 1)


def test_a_state_normalised_in_float32_exports():
    state = np.arange(1, 9, dtype=np.float32)
    circuit = Circuit(3).prepare(state / np.linalg.norm(state))
    assert_same_state(to_qiskit(circuit), circuit)


def test_qasm_2_knows_the_gates_that_qiskit_writes():
    source = QuantumCircuit(2)
    source.sx(0)
    source.p(0.1, 0)
    source.u(0.2, 0.3, 0.4, 1)
    source.swap(0, 1)
    source.rzz(0.5, 0, 1)
    source.cry(0.6, 1, 0)
    text = """OPENQASM 2.0; include "qelib1.inc"; qreg q[2];
        sx q[0]; p(0.1) q[0]; u(0.2, 0.3, 0.4) q[1];
        swap q[0], q[1]; rzz(0.5) q[0], q[1]; cry(0.6) q[1], q[0];"""
    assert_same_state(source, from_qasm(text))


def test_registers_keep_their_bits():
    a, b = ClassicalRegister(1, "a"), ClassicalRegister(2, "b")
    source = QuantumCircuit(QuantumRegister(3), a, b)
    source.x(0)
    source.measure([0, 1, 2], [b[1], a[0], b[0]])
    data = Sampler().run([source], shots=8).result()[0].data
    assert (data.a.get_counts(), data.b.get_counts()) == ({"0": 8}, {"10": 8})


def test_depolarising_gives_each_pauli_a_quarter_and_goes_by_name():
    source = QuantumCircuit(2)
    source.x(0)
    source.y(1)
    circuit = from_qiskit(source).with_noise(after={"x": depolarising(0.4)})
    np.testing.assert_allclose(probs(circuit), [0, 0, 0.2, 0.8], 0, 1e-12)


def test_newly_built_equal_circuits_compile_once(compilations):
    def run():
        return statevector(from_qiskit(library.real_amplitudes(2, reps=1)), np.ones(4))

    run()
    compilations.clear()
    for _ in range(200):
        run()
    assert not compilations


def test_without_qiskit_each_name_gives_the_install_command():
    script = """
import sys
import qjax.interop
from qjax.cli import main

assert "qiskit" not in sys.modules
sys.modules["qiskit"] = None
for name in qjax.interop.__all__:
    try:
        getattr(qjax.interop, name)
    except ImportError as error:
        print(error, file=sys.stderr)
sys.exit(main(["validate", "any.qasm"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    lines = done.stderr.splitlines()
    assert (done.returncode, len(lines)) == (1, 7)
    assert all(line.endswith('pip install ".[qiskit]"') for line in lines)
