"""A program's steps as GPU kernels, each of which permutes, turns and multiplies in one pass.

A thread takes one column of the rows that a block mixes, so no thread reads another's amplitudes.
Where those of a whole state fit in shared memory, one launch runs every step there.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qjax.circuits import engine
from qjax.circuits.engine import Numbers
from qjax.circuits.program import Move, Program, Segment
from qjax.numerics import pallas
from qjax.numerics.pallas import THREADS, window
from qjax.numerics.plan import plan
from qjax.numerics.turns import sine

_WIDEST_BLOCK = 32

type Amplitude = tuple[Array, Array]


def suits(program: Program) -> bool:
    """Whether a block's amplitudes fit in registers, and a row fills a warpgroup."""
    size = program.blocks.shape[-1] // (1 if program.real else 2)
    return size <= _WIDEST_BLOCK and (not program.low or 2**program.low >= THREADS)


def resident(program: Program, states: int = 1) -> bool:
    """Whether a warpgroup's states fit in shared memory, before and after a step."""
    return not program.low and states * THREADS * 16 << program.n_qubits <= plan().shared_bytes


class _Shape(NamedTuple):
    """What a kernel is compiled for."""

    size: int
    """The rows that a block mixes."""
    real: bool
    backward: bool
    width: int
    """The columns of a program: one or more for each thread."""


class _Rows(NamedTuple):
    """A program's columns of a state, in device or shared memory."""

    ref: Any
    entry: tuple[Any, ...]
    columns: Any

    def load(self, row: Any) -> Amplitude:
        return self.ref[*self.entry, 0, row, self.columns], self.ref[
            *self.entry, 1, row, self.columns
        ]

    def store(self, row: Any, amplitude: Amplitude) -> None:
        for part, values in enumerate(amplitude):
            self.ref[*self.entry, part, row, self.columns] = values


def _turned(amplitudes: list[Amplitude], turns: Array) -> list[Amplitude]:
    cos, sin = sine.fun(turns + 0.25), sine.fun(turns)
    return [(cos * x - sin * y, sin * x + cos * y) for x, y in amplitudes]


def _mixed(shape: _Shape, block: Any, k: Array, columns: list[list[Amplitude]]) -> list[Amplitude]:
    """Row k of the block times each column. In real form, it holds Re and then -Im."""
    length = shape.size * (1 if shape.real else 2)
    row = [block[k * length + j] for j in range(length)]
    a, b = row[: shape.size], row[shape.size :]

    def times(column: list[Amplitude]) -> Amplitude:
        x, y = zip(*column, strict=True)
        ax, ay = (pallas.dot(zip(part, a, strict=True)) for part in (x, y))
        if shape.real:
            return ax, ay
        bx, by = (pallas.dot(zip(part, b, strict=True)) for part in (x, y))
        return ax + by, ay - bx

    return [times(column) for column in columns]


def _group(
    shape: _Shape,
    block: Any,
    rows: Callable[[Any], tuple[Any, Any]],
    turns: Callable[[Any], Array] | None,
    torque: Callable[[Any, Array], None],
    before: Sequence[_Rows],
    after: Sequence[_Rows],
) -> None:
    """A step, or its inverse, on the rows of one block. `rows` gives the k-th and its source."""

    def read(k: int) -> list[Amplitude]:
        row, source = rows(k)
        if shape.backward:
            return [state.load(row) for state in before]
        amplitudes = [state.load(source) for state in before]
        return _turned(amplitudes, turns(row)) if turns else amplitudes

    columns = [list(column) for column in zip(*map(read, range(shape.size)), strict=True)]

    def write(k: Array, _: None) -> None:
        row, source = rows(k)
        angle = -turns(row) if turns and shape.backward else None
        amplitudes = _mixed(shape, block, k, columns)
        if angle is not None:
            (x, y), (by_x, by_y) = amplitudes
            torque(row, by_y * x - by_x * y)
            amplitudes = _turned(amplitudes, angle)
        for state, amplitude in zip(after, amplitudes, strict=True):
            state.store(source if shape.backward else row, amplitude)

    lax.fori_loop(0, shape.size, write, None)


