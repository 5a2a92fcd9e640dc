"""A schedule as tables of numbers. XLA sees only their shapes, so similar circuits share its work."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from qjax.circuits.angles import Angle
from qjax.circuits.formulas import Atoms, Sparse
from qjax.circuits.lowering import Dense, Flip, Op, Phase, mask_of
from qjax.circuits.schedule import Step, Strategy, is_constant, take
from qjax.numerics.plan import require_memory

T = TypeVar("T")

Term = tuple[int, int, int]
"""Masks of signs, controls and values. It stands for ±1 where the controls hold, and else 0."""


class Move(NamedTuple):
    """What a step does before its block."""

    keeps_rows: bool
    has_phases: bool


class Tables(NamedTuple):
    """One row for each step."""

    move: Any
    """An index into `Program.moves`."""
    sources: Any
    """(steps, n): where the permutation reads index 2**i from. The rest follow by XOR."""
    destinations: Any
    """The same for the inverse permutation."""
    high_terms: Any
    """(steps, A, 3): the phases' terms on the high bits."""
    low_terms: Any
    """(steps, B, 3)."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Program:
    tables: Tables
    phases: Sparse
    """(steps, A, B): the turns of each product of a high and a low term."""
    constants: np.ndarray
    """(1 + layers, steps, K, K). A block is these, with a layer of phases between each two."""
    block_phases: Sparse
    """(layers, steps, K): the turns of each set of signs."""
    n_qubits: int = field(metadata={"static": True})
    low: int = field(metadata={"static": True})
    moves: tuple[Move, ...] = field(metadata={"static": True})


def on_device(tree: T, dtype: np.dtype) -> T:
    """Host tables as device arrays of this precision, even when called under a transformation."""
    types = {"f": dtype, "c": np.result_type(dtype, np.complex64), "i": np.int32, "b": bool}
    with jax.ensure_compile_time_eval():
        return jax.device_put(jax.tree.map(lambda a: a.astype(types[a.dtype.kind]), tree))


def _transposed(masks: Sequence[int]) -> np.ndarray:
    """Bit j of entry i becomes bit i of entry j."""
    places = np.arange(len(masks))
    return ((np.array(masks)[:, None] >> places & 1) << places[:, None]).sum(0)


def _outside(step: Step) -> tuple[np.ndarray, np.ndarray, list[tuple[Term, Angle]]]:
    """The permutation, its inverse, and the phases as they stand after it."""
    # Going backwards, `held[w]` says which bits of the new index XOR to wire w's value.
    held = {wire: 1 << bit for bit, wire in enumerate(step.order)}
    terms = []
    for op in reversed(step.outside):
        if isinstance(op, Phase):
            signs = 0
            for wire in op.signs:
                signs ^= held[wire]
            controls = [held[wire] for wire in op.controls]
            values = sum(c * value for c, value in zip(controls, op.values, strict=True))
            terms.append(((signs, sum(controls), values), op.angle))
        else:
            held[op.wires[1]] ^= held[op.wires[0]]
    written = {wire: 1 << bit for bit, wire in enumerate(step.before)}
    for op in step.outside:
        if isinstance(op, Flip):
            written[op.wires[1]] ^= written[op.wires[0]]
    sources = _transposed([held[wire] for wire in step.before])
    return sources, _transposed([written[wire] for wire in step.order]), terms


def _product(ops: list[Op], bits: dict[int, int]) -> np.ndarray:
    """The matrix of constant operations, with each wire at its bit."""
    width = len(bits)
    index = np.arange(2**width)
    matrix = np.eye(2**width, dtype=complex)
    for op in ops:
        if isinstance(op, Phase):
            odd = np.bitwise_count(index & mask_of(bits[wire] for wire in op.signs)) & 1
            angles = np.where(odd, -op.angle.constant, op.angle.constant)
            for wire, value in zip(op.controls, op.values, strict=True):
                angles *= index >> bits[wire] & 1 == value
            matrix *= np.exp(1j * angles)[:, None]
        elif isinstance(op, Dense):
            axes = [width - 1 - bits[wire] for wire in reversed(op.wires)]
            axes += [axis for axis in range(width) if axis not in axes]
            rows = index.reshape((2,) * width).transpose(axes).reshape(len(op.matrix), -1)
            matrix[rows.ravel()] = (op.matrix @ matrix[rows].reshape(len(rows), -1)).reshape(
                matrix.shape
            )
    return matrix


def _layers(step: Step, width: int) -> tuple[list[np.ndarray], list[tuple[int, int, Angle]]]:
    """A block's constants, and its parameters' phases as (layer, signs, angle)."""
    bits = {wire: bit for bit, wire in enumerate(step.order[-width:])}
    constants: list[np.ndarray] = []
    phases: list[tuple[int, int, Angle]] = []
    ops = step.block
    while True:
        fixed, ops = take(ops, is_constant, mask_of(bits))
        constants.append(_product(fixed, bits))
        if not ops:
            return constants, phases
        layer = len(constants) - 1
        moving, ops = take(ops, lambda op: not is_constant(op), mask_of(bits))
        for op in moving:
            assert isinstance(op, Phase)
            phases.append((layer, mask_of(bits[wire] for wire in op.signs), op.angle))


def _padded(rows: list[dict[Term, int]]) -> np.ndarray:
    table = np.zeros((len(rows), max(1, *map(len, rows)), 3), np.int32)
    for row, terms in zip(table, rows, strict=True):
        row[: len(terms)] = np.reshape(list(terms), (-1, 3))
    return table


def assemble(steps: list[Step], strategy: Strategy, atoms: Atoms) -> Program:
    n, width, low = len(steps[0].order), strategy.width, strategy.low
    require_memory(
        80 * len(steps) * 4**width,
        f"a circuit of {len(steps):,} steps with a matrix on {width} qubits",
        "split the matrix into smaller gates",
    )
    moves = [Move(step.keeps_rows(low), step.has_phases) for step in steps]
    kinds = tuple(sorted(set(moves)))
    sources, destinations, terms = zip(*map(_outside, steps), strict=True)
    highs: list[dict[Term, int]] = [{} for _ in steps]
    lows: list[dict[Term, int]] = [{} for _ in steps]
    phases = []
    for s, (high_terms, low_terms) in enumerate(zip(highs, lows, strict=True)):
        for (signs, controls, values), angle in terms[s]:
            high, rest = zip(*(divmod(m, 2**low) for m in (signs, controls, values)), strict=True)
            a = high_terms.setdefault(high, len(high_terms))  # type: ignore[arg-type]
            b = low_terms.setdefault(rest, len(low_terms))  # type: ignore[arg-type]
            phases.append(((s, a, b), angle))
    tables = Tables(
        np.array([kinds.index(move) for move in moves]),
        np.array(sources),
        np.array(destinations),
        _padded(highs),
        _padded(lows),
    )

    blocks = [_layers(step, width) for step in steps]
    layers = max(len(constants) for constants, _ in blocks) - 1
    constants = np.tile(np.eye(2**width, dtype=complex), (1 + layers, len(steps), 1, 1))
    block_phases = []
    for s, (matrices, angles) in enumerate(blocks):
        constants[: len(matrices), s] = matrices
        block_phases += [((layer, s, signs), angle) for layer, signs, angle in angles]
    grid = (len(steps), tables.high_terms.shape[1], tables.low_terms.shape[1])
    return Program(
        tables,
        atoms.sparse(phases, grid, in_turns=True),
        constants,
        atoms.sparse(block_phases, (layers, len(steps), 2**width), in_turns=True),
        n,
        low,
        kinds,
    )
