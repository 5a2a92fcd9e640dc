"""Batches of random problems in float32, each with a float64 reference in NumPy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

import qjax
from tests import circuit_reference, reference

VALUE_BOUND, GRADIENT_BOUND = 1e-5, 1e-3


class Problem(NamedTuple):
    name: str
    probs: Callable[[jax.Array], jax.Array]
    exact: Callable[[np.ndarray], np.ndarray]
    """The probabilities of one row of x."""
    x: np.ndarray

    def run(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The probabilities, and the gradient of a weighted sum of them."""
        probs, pull = jax.vjp(self.probs, x)
        return probs, pull(jax.numpy.broadcast_to(_weights(probs), probs.shape))[0]

    def errors(self, results: Any) -> tuple[float, float]:
        """In the last entry. The gradient's is along one direction, relative to its norm."""
        x, (probs, gradient) = self.x[-1].astype(float), (np.asarray(a[-1]) for a in results)
        direction = np.random.default_rng(0).normal(size=x.shape)
        slope = (self.exact(x + 1e-5 * direction) - self.exact(x - 1e-5 * direction)) / 2e-5
        miss = gradient @ direction - slope @ _weights(probs)
        return np.abs(probs - self.exact(x)).max(), abs(miss) / np.linalg.norm(gradient)


def _weights(probs: Any) -> np.ndarray:
    return np.random.default_rng(1).normal(size=probs.shape[-1]).astype(np.float32)


def _draw(batch: int, width: int) -> np.ndarray:
    return np.random.default_rng(width).normal(size=(batch, width)).astype(np.float32)


def thermal(n: int, batch: int, kind: str = "x", n_states: int | None = None) -> Problem:
    labels = reference.model(kind, n)
    return Problem(
        f"{f'{n_states} states' if n_states else 'Gibbs'}, {kind}, {n} qubits, batch {batch}",
        lambda x: qjax.thermal_probs(qjax.pauli_sum(labels, x), n_states=n_states),
        lambda x: reference.probs(reference.dense(labels, x), n_states=n_states),
        _draw(batch, len(labels)),
    )


def circuit(n: int, batch: int, gates: int = 80) -> Problem:
    built, state = circuit_reference.random_circuit(n, n, gates)
    return Problem(
        f"{gates} random gates, {n} qubits, batch {batch}",
        lambda x: qjax.probs(built, x),
        lambda x: np.abs(state(x)) ** 2,
        _draw(batch, built.n_params),
    )
