"""Runs a program's steps on a state, forwards and backwards.

A state is real, of shape (2, rows, 2**low · lanes): the real and imaginary parts, the high bits of
the index, and then the low bits with the batch. Real matrix products are several times quicker than
complex ones, and a permutation of whole rows is little more than a copy.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array, lax

from qjax.circuits.program import Move, Program, Tables
from qjax.numerics import linalg
from qjax.numerics.batching import unfused
from qjax.numerics.turns import sine


class Numbers(NamedTuple):
    """What the atoms decide, with one row for each step."""

    turns: Array
    """(steps, A, B, lanes)."""
    blocks: Array
    """(steps, 2K, 2K). Blocks that hold parameters need there to be one lane."""


def real_form(matrix: Array) -> Array:
    """A complex matrix as the real one that acts on real parts stacked above imaginary parts."""
    return jnp.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])


def numbers(program: Program, atoms: Array) -> Numbers:
    blocks, later = program.constants[0], program.constants[1:]
    if len(later):
        signs = scipy.linalg.hadamard(blocks.shape[-1], atoms.dtype)
        turns = linalg.matmul(program.block_phases(atoms, modulo_one=True)[..., 0], signs)
        phases = lax.complex(sine(turns + 0.25), sine(turns))

        def layer(blocks: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
            return linalg.matmul(row[0], row[1][..., None] * blocks), None

        blocks, _ = lax.scan(layer, blocks, (later, phases))
    return Numbers(program.phases(atoms, modulo_one=True), real_form(blocks))


def _span(columns: Array) -> Array:
    """Entry i is the XOR of the columns at the set bits of i."""
    index = jnp.arange(2 ** len(columns), dtype=jnp.int32)
    parts = (-(index >> bit & 1) & columns[bit] for bit in range(len(columns)))
    return functools.reduce(operator.xor, parts, jnp.zeros_like(index))


def read(array: Array, index: Array) -> Array:
    return array.at[index].get(
        mode="promise_in_bounds", unique_indices=True, wrap_negative_indices=False
    )


class _Permutation(NamedTuple):
    rows: Array
    """(2, rows): the source of each row's first amplitude, counting imaginary parts on from real."""
    within: Array
    """(2**low,): what is XORed with that, along the row."""

    @staticmethod
    def of(program: Program, columns: Array) -> "_Permutation":
        parts = jnp.array([[0], [2**program.n_qubits]], jnp.int32)
        return _Permutation(parts ^ _span(columns[program.low :]), _span(columns[: program.low]))

    def __call__(self, state: Array, move: Move, other_part: bool = False) -> Array:
        rows, low = self.rows[:: -1 if other_part else 1], len(self.within).bit_length() - 1
        if move.keeps_rows:
            return read(state.reshape(rows.size, -1), rows >> low)
        return read(state.reshape(-1), rows[..., None] ^ self.within)


def _term_values(terms: Array, bits: int, dtype: np.dtype) -> Array:
    """(2**bits, terms)."""
    index = jnp.arange(2**bits, dtype=jnp.int32)[:, None]
    signs, controls, values = terms.T
    sign = 1 - 2 * (lax.population_count(index & signs) & 1)
    return jnp.where(index & controls == values, sign, 0).astype(dtype)


def _spread(program: Program, tables: Tables, turns: Array) -> Array:
    """The turns of every amplitude, (rows, 2**low · lanes), from those of the terms."""
    high = _term_values(tables.high_terms, program.n_qubits - program.low, turns.dtype)
    by_row = linalg.matmul(high, turns.reshape(len(turns), -1))
    if not program.low:
        return by_row
    return linalg.matmul(by_row, _term_values(tables.low_terms, program.low, turns.dtype).T)


def _cos_sin(turns: Array) -> Array:
    return unfused(lambda t: sine(t + jnp.array([0.25, 0], t.dtype)[:, None, None]), turns)


def _signed(part: Array) -> Array:
    return part * jnp.array([-1, 1], part.dtype)[:, None, None]


def _by_move(program: Program, tables: Tables, function: Callable, *args: Any) -> Any:
    """Branch on the step's move. That also keeps XLA from fusing it into the product's reshape."""
    branches = [functools.partial(function, move) for move in program.moves]
    if len(branches) == 1:
        return unfused(branches[0], *args)
    return lax.switch(tables.move, branches, *args)


def _times(block: Array, state: Array) -> Array:
    return linalg.matmul(block, state.reshape(len(block), -1)).reshape(state.shape)


def step(program: Program, state: Array, tables: Tables, numbers: Numbers) -> Array:
    def before_block(move: Move, state: Array, permute: _Permutation) -> Array:
        if not move.has_phases:
            return permute(state, move)
        cos, sin = _cos_sin(_spread(program, tables, numbers.turns))
        return cos * permute(state, move) + _signed(sin * permute(state, move, other_part=True))

    moved = _by_move(program, tables, before_block, state, _Permutation.of(program, tables.sources))
    return _times(numbers.blocks, moved)


def run(program: Program, numbers: Numbers, state: Array) -> Array:
    rows = (program.tables, numbers)
    return lax.scan(lambda state, row: (step(program, state, *row), None), state, rows)[0]


def run_back(
    program: Program, numbers: Numbers, state: Array, cotangent: Array
) -> tuple[Numbers, Array]:
    """The cotangents of the numbers and of the first state, from the last state and its own.

    Each step is undone on both, so no state in between is kept.
    """
    builds = len(program.constants) > 1

    def undo(pair: tuple[Array, Array], row: tuple[Tables, Numbers]) -> tuple[Any, Numbers]:
        tables, (turns, block) = row

        def before_block(move: Move, state: Array, cotangent: Array, permute: _Permutation) -> Any:
            if not move.has_phases:
                return (permute(state, move), permute(cotangent, move)), jnp.zeros_like(turns)
            angles, pull = jax.vjp(functools.partial(_spread, program, tables), turns)
            # A phase moves the state along i · state.
            (by_turns,) = pull(cotangent[1] * state[0] - cotangent[0] * state[1])
            cos, sin = _cos_sin(angles)
            undone = unfused(
                lambda *both: [cos * a - _signed(sin * a[::-1]) for a in both], state, cotangent
            )
            return tuple(permute(a, move) for a in undone), 2 * np.pi * by_turns

        state, cotangent = (_times(block.T, a) for a in pair)
        by_block = jnp.zeros_like(block)
        if builds:
            by_block = linalg.einsum(
                "ir,jr->ij", *(a.reshape(len(block), -1) for a in (pair[1], state))
            )
        permute = _Permutation.of(program, tables.destinations)
        pair, by_turns = _by_move(program, tables, before_block, state, cotangent, permute)
        return pair, Numbers(by_turns, by_block)

    rows = (program.tables, numbers)
    (_, cotangent), by_numbers = lax.scan(undo, (state, cotangent), rows, reverse=True)
    return by_numbers, cotangent


def zero_state(program: Program, lanes: int, dtype: np.dtype) -> Array:
    """|0...0> in every lane, as (2, 2**n, lanes)."""
    first = jnp.arange(2 * 2**program.n_qubits, dtype=jnp.int32).reshape(2, -1, 1) == 0
    return jnp.broadcast_to(first, (2, 2**program.n_qubits, lanes)).astype(dtype)


def in_rows(program: Program, state: Array) -> Array:
    """(2, 2**n, lanes) as the steps take it."""
    return state.reshape(2, 2 ** (program.n_qubits - program.low), -1)
