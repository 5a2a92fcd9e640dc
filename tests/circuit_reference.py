"""Circuits by dense NumPy matrices in float64, with each gate from its textbook formula."""

import functools

import numpy as np
from scipy.linalg import expm

import qjax

PAULI = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1.0, -1]),
}


def pauli(label):
    return functools.reduce(np.kron, [PAULI[letter] for letter in label])


def turn(label):
    return lambda angle: expm(-0.5j * angle * pauli(label))


def controlled(matrix, values):
    """The controls are the lowest bits."""
    on = np.eye(2 ** len(values))[sum(v << i for i, v in enumerate(values))]
    return np.kron(matrix, np.diag(on)) + np.kron(np.eye(len(matrix)), np.diag(1 - on))


def u(theta, phi, lam):
    c, s = np.cos(theta / 2), np.sin(theta / 2)
    return np.array(
        [[c, -np.exp(1j * lam) * s], [np.exp(1j * phi) * s, np.exp(1j * (phi + lam)) * c]]
    )


# name: wires, angles, matrix
GATES = {
    "h": (1, 0, lambda: (pauli("X") + pauli("Z")) / 2**0.5),
    "x": (1, 0, lambda: pauli("X")),
    "y": (1, 0, lambda: pauli("Y")),
    "t": (1, 0, lambda: np.diag([1, np.exp(0.25j * np.pi)])),
    "cx": (2, 0, lambda: controlled(pauli("X"), [1])),
    "cz": (2, 0, lambda: np.diag([1.0, 1, 1, -1])),
    "swap": (2, 0, lambda: sum(pauli(2 * p) for p in "IXYZ") / 2),
    "iswap": (2, 0, lambda: expm(0.25j * np.pi * (pauli("XX") + pauli("YY")))),
    "ccx": (3, 0, lambda: controlled(pauli("X"), [1, 1])),
    "rx": (1, 1, turn("X")),
    "ry": (1, 1, turn("Y")),
    "rz": (1, 1, turn("Z")),
    "p": (1, 1, lambda a: np.diag([1, np.exp(1j * a)])),
    "u": (1, 3, u),
    "rzz": (2, 1, turn("ZZ")),
    "rzx": (2, 1, turn("XZ")),
    "cp": (2, 1, lambda a: np.diag([1, 1, 1, np.exp(1j * a)])),
    "cry": (2, 1, lambda a: controlled(turn("Y")(a), [1])),
}


def apply(matrix, wires, state):
    """On the first axis of `state`."""
    n = len(state).bit_length() - 1
    axes = [n - 1 - wire for wire in reversed(wires)]
    front = np.moveaxis(state.reshape(*(2,) * n, -1), axes, range(len(axes)))
    result = (matrix @ front.reshape(len(matrix), -1)).reshape(front.shape)
    return np.moveaxis(result, range(len(axes)), axes).reshape(state.shape)


def random_circuit(seed, n, length, names=tuple(GATES), n_params=5, most_controls=3):
    """A qjax circuit, and a function of (params, first state) that gives its last state."""
    rng, theta = np.random.default_rng(seed), qjax.parameters(n_params)
    circuit, record = qjax.Circuit(n, n_params=n_params), []
    for _ in range(length):
        name = str(rng.choice([name for name in names if GATES[name][0] <= n]))
        width, count, formula = GATES[name]
        extra = min(rng.integers(most_controls + 1), n - width) if rng.random() < 0.15 else 0
        wires, values = rng.permutation(n)[: extra + width].tolist(), rng.integers(2, size=extra)
        # Each angle is weight · parameter + offset, and some are constant.
        forms = [
            (rng.integers(n_params), rng.choice([0, 1, -2]), rng.normal()) for _ in range(count)
        ]
        angles = [weight * theta[i] + offset for i, weight, offset in forms]
        circuit = circuit.add(
            name, wires[extra:], *angles, controls=wires[:extra], control_values=values
        )
        record.append((formula, forms, wires, values))

    def reference(params, state=None):
        state = np.eye(1, 2**n, dtype=complex)[0] if state is None else state
        for formula, forms, wires, values in record:
            matrix = formula(*(weight * params[i] + offset for i, weight, offset in forms))
            state = apply(controlled(matrix, values), wires, state)
        return state

    return circuit, reference


def expectation(state, labels, coefficients):
    total = 0.0
    for label, coefficient in zip(labels, coefficients, strict=True):
        moved = state
        for wire, letter in enumerate(reversed(label)):
            moved = apply(PAULI[letter], [wire], moved)
        total += coefficient * np.vdot(state, moved).real
    return total


def slopes(function, x, step=1e-5):
    """Central differences along each entry of x, on a new last axis."""
    shifts = step * np.eye(len(x))
    return np.stack([(function(x + s) - function(x - s)) / (2 * step) for s in shifts], -1)
