"""Noise channels, as Kraus operators."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from qjax.circuits.checks import fixed
from qjax.circuits.gates import PAULIS, Constant
from qjax.numerics.checks import require, whole_number

MAX_CHANNEL_QUBITS = 4


def _pauli_basis(n_qubits: int) -> np.ndarray:
    """Every string's matrix. Digit i of the index, in base 4, is I, X, Y or Z on wire i."""
    strings = itertools.product(PAULIS.values(), repeat=n_qubits)
    return np.array([functools.reduce(np.kron, string) for string in strings])


@dataclass(frozen=True)
class Channel:
    """ρ → Σ K ρ K†. Make one with `kraus`, `depolarising` or one of the dampings."""

    name: str
    operators: Constant
    """(count, 2**m, 2**m). The first wire is the lowest bit."""

    @property
    def n_qubits(self) -> int:
        return self.operators.shape[-1].bit_length() - 1

    @functools.cached_property
    def pauli_weights(self) -> np.ndarray | None:
        """The chance of each string of `_pauli_basis`, if the channel is a random Pauli string."""
        parts = np.einsum("pij,kji->kp", _pauli_basis(self.n_qubits), self.operators.array)
        process = parts.T @ parts.conj() / 4**self.n_qubits
        weights = process.diagonal().real
        return weights if np.abs(process - np.diag(weights)).max() < 1e-14 else None


def kraus(operators: Any, name: str = "kraus") -> Channel:
    """The channel with these Kraus operators, of shape (count, 2**m, 2**m)."""
    operators = fixed("Kraus operators", operators).astype(complex)
    sizes = [2**m for m in range(1, MAX_CHANNEL_QUBITS + 1)]
    if operators.shape[1:] not in [(size, size) for size in sizes]:
        raise ValueError(
            f"Kraus operators must have shape (count, 2**m, 2**m) for m up to "
            f"{MAX_CHANNEL_QUBITS}, got {operators.shape}"
        )
    total = np.einsum("kji,kjl->il", operators.conj(), operators)
    miss = np.abs(total - np.eye(len(total))).max()
    if not miss < 1e-6:
        raise ValueError(f"Kraus operators must have Σ K†K = 1, but it is off by {miss:.2g}")
    # One Newton step takes out the rounding of operators that were made in float32.
    return Channel(name, Constant.of(operators @ (3 * np.eye(len(total)) - total) / 2))


def chance(name: str, value: float) -> float:
    require(name, fixed(name, value), lambda p: (p >= 0) & (p <= 1), "from 0 to 1")
    return float(value)


def depolarising(p: float, n_qubits: int = 1) -> Channel:
    """With chance p, the qubits become fully mixed. Each string has p / 4**n, as in Aer."""
    count = 4 ** whole_number("n_qubits", n_qubits, 1, MAX_CHANNEL_QUBITS)
    weights = chance("p", p) / count + (1 - p) * np.eye(1, count)[0]
    return kraus(np.sqrt(weights)[:, None, None] * _pauli_basis(n_qubits), f"depolarising({p:g})")


def amplitude_damping(gamma: float) -> Channel:
    """|1> decays to |0> with chance `gamma`."""
    decays, stays = chance("gamma", gamma) ** 0.5, (1 - gamma) ** 0.5
    return kraus([[[1, 0], [0, stays]], [[0, decays], [0, 0]]], f"amplitude_damping({gamma:g})")


def phase_damping(gamma: float) -> Channel:
    """Coherence shrinks by √(1 - gamma)."""
    stays = (1 - chance("gamma", gamma)) ** 0.5
    return kraus([np.diag([1, stays]), np.diag([0, gamma**0.5])], f"phase_damping({gamma:g})")


MEASUREMENT = Channel("measure", Constant.of([np.diag([1, 0]), np.diag([0, 1])]))
RESET = Channel("reset", Constant.of([[[1, 0], [0, 0]], [[0, 1], [0, 0]]]))
