"""Time qjax's circuits beside a gate-by-gate simulator in plain JAX, on the default device."""

import argparse
import functools
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import qjax
from benchmarks.circuits.cases import TARGETS, Case, Workload
from benchmarks.circuits.jitted import with_gradient
from benchmarks.circuits.peers import layers
from benchmarks.timing import HEADER, Program, compare, compiled

_CPU = [
    Case("layered", 6, 4, 1024),
    Case("layered", 10, 6, 128),
    Case("layered", 16, 6, 4),
    Case("layered", 20, 4),
    Case("random", 10, 50, 128),
    Case("random", 18, 80),
]
GPU_CASES = [
    Case("layered", 6, 4, 65536),
    Case("layered", 12, 6, 1024),
    Case("layered", 20, 4, 4),
    Case("layered", 26, 3),
    Case("random", 12, 60, 1024),
]
_WRAPS: dict[str, Callable] = {"forward": lambda function: function, "gradient": with_gradient}
_PAULIS = {"x": [[0, 1], [1, 0]], "y": [[0, -1j], [1j, 0]], "z": [[1, 0], [0, -1]]}
_FIXED = {"cx": np.eye(4)[[0, 1, 3, 2]], "cz": np.diag([1, 1, 1, -1])}
# A GPU rounds the factors of a product to 10 bits unless told otherwise.
_einsum = functools.partial(jnp.einsum, precision="highest")


def _matrix(name: str, angles: list[jax.Array]) -> jax.Array:
    if name in _FIXED:
        return jnp.asarray(_FIXED[name], jnp.complex64)
    if name == "rot":
        parts = [_matrix(f"r{axis}", [angle]) for axis, angle in zip("zyz", angles, strict=True)]
        return _einsum("cd,bc,ab->ad", *parts)
    pauli = functools.reduce(np.kron, [np.array(_PAULIS[axis]) for axis in name[1:]])
    return jnp.cos(angles[0] / 2) * np.eye(len(pauli)) - 1j * jnp.sin(angles[0] / 2) * pauli


def _evolve(n: int, state: jax.Array | None, gates: layers.Bound) -> jax.Array:
    """One contraction a gate, with the state viewed in at most five axes."""
    if state is None:
        state = jnp.zeros(2**n, jnp.complex64).at[0].set(1)
    for (name, wires, _), angles in gates:
        matrix, low, high = _matrix(name, angles), min(wires), max(wires)
        if low == high:
            state = _einsum("ab,ibj->iaj", matrix, state.reshape(2**low, 2, -1))
        else:
            rule = "abcd,icjdk->iajbk" if wires[0] == low else "badc,icjdk->iajbk"
            view = state.reshape(2**low, 2, 2 ** (high - low - 1), 2, -1)
            state = _einsum(rule, matrix.reshape(2, 2, 2, 2), view)
    return state.ravel()


def _circuit(work: Workload) -> Any:
    circuit, params = qjax.Circuit(work.n), qjax.parameters(work.params.shape[1])
    for name, wires, angles in work.gates:
        angles = [params[angle.factors[0]] for angle in angles]
        if name == "rot":
            for part, angle in zip(("rz", "ry", "rz"), angles, strict=True):
                circuit = circuit.add(part, wires, angle)
        else:
            circuit = circuit.add(name, wires, *angles)
    return circuit


def _gate_by_gate(work: Workload, task: str) -> Program:
    evolve = functools.partial(_evolve, work.n)
    # At 26 qubits a layer's states take 14 GB, so only one layer's are kept at a time.
    expval = layers.expectation_of(work, evolve, scan=True, recompute=work.n > 24)
    return compiled(_WRAPS[task](expval), *jax.device_put((work.params, work.diagonal())))


def row(
    work: Workload, task: str, baseline: Callable[[Workload, str], Program] = _gate_by_gate
) -> Callable[[], str]:
    """The error is the largest difference from the baseline's results."""
    circuit, observable = _circuit(work), qjax.pauli_sum(work.labels(), work.weights)
    expval = _WRAPS[task](lambda p: qjax.expval(circuit, observable, p))
    plain, ours = baseline(work, task), compiled(expval, jax.device_put(work.params))

    def error(result: Any) -> float:
        pairs = zip(jax.tree.leaves(result), jax.tree.leaves(plain.run()), strict=True)
        return max(float(jnp.abs(a - b).max()) for a, b in pairs)

    name = f"{work.case.name}, {task}"
    return functools.partial(compare, name, plain, ours, count=1, target=TARGETS[task], error=error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    parser.add_argument("--seed", default=0, type=int, help="draws the circuits and their angles")
    options = parser.parse_args()
    device = jax.devices()[0].device_kind
    print(f"{device}, jax {jax.__version__}, complex64, time per batch\n\n{HEADER}")
    for case in _CPU if jax.default_backend() == "cpu" else GPU_CASES:
        for task in case.tasks:
            if re.search(options.only, f"{case.name}, {task}"):
                print(row(Workload(case, options.seed), task)(), flush=True)


if __name__ == "__main__":
    main()
