"""How near VQE gets to the three lowest energies of random Hamiltonians of four qubits."""

import itertools

import jax
import numpy as np

import qjax
from qjax.circuits import layered_ansatz
from qjax.layers import VQE

CASES = {
    "gradients": (5, {}),
    "gradients, all at once": (5, {"together": True}),
    "gradients, a shallower circuit": (3, {}),
    "gradients, a shallow circuit": (1, {}),
    "SPSA, 3,000 steps": (5, {"method": "spsa", "steps": 3000}),
    "SPSA, 3,000 steps, 256 shots": (5, {"method": "spsa", "steps": 3000, "shots": 256}),
}


def main() -> None:
    """Each Hamiltonian has every ZZ, Z and X term."""
    words = map("".join, itertools.product("IXZ", repeat=4))
    labels = [word for word in words if word.replace("I", "") in ("ZZ", "Z", "X")]
    coefficients = np.random.default_rng(0).uniform(-1, 1, (20, len(labels)))
    with jax.enable_x64(True):
        exact = np.asarray(qjax.eigenstates(qjax.pauli_sum(labels, coefficients), 3)[0])
    h, each = (qjax.pauli_sum(labels, c) for c in (coefficients, coefficients[:, None]))
    print("| search | depth | median error | largest error |\n|---|--:|--:|--:|")
    for name, (depth, options) in CASES.items():
        circuit = layered_ansatz(4, depth)
        found = VQE(circuit, 3, **options).solve(h, key=jax.random.key(0))
        errors = abs(np.sort(qjax.expval(circuit, each, found.params)) - exact).max(1)
        print(f"| {name} | {depth} | {np.median(errors):.0e} | {errors.max():.0e} |", flush=True)


if __name__ == "__main__":
    main()
