"""Gates as three kinds of operation, in which every parameter enters through a phase.

A rotation is a change of basis, a phase, and the change back. Where two rotations meet, the changes
cancel or merge, and that is all it takes to merge the rotations.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import scipy.linalg

from qjax.circuits.angles import Angle
from qjax.circuits.gates import STANDARD, Constant, Rotation, preparing
from qjax.circuits.instructions import Gate

_WIDEST_CONTROLLED_MATRIX = 3
_EXPANDED_CONTROLS = 2
_ZERO = 1e-15

_HADAMARD = np.array([[1, 1], [1, -1]]) / 2**0.5
_FROM_Z = {"X": _HADAMARD, "Y": np.diag([1, 1j]) @ _HADAMARD}
(_X,), (_SWAP,) = STANDARD["x"].factors, STANDARD["swap"].factors


def mask_of(wires: Iterable[int]) -> int:
    return sum(1 << wire for wire in wires)


class Op:
    """It may change the bits of `moved`, and only reads those of `read`.

    Two operations commute unless one moves a wire that the other touches.
    """

    __slots__ = ("mask", "moved", "moves", "read", "wires")

    def __init__(self, read: tuple[int, ...], moved: tuple[int, ...]) -> None:
        self.read, self.moved, self.wires = read, moved, read + moved
        self.moves, self.mask = mask_of(moved), mask_of(self.wires)


class Dense(Op):
    """A constant matrix on `wires`."""

    __slots__ = ("matrix",)

    def __init__(self, matrix: np.ndarray, moved: tuple[int, ...], read: tuple[int, ...] = ()):
        super().__init__(read, moved)
        self.matrix = matrix


class Flip(Dense):
    """A controlled X. Any run of these is one permutation, and a linear map of the bits."""

    __slots__ = ()

    def __init__(self, control: int, target: int) -> None:
        super().__init__(_CX, (target,), (control,))


_CX = np.eye(4)[[0, 3, 2, 1]]


class Swap(Op):
    """Two wires trade names. No amplitude need move."""

    __slots__ = ()


class Phase(Op):
    """exp(i · angle · Π Z) over the wires `signs`, wherever the `controls` hold their `values`."""

    __slots__ = ("angle", "controls", "signs", "values")

    def __init__(
        self,
        angle: Angle,
        signs: tuple[int, ...],
        controls: tuple[int, ...] = (),
        values: tuple[int, ...] = (),
    ) -> None:
        super().__init__(signs + controls, ())
        self.angle, self.signs, self.controls, self.values = angle, signs, controls, values


def renamed(op: Op, names: list[int] | range) -> Op:
    """The same operation, with wire w called names[w]."""

    def new(wires: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(names[wire] for wire in wires)

    if isinstance(op, Phase):
        return Phase(op.angle, new(op.signs), new(op.controls), op.values)
    if isinstance(op, Flip):
        return Flip(*new(op.wires))
    if isinstance(op, Dense):
        return Dense(op.matrix, new(op.moved), new(op.read))
    return Swap((), new(op.moved))


def single_factors(gate: Gate) -> Iterator[Gate]:
    """The gate as gates of one factor each, in the order that they act."""
    factors = gate.definition.factors
    if len(factors) == 1:
        yield gate
        return
    for factor in factors[:: -1 if gate.inverted else 1]:
        yield replace(gate, definition=replace(gate.definition, factors=(factor,)))


def lowered(gate: Gate) -> Iterator[Op]:
    for part in single_factors(gate):
        (factor,) = part.definition.factors
        yield from (
            _rotation(part, factor) if isinstance(factor, Rotation) else _matrix(part, factor)
        )


def _phase(
    angle: Angle, signs: tuple[int, ...], controls: tuple[int, ...], values: tuple[int, ...]
) -> Iterator[Phase]:
    """A few controls become signs, by |b><b| = (1 ± Z) / 2, since signs pass through a `Flip`."""
    if not controls or len(controls) > _EXPANDED_CONTROLS:
        yield Phase(angle, signs, controls, values)
    else:
        yield from _phase(angle * 0.5, signs, controls[1:], values[1:])
        yield from _phase(angle * (0.5 - values[0]), signs + controls[:1], controls[1:], values[1:])


def _rotation(gate: Gate, rotation: Rotation) -> Iterator[Op]:
    for string, weight in rotation.strings:
        letters = list(zip(gate.targets, string, strict=True))
        bases = [(_FROM_Z[letter], wire) for wire, letter in letters if letter in _FROM_Z]
        signs = tuple(wire for wire, letter in letters if letter in "XYZ")
        ones = tuple(wire for wire, letter in letters if letter == "1")
        angle = gate.angles[rotation.angle] * (weight * (0.5 if gate.inverted else -0.5))
        yield from (Dense(basis.conj().T, (wire,)) for basis, wire in bases)
        yield from _phase(
            angle, signs, gate.controls + ones, gate.control_values + (1,) * len(ones)
        )
        yield from (Dense(basis, (wire,)) for basis, wire in bases)


def _is_diagonal(matrix: np.ndarray) -> bool:
    return bool(np.abs(matrix - np.diag(matrix.diagonal())).max() < _ZERO)


def _diagonal(
    entries: np.ndarray,
    wires: tuple[int, ...],
    controls: tuple[int, ...] = (),
    values: tuple[int, ...] = (),
) -> Iterator[Phase]:
    """The Walsh transform of the entries' phases gives one angle for each set of wires."""
    angles = scipy.linalg.hadamard(len(entries)) @ np.angle(entries) / len(entries)
    for subset in np.flatnonzero(np.abs(angles) > _ZERO):
        signs = tuple(wire for i, wire in enumerate(wires) if subset >> i & 1)
        yield from _phase(Angle(float(angles[subset])), signs, controls, values)


