"""A workload as Qiskit's objects, and as a call to a V2 primitive."""

from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import QFTGate, zz_feature_map
from qiskit.quantum_info import SparsePauliOp

from benchmarks.circuits.cases import Workload, value
from benchmarks.circuits.clock import Trial


def circuit(work: Workload, *, native: bool = False) -> QuantumCircuit:
    """As a user writes it, with Qiskit's library; or in the fewest of Aer's own gates."""
    n, case, gates = work.n, work.case, work.gates
    params = ParameterVector("p", work.params.shape[1])
    built = QuantumCircuit(n, n if case.shots else 0)
    if not native and case.family == "feature map":
        built.compose(zz_feature_map(n, case.depth).assign_parameters(params[:n]), inplace=True)
        gates = work.layers[-1]
    if library_qft := not native and case.family == "QFT":
        gates = gates[:n]
    for name, wires, angles in gates:
        angles = [value(angle, params) for angle in angles]
        if name == "feed":
            built.measure(wires[0], wires[0])
            with built.if_test((built.clbits[wires[0]], 1)):
                built.x(wires[1])
        elif name != "rot":
            getattr(built, name)(*angles, *wires)
        elif native:
            built.u(angles[1], angles[2], angles[0], *wires)
        else:
            for rotate, angle in zip((built.rz, built.ry, built.rz), angles, strict=True):
                rotate(angle, *wires)
    if library_qft:
        built.append(QFTGate(n), range(n))
    if case.shots:
        built.measure(range(n), range(n))
    return built


def observable(work: Workload) -> SparsePauliOp:
    return SparsePauliOp(work.labels(), work.weights)


def primitive(work: Workload, runner: Any, built: QuantumCircuit) -> Trial:
    """The whole of `run(...).result()`: exact for an Estimator, with shots for a Sampler."""
    if shots := work.case.shots:
        return Trial(
            lambda: runner.run([(built, work.params)], shots=shots).result(),
            lambda result: result[0].data.c[-1].to_bool_array("little").mean(0),
        )
    pub = (built, observable(work), work.params)
    return Trial(lambda: runner.run([pub], precision=0).result(), lambda r: r[0].data.evs)
