"""Independent float64 references, in NumPy and SciPy, and random Hamiltonians to try them on."""

import functools
import itertools

import numpy as np

PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}


@functools.lru_cache(maxsize=256)
def string(label):
    matrix = functools.reduce(np.kron, (PAULIS[letter] for letter in label))
    return matrix if matrix.imag.any() else matrix.real.astype(np.int8)


def dense(labels, coefficients):
    coefficients = np.asarray(coefficients, float)
    return sum(c * string(label) for label, c in zip(labels, coefficients, strict=True))


def label(n, **letters):
    """label(3, X=[0], Z=[2]) is "ZIX"."""
    placed = {q: letter for letter, qubits in letters.items() for q in qubits}
    return "".join(placed.get(q, "I") for q in reversed(range(n)))


def model(kind, n, seed=0):
    """The labels of a diagonal, x, xx or general (complex) Hamiltonian."""
    singles, pairs = [(q,) for q in range(n)], list(itertools.combinations(range(n), 2))
    if kind == "general":
        rng = np.random.default_rng(seed)
        strings = ["".join(rng.choice(list("IXYZ"), n)) for _ in range(2 * n)]
        return [*strings, label(n, Y=[0]), "I" * n, *(label(n, Z=q) for q in singles)]
    flips = {"diagonal": [], "x": singles, "xx": pairs}[kind]
    return [*(label(n, Z=q) for q in pairs + singles), *(label(n, X=q) for q in flips)]


def state(matrix, beta=1.0, n_states=None, level=None):
    """The thermal state. `level` is the slice of a degenerate level that the cut runs through."""
    energies, vectors = np.linalg.eigh(matrix)
    if level:
        energies[level] = energies[level].mean()
    weights = np.exp(-beta * (energies - energies[0]))
    weights[n_states or len(weights) :] = 0
    if level:
        weights[level] = weights[level].mean()
    return (vectors * (weights / weights.sum())) @ vectors.conj().T


def probs(matrix, beta=1.0, n_states=None, level=None):
    return np.diag(state(matrix, beta, n_states, level)).real


def entropy(rho):
    weights = np.linalg.eigvalsh(rho)
    weights = weights[weights > 0]
    return -(weights * np.log(weights)).sum()


def slope(function, x, direction, step=1e-4):
    """A fourth-order central difference."""
    f = [np.asarray(function(x + k * step * direction)) for k in (-2, -1, 1, 2)]
    return (f[0] - 8 * f[1] + 8 * f[2] - f[3]) / (12 * step)


def gradient(function, x, step=1e-4):
    return np.array([slope(function, x, unit, step) for unit in np.eye(len(x))])


def relative_error(actual, expected):
    return np.linalg.norm(np.asarray(actual) - expected) / np.linalg.norm(expected)
