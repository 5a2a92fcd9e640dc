"""Checks of what goes into a circuit. Each error names the instruction."""

import difflib
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from qjax.circuits.gates import STANDARD, Constant, Definition, Rotation
from qjax.numerics.checks import as_numbers, is_concrete

Wires = int | Iterable[int]

_ROUNDING = 1e-5
"""How far from unitary, or from unit norm, what was made in float32 may be."""


def indices(what: str, noun: str, given: Wires, size: int | None) -> tuple[int, ...]:
    """One index or several: distinct, and below `size`."""
    try:
        try:
            found: tuple[int, ...] = (operator.index(given),)  # type: ignore[arg-type]
        except TypeError:
            found = tuple(map(operator.index, given))  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{what}: {noun}s must be whole numbers, got {given!r}") from None
    for index in found:
        if index < 0 or (size is not None and index >= size):
            expected = "at least 0" if size is None else f"from 0 to {size - 1}"
            raise ValueError(f"{what}: {noun} {index} is out of range; it must be {expected}")
    if len(set(found)) < len(found):
        raise ValueError(f"{what}: a {noun} is repeated in {found}")
    return found


def counted(what: str, noun: str, given: tuple, count: int) -> None:
    if len(given) != count:
        raise ValueError(f"{what} takes {count} {noun}{'s' * (count != 1)}, got {len(given)}")


def standard(name: str) -> Definition:
    if name not in STANDARD:
        close = difflib.get_close_matches(str(name).lower(), STANDARD, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"the gates are {', '.join(STANDARD)}"
        raise ValueError(f"unknown gate {name!r}; {hint}")
    return STANDARD[name]


def pauli_rotation(label: str) -> Definition:
    if not isinstance(label, str) or not label or set(label) - set("IXYZ"):
        raise ValueError(f"rotate: the label must be a string of I, X, Y and Z, got {label!r}")
    return Definition("rotate", len(label), (Rotation(0, ((label[::-1], 1),)),))


def fixed(name: str, value: Any) -> np.ndarray:
    if not is_concrete(value := as_numbers(name, value)):
        raise TypeError(f"{name}: a circuit holds fixed numbers, got a traced array")
    return np.asarray(value)


def _sized(name: str, value: Any, ndim: int) -> tuple[np.ndarray, int]:
    array = fixed(name, value).astype(complex)
    n = max(len(array).bit_length() - 1, 1) if array.ndim else 1
    if array.shape != (2**n,) * ndim:
        raise ValueError(f"{name} must have shape {('2**m',) * ndim}, got {array.shape}")
    return array, n


def unitary(matrix: Any) -> Definition:
    matrix, n = _sized("unitary", matrix, 2)
    excess = matrix.conj().T @ matrix - np.eye(len(matrix))
    if not (miss := np.abs(excess).max()) < _ROUNDING:
        raise ValueError(f"unitary: the matrix is not unitary; U†U is off by {miss:.2g}")
    # Gradients undo each gate by its adjoint, so one Newton step takes out any rounding.
    exact = matrix - matrix @ excess / 2 if miss > 1e-14 else matrix
    return Definition("unitary", n, (Constant.of(exact),))


def preparation(state: Any) -> Definition:
    state, n = _sized("prepare", state, 1)
    if not abs((norm := np.linalg.norm(state)) - 1) < _ROUNDING:
        raise ValueError(f"prepare: the state must have norm 1, got {norm:.6g}")
    return Definition("prepare", n, (Constant.of(state / norm),))
