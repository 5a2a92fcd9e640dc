"""`qjax validate`."""

from dataclasses import dataclass
from pathlib import Path

import tyro


@dataclass(frozen=True)
class Validate:
    """Run an OpenQASM file on qjax and on Qiskit Aer, and fail if they disagree."""

    file: tyro.conf.Positional[Path]
    """A program in OpenQASM 2 or 3."""
    shots: int = 10_000
    """Shots on each simulator."""
    seed: int = 0
    """For the shots, and for the values of any parameters."""
    max_iterations: int = 100
    """How often the body of a while loop may run in one shot."""

    def run(self) -> None:
        from qjax.interop import validate

        result = validate(
            self.file, shots=self.shots, seed=self.seed, max_iterations=self.max_iterations
        )
        circuit, counts = result.circuit, result.counts
        verdicts = {True: "match", False: "MISMATCH"}
        lines = {
            "circuit": f"{circuit.n_qubits} qubits, {len(circuit.instructions)} instructions"
            + (f", {circuit.n_params} parameters at random values" if circuit.n_params else ""),
            "state": "none: the circuit measures midway, resets or branches"
            if result.fidelity is None
            else f"{verdicts[result.states_agree]}: fidelity {result.fidelity:.12f}, "
            f"distance {result.distance:.1e}",
            "counts": f"{verdicts[result.counts_agree]}: p = {counts.p_value:.2g} over "
            f"{counts.n_events} exact tests, {result.shots:,} shots each",
            "widest gap": f"{counts.event}: "
            + "qjax {:.2%}, Aer {:.2%}".format(*counts.frequencies),
        }
        print("\n".join(f"{name:<12}{value}" for name, value in lines.items()), flush=True)
        if not result.passed:
            raise ValueError(f"{self.file}: qjax and Aer disagree")
