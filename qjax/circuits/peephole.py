"""Merges and cancels neighbouring operations."""

from collections.abc import Iterable

from qjax.circuits.angles import Angle
from qjax.circuits.lowering import ZERO, phases_of
from qjax.circuits.ops import Dense, Flip, Op, Phase, Swap, renamed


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
        if abs(matrix[0, 1]) + abs(matrix[1, 0]) < ZERO:
            for phase in phases_of(matrix.diagonal(), op.wires):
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
