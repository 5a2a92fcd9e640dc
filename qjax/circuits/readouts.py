"""What a kernel returns of a state (2, 2**n, lanes), and the state's cotangent for that."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qjax.circuits.engine import read
from qjax.operators import Action, Terms
from qjax.operators.action import traces_with_diagonal


@dataclass(frozen=True)
class Amplitudes:
    def measure(self, state: Array) -> Array:
        return state

    def cotangent(self, state: Array, values: Array) -> Array:
        return values


@dataclass(frozen=True)
class Probabilities:
    def measure(self, state: Array) -> Array:
        return state[0] ** 2 + state[1] ** 2

    def cotangent(self, state: Array, values: Array) -> Array:
        return 2 * values * state


@dataclass(frozen=True)
class Expectations:
    """<ψ|P|ψ> for each string: diagonal ones together, and the others one by one."""

    terms: Terms
    """Diagonal strings come first."""

    def measure(self, state: Array) -> Array:
        flat, values = state.reshape(-1, state.shape[-1]), []
        if diagonal := self._diagonal:
            values.append(traces_with_diagonal(diagonal, Probabilities().measure(state)))
        if len(rows := self._others):
            values.append(lax.map(lambda row: (flat * _applied(flat, row)).sum(0), rows))
        return jnp.concatenate(values)

    def cotangent(self, state: Array, values: Array) -> Array:
        total, count = jnp.zeros_like(state), len(self._diagonal)
        if count:
            total = state * Action.of(self._diagonal, 2 * values[:count]).diagonal
        flat = state.reshape(-1, state.shape[-1])

        def add(total: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
            return total + row[1] * _applied(flat, row[0]), None

        if len(rows := self._others):
            total, _ = lax.scan(add, total.reshape(flat.shape), (rows, 2 * values[count:]))
        return total.reshape(state.shape)

    @property
    def _diagonal(self) -> Terms:
        count = self.terms.flips.count(0)
        return Terms(self.terms.n_qubits, self.terms.flips[:count], self.terms.signs[:count])

    @property
    def _others(self) -> np.ndarray:
        """Flips, signs and a sign. A factor -i for each Y acts on the part, as one more bit."""
        terms = self.terms
        ys = np.array(terms.y_counts)
        part = (ys & 1) << terms.n_qubits
        rows = np.stack([terms.flips | part, terms.signs | part, ys >> 1], 1)
        return rows[len(self._diagonal) :].astype(np.int32)


def _applied(flat: Array, row: Array) -> Array:
    index = jnp.arange(len(flat), dtype=jnp.int32)
    odd = (lax.population_count(index & row[1]) + row[2]) & 1
    return (1 - 2 * odd).astype(flat.dtype)[:, None] * read(flat, index ^ row[0])


Readout = Amplitudes | Probabilities | Expectations
