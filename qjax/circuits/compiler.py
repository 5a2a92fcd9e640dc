"""From a circuit to a program, by way of `lowering`, `schedule` and `program`."""

import functools
from typing import NamedTuple

import numpy as np

from qjax.circuits.circuit import Circuit
from qjax.circuits.density import doubled
from qjax.circuits.formulas import Atoms, Formulas
from qjax.circuits.instructions import Gate
from qjax.circuits.lowering import Op, Phase, lowered, simplified
from qjax.circuits.program import Program, assemble, on_device
from qjax.circuits.schedule import Step, schedule, strategies
from qjax.circuits.stages import stages
from qjax.numerics.plan import Plan


class Compiled(NamedTuple):
    program: Program
    formulas: Formulas
    first_state: np.ndarray | None


class Request(NamedTuple):
    """Everything that decides a program."""

    circuit: Circuit
    dtype: np.dtype
    plan: Plan
    from_zero: bool
    mixed: bool
    """Whether the program acts on a density matrix."""
    in_order: bool
    """Whether wire i must end at bit i. Leaving the wires where they lie saves a step."""


def atoms_of(circuit: Circuit, ops: list[Op], **more: int) -> Atoms:
    sources = {"params": circuit.n_params, "inputs": circuit.n_inputs, **more}
    return Atoms(sources, (op.angle for op in ops if isinstance(op, Phase)))


@functools.lru_cache(maxsize=128)
def compiled(request: Request) -> tuple[Compiled, tuple[int, ...]]:
    """The program's tables on the device, and the bit at which each wire ends."""
    circuit, plan = request.circuit, request.plan
    parts, n = stages(circuit, request.from_zero), circuit.n_qubits
    first_state = parts.first_state(n)
    if request.mixed:
        raw, n = doubled(parts.body, n), 2 * n
    else:
        raw = (op for gate in parts.body if isinstance(gate, Gate) for op in lowered(gate))
    ops, places = simplified(raw, n)

    solo = n >= plan.solo_qubits
    start = None if request.from_zero and first_state is None else tuple(range(n))
    end = tuple(places) if request.in_order else None
    choices = strategies(ops, n, plan.block_widths, plan.row_bits * solo, builds=solo)
    strategy, steps = schedule(ops, n, start, end, choices)
    steps = steps or [Step(tuple(range(n)), [], tuple(range(n)), [])]
    atoms = atoms_of(circuit, ops)
    tables = Compiled(assemble(steps, strategy, atoms), atoms.formulas(), first_state)
    return on_device(tables, request.dtype), tuple(map(steps[-1].order.index, places))
