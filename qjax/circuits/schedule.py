"""Cuts a list of operations into steps of one form, so that any circuit runs as a single loop.

A step permutes the amplitudes, multiplies them by phases, and applies one matrix, the *block*, to
the qubits that the permutation has brought to the top of the index. Flips ride in the permutation,
and any number of diagonal gates in the phases. A few greedy strategies are tried, and the
cheapest schedule wins.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from qjax.circuits.lowering import Dense, Flip, Op, Phase, mask_of

_WINDOW = 3000
"""How many operations ahead a step looks."""
_BEAM = 6

Order = tuple[int, ...]
"""The wire at each bit of an amplitude's index, lowest first."""


class Strategy(NamedTuple):
    width: int
    """The qubits in a block."""
    low: int
    """While this many of the lowest bits stay put, a permutation moves whole rows, and is cheap."""
    builds: bool
    """Whether blocks may hold parameters. If not, a whole batch shares each block."""
    fuses_phases: bool = False
    """Whether blocks seek diagonal gates, or leave them to pile up into one layer of phases."""
    fuses_flips: bool = False


class Step(NamedTuple):
    before: Order
    outside: list[Op]
    """The flips and phases that come before the block."""
    order: Order
    block: list[Op]

    def keeps_rows(self, low: int) -> bool:
        flipped = {wire for op in self.outside if isinstance(op, Flip) for wire in op.wires}
        return self.before[:low] == self.order[:low] and flipped.isdisjoint(self.order[:low])

    @property
    def has_phases(self) -> bool:
        return any(isinstance(op, Phase) for op in self.outside)


def take(ops: list[Op], accepts: Callable[[Op], bool], within: int) -> tuple[list[Op], list[Op]]:
    """Split off the accepted operations on the wires `within` that can move to the front."""
    taken, left = [], []
    moved = touched = 0
    for count, op in enumerate(ops):
        if moved & within == within or count == _WINDOW:
            return taken, left + ops[count:]
        if not (op.mask & moved or op.moves & touched or op.mask & ~within) and accepts(op):
            taken.append(op)
        else:
            left.append(op)
            moved |= op.moves
            touched |= op.mask
    return taken, left


def is_constant(op: Op) -> bool:
    return not (isinstance(op, Phase) and op.angle.parts)


def _outside(ops: list[Op], everything: int) -> tuple[list[Op], list[Op]]:
    """Split off flips and phases. A phase with controls can't be carried past a flip of one."""
    controls = 0

    def accepts(op: Op) -> bool:
        nonlocal controls
        if isinstance(op, Phase):
            controls |= mask_of(op.controls)
            return True
        return isinstance(op, Flip) and not op.moves & controls

    return take(ops, accepts, everything)


def _fits_block(op: Op, strategy: Strategy) -> bool:
    return not (isinstance(op, Phase) and op.angle.parts and (op.controls or not strategy.builds))


def _worth(op: Op, strategy: Strategy) -> float:
    """What a block gains by holding this operation."""
    if isinstance(op, Phase):
        return strategy.fuses_phases * (1.0 if len(op.wires) > 1 else 0.02 * len(op.wires))
    if isinstance(op, Flip):
        return float(strategy.fuses_flips)
    return 1.0 if len(op.wires) > 1 else 0.1


def _cones(ops: list[Op], n_qubits: int, strategy: Strategy, size: int) -> dict[int, float]:
    """The worth of the operations that each set of up to `size` wires is just enough to reach.

    An operation's cone is its own wires and those of all that must come before it. A block can
    hold the operation exactly if it holds the cone.
    """
    everything, dead = (1 << n_qubits) - 1, 0
    moved, touched = [0] * n_qubits, [0] * n_qubits
    worths: dict[int, float] = {}
    for count, op in enumerate(ops[:_WINDOW]):
        cone = op.mask if _fits_block(op, strategy) else 2 * everything + 1
        for wire in op.moved:
            cone |= touched[wire]
        for wire in op.read:
            cone |= moved[wire]
        for wire in op.moved:
            moved[wire] = touched[wire] = cone
        for wire in op.read:
            touched[wire] |= cone
        if cone.bit_count() > size:
            if (dead := dead | op.moves) == everything:
                break
        elif worth := _worth(op, strategy):
            # Among equals the earliest wins, so that no straggler needs a block to itself.
            worths[cone] = worths.get(cone, 0) + worth * (1 - count / _WINDOW / 2)
    return worths


