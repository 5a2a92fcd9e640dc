"""Lightning in complex64, on a ready tape, with adjoint gradients. It has no batch."""

import numpy as np
import pennylane as qml

from benchmarks.circuits.cases import Workload
from benchmarks.circuits.clock import Trial

GATES = {
    "h": qml.Hadamard,
    "rx": qml.RX,
    "ry": qml.RY,
    "rz": qml.RZ,
    "rot": qml.Rot,
    "cx": qml.CNOT,
    "cz": qml.CZ,
    "cp": qml.ControlledPhaseShift,
    "rxx": qml.IsingXX,
    "rzz": qml.IsingZZ,
    "swap": qml.SWAP,
}


def prepare(work: Workload, task: str, variant: str) -> Trial:
    device = qml.device("lightning.qubit", wires=work.n, c_dtype=np.complex64)
    gates = [GATES[gate.name](*angles, wires=gate.wires) for gate, angles in work.bound()]
    if variant == "state":  # The state against a stored diagonal, in place of a sum over terms.
        tape, diagonal = qml.tape.QuantumScript(gates, [qml.state()]), work.diagonal()

        def run() -> list[float]:
            state = device.execute([tape])[0]
            return [np.vdot(state, diagonal * state).real]

        return Trial(run, list, work.case.batch)
    terms = [qml.prod(*map(qml.Z, term)) for term in work.terms]
    measured = [qml.expval(qml.Hamiltonian(work.weights.tolist(), terms))]
    if task == "forward":
        tape = qml.tape.QuantumScript(gates, measured)
        return Trial(lambda: device.execute([tape]), list, work.case.batch)
    # The adjoint method takes gates of one angle.
    gates = [part for g in gates for part in (g.decomposition() if g.name == "Rot" else [g])]
    trainable = [i for i, angle in enumerate(work.angles) if angle.factors]
    tape = qml.tape.QuantumScript(gates, measured, trainable_params=trainable)
    config = device.setup_execution_config(qml.devices.ExecutionConfig(gradient_method="adjoint"))
    return Trial(
        lambda: device.execute_and_compute_derivatives([tape], config),
        lambda result: [result[0][0], work.chain_rule(np.ravel(result[1][0]))],
        work.case.batch,
    )
