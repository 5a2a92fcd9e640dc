"""Qulacs, on a ready circuit. It has neither a batch nor single precision."""

from typing import Any

import numpy as np
import qulacs
from qulacs import gate as gates
from qulacs.circuit import QuantumCircuitOptimizer

from benchmarks.circuits.cases import NOISE, Workload
from benchmarks.circuits.clock import Trial

_FIXED = {"h": gates.H, "cx": gates.CNOT, "cz": gates.CZ, "swap": gates.SWAP}


def prepare(work: Workload, task: str, variant: str) -> Trial:
    n, shots, circuit = work.n, work.case.shots, _circuit(work, task == "gradient")
    state = (qulacs.DensityMatrix if variant == "density matrix" else qulacs.QuantumState)(n)
    observable = qulacs.Observable(n)
    for term, weight in zip(work.terms, work.weights, strict=True):
        observable.add_operator(weight, " ".join(f"Z {q}" for q in term))

    def evolved() -> Any:
        ready = circuit
        if variant == "fused":  # Fusion depends on the angles, so it is part of each call.
            QuantumCircuitOptimizer().optimize_light(ready := circuit.copy())
        state.set_zero_state()
        ready.update_quantum_state(state)
        return state

    def expval() -> list[float]:
        return [observable.get_expectation_value(evolved())]

    def sample() -> list[int]:
        if work.case.family == "dynamic":
            return [evolved().sampling(1, shot)[0] for shot in range(shots)]
        if variant == "trajectories":
            return qulacs.NoiseSimulator(circuit, state).execute(shots)
        return evolved().sampling(shots)

    if task == "sample":
        return Trial(sample, lambda codes: (np.c_[codes] >> np.arange(n) & 1).mean(0))
    if task == "forward":
        return Trial(expval, list, work.case.batch)
    # `backprop` gives no value, and Qulacs is not charged for one. Its angles have the other sign.
    return Trial(
        lambda: circuit.backprop(observable),
        lambda slopes: [*expval(), -work.chain_rule(slopes)],
        work.case.batch,
    )


def _circuit(work: Workload, parametric: bool) -> Any:
    circuit = (qulacs.ParametricQuantumCircuit if parametric else qulacs.QuantumCircuit)(work.n)

    def rotate(axes: str, wires: tuple[int, ...], angle: float) -> None:
        prefix = "add_parametric" if parametric else "add"
        if len(axes) == 1:
            getattr(circuit, f"{prefix}_R{axes.upper()}_gate")(*wires, -angle)
        else:
            paulis = ["ixyz".index(axis) for axis in axes]
            getattr(circuit, f"{prefix}_multi_Pauli_rotation_gate")(wires, paulis, -angle)

    for (name, wires, _), angles in work.bound():
        if name == "cx" and work.case.family == "noisy":
            circuit.add_CNOT_gate(*wires)
            for wire in wires:
                circuit.add_gate(gates.DepolarizingNoise(wire, NOISE))
        elif name in _FIXED:
            circuit.add_gate(_FIXED[name](*wires))
        elif name == "cp":
            phase = gates.DenseMatrix(wires[1], np.diag([1, np.exp(1j * angles[0])]))
            phase.add_control_qubit(wires[0], 1)
            circuit.add_gate(phase)
        elif name == "feed":
            circuit.add_gate(gates.Measurement(wires[0], 0))
            circuit.add_gate(gates.Adaptive(gates.X(wires[1]), lambda bits: bits[0] == 1))
        elif name != "rot":
            rotate(name[1:], wires, *angles)
        elif parametric:
            for axis, angle in zip("zyz", angles, strict=True):
                rotate(axis, wires, angle)
        else:
            circuit.add_U3_gate(*wires, angles[1], angles[2], angles[0])
    return circuit