@functools.lru_cache(maxsize=64)
def _as_matrix(constant: Constant, inverted: bool) -> tuple[np.ndarray, bool]:
    matrix = preparing(constant.array) if len(constant.shape) == 1 else constant.array
    return matrix.conj().T if inverted else matrix, _is_diagonal(matrix)


def _matrix(gate: Gate, constant: Constant) -> Iterator[Op]:
    controls, values, targets = gate.controls, gate.control_values, gate.targets
    matrix, diagonal = _as_matrix(constant, gate.inverted)
    if values == (1,) and constant == _X:
        yield Flip(*gate.wires)
    elif not controls and constant == _SWAP:
        yield Swap((), targets)
    elif diagonal:
        yield from _diagonal(matrix.diagonal(), targets, controls, values)
    elif not controls:
        yield Dense(matrix, targets)
    elif len(gate.wires) <= _WIDEST_CONTROLLED_MATRIX:
        whole = np.eye(2 ** len(gate.wires), dtype=complex)
        active = slice(sum(v << i for i, v in enumerate(values)), None, 2 ** len(controls))
        whole[active, active] = matrix
        yield Dense(whole, targets, controls)
    else:
        # In the matrix's eigenbasis only phases need the controls, however many there are.
        eigenvalues, basis = scipy.linalg.schur(matrix, "complex")
        yield Dense(basis.conj().T, targets)
        yield from _diagonal(eigenvalues.diagonal(), targets, controls, values)
        yield Dense(basis, targets)


class _Peephole:
    """A list of operations that shortens as it grows."""

    def __init__(self, n_qubits: int) -> None:
        self.ops: list[Op | None] = []
        self.on_wire: list[list[int]] = [[] for _ in range(n_qubits)]
        self.global_phases: list[Angle] = []

    def push(self, op: Op) -> None:
        if isinstance(op, Phase) and not op.wires:
            self.global_phases.append(op.angle)
        elif not (self._cancelled(op) if isinstance(op, Flip) else self._merged(op)):
            for wire in op.wires:
                self.on_wire[wire].append(len(self.ops))
            self.ops.append(op)

    def _merged(self, op: Op) -> bool:
        """Multiply two matrices on one wire."""
        history = self.on_wire[op.wires[0]]
        last = self.ops[history[-1]] if history else None
        if not (isinstance(op, Dense) and isinstance(last, Dense)):
            return False
        if len(op.wires) > 1 or last.wires != op.wires:
            return False
        self.ops[history.pop()] = None
        matrix = op.matrix @ last.matrix
        if abs(matrix[0, 1]) + abs(matrix[1, 0]) < _ZERO:
            for phase in _diagonal(matrix.diagonal(), op.wires):
                self.push(phase)
        else:
            history.append(len(self.ops))
            self.ops.append(Dense(matrix, op.wires))
        return True

    def _cancelled(self, flip: Flip) -> bool:
        """Two equal flips with only signs between them are signs: CX · Z_t · CX = Z_c Z_t."""
        control, target = flip.wires
        histories = self.on_wire[control], self.on_wire[target]
        cuts = [self._before_signs(history) for history in histories]
        if min(cuts) < 0 or (index := histories[0][cuts[0]]) != histories[1][cuts[1]]:
            return False
        first = self.ops[index]
        if not isinstance(first, Flip) or first.wires != flip.wires:
            return False
        self.ops[index] = None
        on_control, on_target = (h[cut + 1 :] for h, cut in zip(histories, cuts, strict=True))
        for index in on_target:
            phase = self.ops[index]
            assert isinstance(phase, Phase)
            self.ops[index] = Phase(phase.angle, tuple(set(phase.signs) ^ {control}))
        histories[0][cuts[0] :] = sorted(set(on_control) ^ set(on_target))
        del histories[1][cuts[1]]
        return True

    def _before_signs(self, history: list[int]) -> int:
        for place in reversed(range(len(history))):
            op = self.ops[history[place]]
            if not isinstance(op, Phase) or op.controls:
                return place
        return -1


def simplified(ops: Iterable[Op], n_qubits: int) -> tuple[list[Op], list[int]]:
    """Fewer operations, with no `Swap`; and for each wire, the one that holds it at the end."""
    peephole, places = _Peephole(n_qubits), list(range(n_qubits))
    swapped = False
    for op in ops:
        if isinstance(op, Swap):
            a, b = op.wires
            places[a], places[b], swapped = places[b], places[a], True
        else:
            peephole.push(renamed(op, places) if swapped else op)
    total = Angle.sum(peephole.global_phases)
    kept = [op for op in peephole.ops if op is not None]
    return ([Phase(total, ())] if total != Angle() else []) + kept, places


def made_real(ops: list[Op]) -> list[Op] | None:
    """The same with only real matrices, if phases before and after each can make it so."""
    result: list[Op] = []
    for op in ops:
        if not isinstance(op, Dense) or np.abs(op.matrix.imag).max() < _ZERO:
            result.append(op)
            continue
        if len(op.wires) > 1:
            return None
        # With a real first column and one more real element, a 2 by 2 unitary is real.
        after = np.exp(1j * np.angle(op.matrix[:, 0]))
        matrix = op.matrix / after[:, None]
        first = np.exp(1j * np.angle([1, matrix[np.abs(matrix[:, 1]).argmax(), 1]]))
        if np.abs((matrix := matrix / first).imag).max() > 10 * _ZERO:
            return None
        result += [*_diagonal(first, op.wires), Dense(matrix.real, op.wires)]
        result += _diagonal(after, op.wires)
    return result
