"""A program as a differentiable function of its atoms and its first state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from qjax.circuits import engine
from qjax.circuits.program import Program
from qjax.circuits.readouts import Readout
from qjax.numerics.batching import in_chunks
from qjax.numerics.plan import plan


def lanes(program: Program, itemsize: int) -> int:
    """How many entries of a batch run together."""
    if program.low or len(program.constants) > 1:
        return 1
    return plan().circuit_lanes(2 * itemsize << program.n_qubits)


@dataclass(frozen=True)
class Evolution:
    """Each entry of the input is the atoms, and then the first state's parts if it is given."""

    readout: Readout
    n_atoms: int
    reversible: bool
    """Whether each step's transpose undoes it. If not, gradients keep the states in between."""

    def forward(self, x: Array, program: Program) -> tuple[Array, Array | None]:
        def run(x: Array) -> tuple[Array, Array | None]:
            state = self._last_state(x, program)
            return self.readout.measure(state), state if self.reversible else None

        return _chunked(run, program, x)

    def push(self, x: Array, saved: Any, tangent: Array, program: Program) -> Array:
        return jax.jvp(lambda x: self.smooth(x, program), (x,), (tangent,))[1]

    def pull(self, x: Array, saved: Array | None, cotangent: Array, program: Program) -> Array:
        def by_storing(x: Array, values: Array) -> Array:
            return jax.vjp(lambda x: self._measured(x, program), x)[1](values)[0]

        def by_undoing(x: Array, values: Array, state: Array) -> Array:
            numbers, pull = jax.vjp(lambda a: engine.numbers(program, a), x[: self.n_atoms])
            pair = (
                engine.in_rows(program, a) for a in (state, self.readout.cotangent(state, values))
            )
            by_numbers, by_state = engine.run_back(program, numbers, *pair)
            by_first_state = by_state.reshape(-1, x.shape[-1])[: len(x) - self.n_atoms]
            return jnp.concatenate([*pull(by_numbers), by_first_state])

        if self.reversible:
            return _chunked(by_undoing, program, x, cotangent, saved)
        return _chunked(by_storing, program, x, cotangent)

    def smooth(self, x: Array, program: Program) -> Array:
        return _chunked(lambda x: self._measured(x, program), program, x)

    def _measured(self, x: Array, program: Program) -> Array:
        return self.readout.measure(self._last_state(x, program))

    def _last_state(self, x: Array, program: Program) -> Array:
        atoms, state = x[: self.n_atoms], x[self.n_atoms :]
        if not len(state):
            state = engine.zero_state(program, x.shape[-1], x.dtype)
        state = engine.run(program, engine.numbers(program, atoms), engine.in_rows(program, state))
        return state.reshape(2, -1, x.shape[-1])


def _chunked(function: Callable[..., Any], program: Program, x: Array, *args: Any) -> Any:
    return in_chunks(function, lanes(program, x.dtype.itemsize), x, *args)
