"""qjax's side of each case, imported from Qiskit."""

import sys
import time

import jax
import numpy as np

import qjax
from benchmarks.circuits import in_qiskit
from benchmarks.circuits.cases import NOISE, Workload
from benchmarks.circuits.clock import Trial
from benchmarks.circuits.jitted import expectation, jitted
from qjax.circuits.channels import depolarising


def prepare(work: Workload, task: str) -> Trial:
    """The compile time is from cold caches, and covers `from_qiskit` and qjax's own passes."""
    _clear_caches()
    written = in_qiskit.circuit(work)
    if task in ("Estimator", "Sampler"):
        trial = in_qiskit.primitive(work, getattr(qjax.interop, task)(dtype="float32"), written)
        began = time.perf_counter()
        trial.run()
        return trial._replace(compile_seconds=time.perf_counter() - began)

    def sample(params: jax.Array, key: jax.Array) -> jax.Array:
        circuit = qjax.from_qiskit(written)
        if work.case.family == "noisy":
            circuit = circuit.with_noise(after={"cx": depolarising(4 / 3 * NOISE)})
        return qjax.sample(circuit, params, shots=work.case.shots, key=key)

    def expval(params: jax.Array) -> jax.Array:
        observable = qjax.pauli_sum(work.labels(), work.weights)
        return qjax.expval(qjax.from_qiskit(written), observable, params)

    if task == "sample":
        return jitted(sample, lambda b: np.asarray(b).mean(0), work.params[-1], jax.random.key(0))
    return expectation(expval, task, work.params)


def _clear_caches() -> None:
    jax.clear_caches()
    for name, module in list(sys.modules.items()):
        for member in vars(module).values() if name.startswith("qjax.") else ():
            if hasattr(member, "cache_clear"):
                member.cache_clear()