def _steps(shape: _Shape, program: Array, *refs: Any) -> None:
    """One group of rows through one step; or, with buffers, every row through every step."""
    sources, blocks, turns, states, results, torques, block, buffers = refs
    (steps, count), tiles = sources.shape, states[0].shape[-1] // shape.width
    groups = count // shape.size
    columns, rest = (
        window(lax.rem(program, tiles) * shape.width, shape.width),
        lax.div(program, tiles),
    )
    entry = 0 if buffers else lax.div(rest, groups)
    first, last = ([_Rows(ref, (entry,), columns) for ref in both] for both in (states, results))

    def load_block(step: Any) -> None:
        pallas.barrier()
        block[...] = blocks[step, entry if blocks.shape[1] > 1 else 0]
        pallas.barrier()

    def run_group(step: Any, group: Any, before: list[_Rows], after: list[_Rows]) -> None:
        def torque(row: Any, values: Array) -> None:
            torques[step, entry, row, columns] = values

        _group(
            shape,
            block,
            lambda k: (k * groups + group, sources[step, k * groups + group]),
            None if turns is None else lambda row: turns[step, entry, row, columns],
            torque,
            before,
            after,
        )

    if not buffers:
        load_block(0)
        run_group(0, lax.rem(rest, groups), first, last)
        return

    def held(done: Any) -> list[_Rows]:
        return [_Rows(ref, (done & 1,), slice(None)) for ref in buffers]

    def copy(origins: list[_Rows], targets: list[_Rows]) -> None:
        for a, b in zip(origins, targets, strict=True):
            lax.fori_loop(0, count, lambda row, _, a=a, b=b: b.store(row, a.load(row)), None)

    def run_step(done: Array, _: None) -> None:
        step = steps - 1 - done if shape.backward else done
        load_block(step)
        lax.fori_loop(0, groups, lambda g, _: run_group(step, g, held(done), held(done + 1)), None)

    copy(first, held(0))
    lax.fori_loop(0, steps, run_step, None)
    copy(held(steps), last)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _launch(
    real: bool,
    in_shared: bool,
    sources: Array,
    blocks: Array,
    turns: Array | None,
    states: list[Array],
) -> tuple[list[Array], Array | None]:
    """Forwards for a state, or backwards for it and its cotangent: then with the turns' torques."""
    backward, size = len(states) > 1, blocks.shape[-1] // (1 if real else 2)
    entries, _, count, row = states[0].shape
    each = 1 if in_shared else max(1, plan().held_amplitudes // (size * len(states)))
    shape = _Shape(size, real, backward, math.gcd(row, THREADS * min(each, 4)))
    blocks = (blocks.mT if backward else blocks)[:, :, :size]
    blocks = pallas.padded(blocks.reshape(*blocks.shape[:2], -1))
    programs = row // shape.width * (1 if in_shared else entries * count // size)
    return pallas.launch(
        functools.partial(_steps, shape),
        programs,
        (sources, blocks, turns, states),
        (states, turns if backward else None),
        (
            pallas.floats(blocks.shape[-1]),
            [pallas.floats(2, 2, count, THREADS)] * len(states) * in_shared,
        ),
    )


def _tables(
    program: Program, move: Move, count: int, index: Array, turns: Array
) -> tuple[Array, Array | None]:
    """A step's source rows, and the turns of its amplitudes."""
    row = program.row(index)
    sources = engine.whole_rows(row.sources, count) if move.keeps_rows else jnp.arange(count)
    spread = engine.spread(row, program.low, count, turns) if move.has_phases else None
    return sources.astype(jnp.int32), spread


def _through(
    program: Program, numbers: Numbers, move: Move, steps: Array, *states: Array
) -> tuple[list[Array], Array]:
    """Some steps of one kind, and on the way back the cotangents of their turns."""
    turns, count, backward = numbers.turns[steps], states[0].shape[2], len(states) > 1

    def tables(turns: Array) -> tuple[Array | None, Array]:
        return jax.vmap(functools.partial(_tables, program, move, count))(steps, turns)[::-1]

    def scattered(spans: str, states: Sequence[Array]) -> list[Array]:
        return [engine.moved(a, getattr(program.row(steps[0]), spans), move) for a in states]

    spread, pull, sources = jax.vjp(tables, turns, has_aux=True)
    before = list(states) if move.keeps_rows or backward else scattered("sources", states)
    before = [a.reshape(states[0].shape) for a in before]
    after, torques = _launch(
        program.real, len(steps) > 1, sources, numbers.blocks[steps], spread, before
    )
    if backward and not move.keeps_rows:
        after = [a.reshape(states[0].shape) for a in scattered("destinations", after)]
    return after, jnp.zeros_like(turns) if torques is None else 2 * np.pi * pull(torques)[0]


def _one_step(
    program: Program, segment: Segment, numbers: Numbers, index: Array, *states: Array
) -> tuple[list[Array], Array]:
    def run(move: Move, *states: Array) -> tuple[list[Array], Array]:
        return _through(program, numbers, move, index[None], *states)

    # A branch waits for the host, which takes longer than idle phases do on small states.
    moves = segment.moves if program.low else (max(segment.moves),)
    if len(moves) == 1:
        return run(moves[0], *states)
    return lax.switch(program.row(index).move, [functools.partial(run, m) for m in moves], *states)


def _filled(program: Program, numbers: Numbers, *states: Array) -> tuple[Numbers, list[Array]]:
    """With enough idle entries in each row to fill a warpgroup."""
    if program.low:
        return numbers, list(states)
    return numbers._replace(turns=pallas.padded(numbers.turns)), list(map(pallas.padded, states))


def advance(program: Program, segment: Segment, numbers: Numbers, state: Array) -> Array:
    """As `engine.advance`."""
    steps = jnp.arange(segment.first, segment.last, dtype=jnp.int32)
    numbers, states = _filled(program, numbers, state)
    if resident(program):
        states, _ = _through(program, numbers, max(segment.moves), steps, *states)
    else:
        # With two steps an iteration, the second writes into the first's input, and none is copied.
        states, _ = lax.scan(
            lambda states, index: (_one_step(program, segment, numbers, index, *states)[0], None),
            states,
            steps,
            unroll=2,
        )
    return states[0][..., : state.shape[-1]]


def undo(program: Program, segment: Segment, numbers: Numbers, pair: list[Array]) -> Any:
    """As `engine.undo`."""
    steps = jnp.arange(segment.first, segment.last, dtype=jnp.int32)
    batch, row = numbers.turns.shape[-1], pair[0].shape[-1]
    numbers, pair = _filled(program, numbers, *pair)

    def step_back(pair: list[Array], index: Array) -> Any:
        by_block = engine.block_cotangent(program, numbers.blocks[index], *pair)
        pair, by_turns = _one_step(program, segment, numbers, index, *pair)
        return pair, (by_turns[0], by_block)

    if resident(program, 2):
        (pair, by_turns), by_blocks = (
            _through(program, numbers, max(segment.moves), steps, *pair),
            None,
        )
    else:
        pair, (by_turns, by_blocks) = lax.scan(step_back, pair, steps, reverse=True, unroll=2)
    return [a[..., :row] for a in pair], (by_turns[..., :batch], by_blocks)
