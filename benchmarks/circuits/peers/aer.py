"""Qiskit Aer in single precision. It has no gradient."""

from typing import Any

import numpy as np
from qiskit_aer import AerSimulator, noise, primitives

from benchmarks.circuits import in_qiskit
from benchmarks.circuits.cases import NOISE, Workload
from benchmarks.circuits.clock import Trial

_BATCH = 32  # Enough circuits to fill the cores and to hide the cost of a job.
_VARIANTS = {
    "": {},
    "unfused": {"fusion_enable": False},
    "density matrix": {"method": "density_matrix"},
    "branching": {"shot_branching_enable": True, "shot_branching_sampling_enable": True},
    "late binding": {"runtime_parameter_bind_enable": True},
}


def prepare(work: Workload, task: str, variant: str) -> Trial:
    circuit = in_qiskit.circuit(work, native=True)
    options: dict[str, Any] = {"method": "statevector", "precision": "single"} | _VARIANTS[variant]
    if work.case.batch > 1:
        options["max_parallel_experiments"] = 0
    if task in ("Estimator", "Sampler"):
        runner = getattr(primitives, f"{task}V2")(options={"backend_options": options})
        return in_qiskit.primitive(work, runner, circuit)
    if work.case.family == "noisy":
        error = noise.depolarizing_error(4 / 3 * NOISE, 1)
        options["noise_model"] = noise.NoiseModel()
        options["noise_model"].add_all_qubit_quantum_error(error.tensor(error), "cx")
    if task == "forward":
        circuit.save_expectation_value(in_qiskit.observable(work), range(work.n))
    simulator = AerSimulator(**options)
    bound = [circuit.assign_parameters(params) for params in work.params[-_BATCH:].tolist()]

    def read(result: Any) -> Any:
        data = result.data(len(bound) - 1)
        if task == "forward":
            return [data["expectation_value"]]
        bits = np.c_[[int(code, 16) for code in data["counts"]]] >> np.arange(work.n) & 1
        return np.average(bits, 0, list(data["counts"].values()))

    return Trial(
        lambda: simulator.run(bound, shots=work.case.shots or 1).result(),
        read,
        work.case.batch / len(bound),
    )