def _richest(
    worths: dict[int, float], size: int, start: int = 0, barred: int = 0, beam: int = _BEAM
) -> tuple[float, int]:
    """The worth and mask of a good set of up to `size` wires, grown one cone at a time."""
    allowed = {cone: worth for cone, worth in worths.items() if not cone & barred}
    cones, values = np.array(list(allowed), np.int64), np.array(list(allowed.values()))
    best, sets = (0.0, start), np.array([start])
    while True:
        grown = sets[:, None] | cones
        sets = np.unique(grown[(grown != sets[:, None]) & (np.bitwise_count(grown) <= size)])
        if not len(sets):
            return best
        scores = (cones & ~sets[:, None] == 0) @ values
        best = max(best, (float(scores.max()), int(sets[scores.argmax()])))
        spent = np.bitwise_count(sets)
        promise = np.where(spent < size, scores / (spent - start.bit_count()), 0)
        sets = sets[np.argsort(-promise)[:beam]]


def _filled(mask: int, size: int, spare: Sequence[int]) -> int:
    for wire in spare:
        if mask.bit_count() < size:
            mask |= 1 << wire
    return mask


def _block_cost(width: int) -> float:
    """Like the other costs, this is roughly in nanoseconds an amplitude on a CPU."""
    return 0.6 + 0.025 * 2**width


_SCATTERED_COST = 1.5
_PHASES_COST = 1.2


def _cost(step: Step, strategy: Strategy) -> float:
    cost = _block_cost(strategy.width) + _PHASES_COST * step.has_phases
    cost += _SCATTERED_COST * (not step.keeps_rows(strategy.low))
    # Building a block from its parameters takes several products of its own size.
    return cost + strategy.builds * 4 * 8**strategy.width / 2 ** len(step.order)


def _next_step(ops: list[Op], order: Order, fresh: bool, strategy: Strategy) -> tuple[Step, list]:
    n, width, low = len(order), strategy.width, strategy.low
    everything = (1 << n) - 1
    outside: list[Op] = []
    if not low:
        outside, ops = take(ops, lambda op: isinstance(op, Flip), everything)
    if not (worths := _cones(ops, n, strategy, width)):
        more, ops = _outside(ops, everything)
        outside, worths = outside + more, _cones(ops, n, strategy, width)

    worth, wires = _richest(worths, width)
    lows = mask_of(order[:low])
    # From |0...0>, and when a flip scatters the amplitudes anyway, new low bits cost nothing.
    free = fresh or any(isinstance(op, Flip) and op.mask & lows for op in outside)
    if wires & lows and not free:
        worth_high, wires_high = _richest(worths, width, barred=lows)
        if worth_high * (1 + _SCATTERED_COST / _block_cost(width)) >= worth:
            wires = wires_high
    reorders = low and (free or wires & lows)
    if reorders:
        reach = _richest(_cones(ops, n, strategy, n - low), n - low, wires, beam=1)[1]
        soonest = (wire for op in ops[:_WINDOW] for wire in op.wires)
        lows = everything & ~_filled(reach, n - low, [*dict.fromkeys(soonest), *order])
    wires = _filled(wires, width, [wire for wire in order[::-1] if not lows >> wire & 1])
    block, ops = take(ops, lambda op: _fits_block(op, strategy), wires)
    new = tuple(sorted(order, key=lambda wire: (wires >> wire & 1) - (lows >> wire & 1)))
    return Step(new if fresh else order, outside, new, block), ops


def _steps(
    ops: list[Op], n: int, start: Order | None, end: Order | None, strategy: Strategy, limit: float
) -> tuple[float, list[Step]]:
    steps: list[Step] = []
    cost, order = 0.0, start or tuple(range(n))
    while ops and cost < limit:
        step, ops = _next_step(ops, order, not (start or steps), strategy)
        if end and not (ops or step.block):
            step = step._replace(order=end)
        steps.append(step)
        cost, order = cost + _cost(step, strategy), step.order
    if end and order != end:
        steps.append(Step(order, [], end, []))
        cost += _cost(steps[-1], strategy)
    return cost, steps


def strategies(ops: list[Op], n: int, widths: Sequence[int], low: int, builds: bool) -> list:
    """Those worth trying for these operations. A wide matrix widens every block."""
    needed = max((len(op.wires) for op in ops if isinstance(op, Dense)), default=1)
    has_phases = any(isinstance(op, Phase) and len(op.wires) > 1 for op in ops)
    has_flips = any(isinstance(op, Flip) for op in ops)
    fusings = [(False, False)]
    if builds:
        fusings = [(True, True)] + [(False, True)] * has_phases + [(False, False)] * has_flips
    sizes = dict.fromkeys(min(max(width, needed), n) for width in widths)
    return [
        Strategy(width, min(low, n - width), builds, *fusing)
        for width, fusing in itertools.product(sizes, fusings)
    ]


def schedule(
    ops: list[Op], n: int, start: Order | None, end: Order | None, choices: Sequence[Strategy]
) -> tuple[Strategy, list[Step]]:
    """The cheapest steps from one order to another. None leaves an order free."""
    best: tuple[float, Strategy, list[Step]] = (math.inf, choices[0], [])
    for strategy in choices:
        cost, steps = _steps(ops, n, start, end, strategy, best[0])
        if cost < best[0]:
            best = (cost, strategy, steps)
    return best[1:]
