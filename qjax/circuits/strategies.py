"""Tries a few ways to schedule a circuit, and keeps the cheapest."""

import math
from collections.abc import Iterator

from qjax.circuits.lowering import made_real
from qjax.circuits.ops import Dense, Flip, Op, Phase, mask_of
from qjax.circuits.schedule import Order, Step, Strategy, reachable, schedule, take
from qjax.numerics.plan import Plan

_LATE_QUBITS = (3, 5)
_WORTH_A_LOOP = 0.8
"""A second loop takes time to compile, so it must bring the cost down to this share."""


def block_width(ops: list[Op], n: int, wanted: int) -> int:
    """A wide matrix widens every block."""
    return min(n, max([wanted, *(len(op.wires) for op in ops if isinstance(op, Dense))]))


def _choices(ops: list[Op], n: int, plan: Plan) -> Iterator[tuple[Strategy, list[Op]]]:
    widths = dict.fromkeys(block_width(ops, n, width) for width in plan.block_widths)
    if n < plan.solo_qubits or max(widths) == n:
        if (real := made_real(ops)) is not None:
            for width in dict.fromkeys(min(n, width + 1) for width in widths):
                yield Strategy(width, real=True), real
        yield from ((Strategy(width), ops) for width in widths)
        return
    fusings = [(True, True)]
    if any(isinstance(op, Phase) and len(op.wires) > 1 for op in ops):
        fusings.append((False, True))
    if any(isinstance(op, Flip) for op in ops):
        fusings.append((False, False))
    for width in widths:
        for phases, flips in fusings:
            yield Strategy(width, min(plan.row_bits, n - width), False, phases, flips), ops


def _with_late_qubits(
    early: list[Op], rest: list[Op], wires: int, n: int, end: Order | None, strategy: Strategy
) -> tuple[float, list[list[Step]]]:
    """Run the early operations on a smaller state, of only these wires."""
    cost, steps = schedule(rest, tuple(range(n)), True, end, strategy)
    late = tuple(wire for wire in range(n) if not wires >> wire & 1)
    small = tuple(wire for wire in steps[0].order if wire not in late)
    steps[0] = steps[0]._replace(before=small + late)
    early_cost, early_steps = schedule(early, small, True, small, strategy)
    return cost + (early_cost + 2 ** len(late) / 2) / 2 ** len(late), [early_steps, steps]


def cheapest(
    ops: list[Op], n: int, from_zero: bool, end: Order | None, plan: Plan
) -> tuple[Strategy, list[list[Step]]]:
    """The steps of each segment. The last ends in the order `end`, if there is one."""
    least, segments = math.inf, []
    for strategy, version in _choices(ops, n, plan):
        cost, steps = schedule(version, tuple(range(n)), from_zero, end, strategy, least)
        if cost < least:
            least, chosen, segments = cost, strategy, [steps or [Step.idle(n)]]
    if not (from_zero and chosen.low):
        return chosen, segments

    # A qubit that no gate has touched yet needs no room in the state.
    least *= _WORTH_A_LOOP
    for size in (n - late for late in _LATE_QUBITS if n - late >= chosen.low + chosen.width):
        wires = reachable(ops, mask_of(range(n)), size)
        early, rest = take(ops, lambda _: True, wires)
        cost, both = _with_late_qubits(early, rest, wires, n, end, chosen)
        if cost < least:
            least, segments = cost, both
    return chosen, segments
