"""What the JAX peers share: the angles, the scan over layers, and the observable."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.circuits.cases import Gate, Workload
from benchmarks.circuits.clock import Trial
from benchmarks.circuits.jitted import expectation

Bound = list[tuple[Gate, list[Any]]]
Evolve = Callable[[jax.Array | None, Bound], jax.Array]
"""Runs gates on a state, or on |0> for None. Qubit 0 is the highest bit."""


def trial(work: Workload, task: str, evolve: Evolve, *, scan: bool) -> Trial:
    return expectation(expectation_of(work, evolve, scan=scan), task, work.params, work.diagonal())


def expectation_of(
    work: Workload, evolve: Evolve, *, scan: bool, recompute: bool = False
) -> Callable[[jax.Array, jax.Array], jax.Array]:
    """Of a batch of parameters and the observable's diagonal, which beats a sum over its terms."""

    def step(layer: list[Gate], state: jax.Array | None, angles: jax.Array) -> tuple[Any, None]:
        return evolve(state, list(_bound(layer, angles))), None

    def expval(params: jax.Array, diagonal: jax.Array) -> jax.Array:
        state, layers = None, work.layers if scan else [work.gates]
        for _, group in itertools.groupby(layers, lambda layer: [gate[:2] for gate in layer]):
            alike = list(group)
            angles = _angles(alike, params)
            if len(alike) == 1:
                state, _ = step(alike[0], state, angles[0])
                continue
            if state is None:
                state = jnp.zeros(2**work.n, jnp.complex64).at[0].set(1)
            body = functools.partial(step, alike[0])
            state, _ = jax.lax.scan(jax.checkpoint(body) if recompute else body, state, angles)
        return ((state.real**2 + state.imag**2) * diagonal).sum()

    def batched(params: jax.Array, diagonal: jax.Array) -> jax.Array:
        if len(params) == 1:
            return expval(params[0], diagonal)[None]
        return jax.vmap(expval, (0, None))(params, diagonal)

    return batched


def _angles(layers: list[list[Gate]], params: jax.Array) -> jax.Array:
    """A row for each layer, of the angles that have parameters."""
    angles = [a for layer in layers for gate in layer for a in gate.angles if a.factors]
    first, last = (np.array([a.factors[end] for a in angles], int) for end in (0, -1))
    scale, shift = np.float32([[a.scale for a in angles], [a.shift for a in angles]])
    values = scale * (params[first] - shift)
    if (first != last).any():
        values *= jnp.where(first != last, params[last] - shift, 1)
    return values.reshape(len(layers), -1)


def _bound(layer: list[Gate], angles: jax.Array) -> Iterator[tuple[Gate, list[Any]]]:
    fresh = iter(jnp.unstack(angles) if angles.size else ())
    for gate in layer:
        yield gate, [next(fresh) if angle.factors else angle.scale for angle in gate.angles]
