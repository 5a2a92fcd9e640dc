"""A program as a differentiable function of its atoms and its first state."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from qjax.circuits import engine, on_chip
from qjax.circuits.program import Program
from qjax.circuits.readouts import Readout
from qjax.numerics import pallas
from qjax.numerics.batching import in_chunks
from qjax.numerics.plan import plan


def chunk_size(program: Program, itemsize: int, more: int = 0) -> int:
    """Beside its state, each entry has tables that grow with depth, and `more` numbers."""
    states = plan().states_at_once(2 * itemsize << program.n_qubits, in_rows=not program.low)
    tables = math.prod(program.phases.shape) + program.builds * program.blocks.size + more
    if on_chip.resident(program):
        tables += len(program.blocks) << program.n_qubits + 1
    return max(1, min(states, plan().table_bytes // (itemsize * tables)))


@dataclass(frozen=True)
class Evolution:
    """Each entry of the input is the atoms, and then the first state's parts if it is given."""

    readout: Readout
    n_atoms: int
    reversible: bool
    """Whether each step's transpose undoes it. If not, gradients keep the states in between."""

    def forward(self, x: Array, program: Program) -> tuple[Array, Array | None]:
        def run(x: Array) -> tuple[Array, Array | None]:
            state, low = self._last_state(x, program, advance), program.low
            saved = engine.leave(state, low) if self.reversible else None
            return self.readout.measure(state, low), saved

        return _chunked(run, program, x)

    def push(self, x: Array, saved: Any, tangent: Array, program: Program) -> Array:
        return jax.jvp(lambda x: self.smooth(x, program), (x,), (tangent,))[1]

    def pull(self, x: Array, saved: Array | None, cotangent: Array, program: Program) -> Array:
        def by_storing(x: Array, values: Array) -> Array:
            return jax.vjp(lambda x: self._measured(x, program), x)[1](values)[0]

        def by_undoing(x: Array, values: Array, saved: Array) -> Array:
            numbers, pull = jax.vjp(lambda a: engine.numbers(program, a), x[: self.n_atoms])
            state = engine.enter(saved, program.low)
            by_state = self.readout.cotangent(state, program.low, values)
            by_numbers, by_state = engine.run_back(program, numbers, state, by_state, undo)
            by_state = engine.leave(by_state, program.low).reshape(-1, x.shape[-1])
            return jnp.concatenate([*pull(by_numbers), by_state[: len(x) - self.n_atoms]])

        if self.reversible:
            return _chunked(by_undoing, program, x, cotangent, saved)
        return _chunked(by_storing, program, x, cotangent)

    def smooth(self, x: Array, program: Program) -> Array:
        return _chunked(lambda x: self._measured(x, program), program, x)

    def _measured(self, x: Array, program: Program) -> Array:
        return self.readout.measure(self._last_state(x, program, engine.advance), program.low)

    def _last_state(self, x: Array, program: Program, advance: Callable) -> Array:
        atoms, given, batch = x[: self.n_atoms], x[self.n_atoms :], x.shape[-1]
        if len(given):
            state = engine.enter(given.reshape(2, -1, batch), program.low)
        else:
            state = engine.zero_state(program, batch, x.dtype)
        return engine.run(program, engine.numbers(program, atoms), state, advance)


def _quickest(by_pallas: Callable, by_xla: Callable, program: Program, *args: Any) -> Any:
    """Call one of two equal functions. JAX can differentiate only the second."""
    if not (pallas.serves(program.blocks.dtype) and on_chip.suits(program)):
        return by_xla(program, *args)
    return pallas.on_card(lambda: by_pallas(program, *args), lambda: by_xla(program, *args))


advance = functools.partial(_quickest, on_chip.advance, engine.advance)
undo = functools.partial(_quickest, on_chip.undo, engine.undo)


def _chunked(function: Callable[..., Any], program: Program, x: Array, *args: Any) -> Any:
    return in_chunks(function, chunk_size(program, x.dtype.itemsize), x, *args)
