"""PennyLane's `default.qubit` under `jit`. A variant is "scanned" or "unrolled"."""

import warnings

import jax
import pennylane as qml

from benchmarks.circuits.cases import Workload
from benchmarks.circuits.clock import Trial
from benchmarks.circuits.peers import layers
from benchmarks.circuits.peers.lightning import GATES

warnings.filterwarnings("ignore", "Explicitly requested dtype")  # It then works in complex64.


def prepare(work: Workload, task: str, variant: str) -> Trial:
    device = qml.device("default.qubit", wires=work.n)

    def evolve(state: jax.Array | None, gates: layers.Bound) -> jax.Array:
        @qml.qnode(device, interface="jax", diff_method="backprop")
        def node() -> qml.measurements.StateMP:
            if state is not None:
                qml.StatePrep(state, range(work.n), validate_norm=False)
            for gate, angles in gates:
                GATES[gate.name](*angles, wires=gate.wires)
            return qml.state()

        return jax.numpy.asarray(node(), "complex64")

    return layers.trial(work, task, evolve, scan=variant == "scanned")
