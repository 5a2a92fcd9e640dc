"""The lowest few eigenstates, without a matrix: Chebyshev-filtered subspace iteration.

A block of vectors, unlike Lanczos's single one, finds multiplicities and every symmetry sector.
The block is a few vectors wider than the states wanted, which speeds it up and shows where the
last wanted level ends. Arrays have the batch on their last axis.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from qjax.numerics import linalg
from qjax.numerics.batching import unfused
from qjax.operators import Action
from qjax.thermal.levels import LEVEL_WIDTH, Cut

_DEGREE = 16
_RESIDUAL = 2 / LEVEL_WIDTH
"""A state has converged when ‖Hv - Ev‖ is this fraction of a level's width. Rounding can leave a
residual just above that, so the bar eases fourfold as the rounds go by."""


def block_size(n_states: int) -> int:
    """How many vectors are iterated to find this many states."""
    return (n_states + max(4, n_states // 2 + 2)) // 2 * 2


def _norms(states: Array) -> Array:
    return jnp.sqrt(linalg.squared(states).sum(0))


def _filtered(h: Action, states: Array, ground: Array, edge: Array, top: Array) -> Array:
    """Damp the energies from `edge` to `top`, and raise those below."""
    edge = jnp.minimum(edge, top - (top - ground) / 8)
    centre, radius = (top + edge) / 2, jnp.maximum((top - edge) / 2, jnp.finfo(top.dtype).eps)
    # If the ground state outgrew the others by much more, they would drown in its rounding.
    growth = jnp.arccosh(jnp.maximum((centre - ground) / radius, 1 + 1e-4))
    pairs = jnp.clip(-0.35 * jnp.log(jnp.finfo(top.dtype).eps) // growth, 1, _DEGREE // 2)
    size, block, lanes = states.shape
    merged = 1 if linalg.across_lanes(1, lanes) else block  # Too few lanes to fill a vector.
    twice_x, pairs = h.affine(centre, 2 / radius).tiled(merged), jnp.tile(pairs, merged)
    rows = states.reshape(size, block // merged, -1)

    def two_steps(done: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        odd, even = carry
        odd = twice_x(even) - odd
        return odd, jnp.where(done < pairs, twice_x(odd) - even, even)

    start = (twice_x(rows) / 2, rows)  # T_-1 = T_1
    return lax.fori_loop(0, pairs.max().astype(int), two_steps, start)[1].reshape(states.shape)


def _orthonormal(states: Array) -> Array:
    """Modified Gram-Schmidt. One pass is enough once the columns are near eigenvectors."""
    order = jnp.arange(states.shape[1])[:, None]

    def deflate(column: Array, states: Array) -> Array:
        pivot = lax.dynamic_slice_in_dim(states, column, 1, 1)
        overlaps = (pivot.conj() * states).sum(0)
        ratios = jnp.where(order > column, overlaps / overlaps[column], 0)
        return states - pivot * ratios

    states = lax.fori_loop(0, len(order) - 1, deflate, states)
    return states / _norms(states)


class _Iteration(NamedTuple):
    rounds: Any
    energies: Array
    states: Array
    edge: Array
    stopped: Array
    found: Array


def lowest(h: Action, n_states: int, width: Array, rounds: int) -> tuple[Array, Array, Array]:
    """Energies (block, lanes), states (2**n, block, lanes), and which lanes can be trusted.

    In those lanes the first `n_states` states have converged, with all of the last one's level.
    H must be scaled to order one, and `width` is the width of a level.
    """
    size, lanes = h.diagonal.shape
    block = block_size(n_states)
    floor, top = h.bounds()

    def improve(old: _Iteration) -> _Iteration:
        states = _orthonormal(_filtered(h, old.states, old.energies[0], old.edge, top))
        # Measured from near the ground energy, long sums round away far less of a residual.
        origin = old.energies[0]
        images = unfused(h.affine(origin, 1), states)
        energies, rotation = linalg.eigh(linalg.overlaps(states, images))
        states, images = linalg.product(states, rotation), linalg.product(images, rotation)
        residuals = _norms(images - energies * states)
        energies += origin
        last = energies[n_states - 1]
        members = Cut.at(energies, last, n_states, width).members
        tolerance = _RESIDUAL * width * jnp.clip(old.rounds / 6, 1, 4).astype(width.dtype)
        converged = (~members | (residuals <= tolerance)).all(0)
        # The next state must be sharp enough to show that it is not of the last level too.
        following = members[:-1] & ~members[1:]
        distinct = (following & (2 * residuals <= energies - last)[1:]).any(0)
        # A second round of Gram-Schmidt is what makes a degenerate level orthonormal.
        found = converged & distinct & (old.rounds > 0)
        hopeless = (converged & members[-1]) | jnp.isnan(last)
        # Where the block ends inside a cluster, damping from its very end would hardly separate it.
        edge = jnp.maximum(energies[-1], last + (top - last) / _DEGREE**2)
        new = (energies, states, edge, found | hopeless, found)
        kept = (jnp.where(old.stopped, a, b) for a, b in zip(old[1:], new, strict=True))
        return _Iteration(old.rounds + 1, *kept)

    random = jax.random.normal(jax.random.key(0), (size, block, 1), floor.dtype)
    start = _Iteration(
        rounds=0,
        energies=jnp.broadcast_to(floor, (block, lanes)),
        states=jnp.broadcast_to(random, (size, block, lanes)).astype(h.dtype),
        edge=floor + (top - floor) / 3,
        stopped=jnp.zeros(lanes, bool),
        found=jnp.zeros(lanes, bool),
    )
    end = lax.while_loop(lambda it: (it.rounds < rounds) & ~it.stopped.all(), improve, start)
    return end.energies, end.states, end.found


def solve_above(
    h: Action, energies: Array, known: Array, rhs: Array, steps: int
) -> tuple[Array, Array]:
    """Solve (H - energies[j]) x_j = rhs_j outside the span of the `known` lowest states.

    There the operator is positive, so this is conjugate gradients, preconditioned by the diagonal.
    Also returns which lanes converged.
    """

    def outside(states: Array) -> Array:
        return states - linalg.product(known, linalg.overlaps(known, states))

    def inner(a: Array, b: Array) -> Array:
        return (a.conj() * b).real.sum(0)

    eps = jnp.finfo(energies.dtype).eps
    spread = jnp.sqrt(linalg.squared(h.weights).sum(0))[:, None] / 2 + 8 * eps
    damping = 1 / (jnp.abs(h.diagonal[:, None] - energies) + spread)
    scale = jnp.maximum(jnp.abs(rhs).max(0), jnp.finfo(energies.dtype).tiny)
    rhs = rhs / scale
    residual = outside(outside(rhs))
    target = (8 * eps) ** 2 * inner(residual, residual) + eps**2 * inner(rhs, rhs) / 64

    def unconverged(residual: Array) -> Array:
        return inner(residual, residual) > target

    def improve(carry: tuple) -> tuple:
        done, x, residual, direction, previous, active = carry
        guess = outside(damping * residual)
        current = inner(residual, guess)
        direction = guess + jnp.where(active, current / previous, 0) * direction
        image = unfused(h, direction) - energies * direction
        length = jnp.where(active, current / inner(direction, image), 0)
        residual = outside(residual - length * image)
        active &= unconverged(residual)
        return done + 1, x + length * direction, residual, direction, current, active

    zeros = jnp.zeros_like(residual)
    start = (0, zeros, residual, zeros, jnp.ones_like(target), unconverged(residual))
    _, x, *_, active = lax.while_loop(lambda c: (c[0] < steps) & c[-1].any(), improve, start)
    return x * scale, ~active.any(0)
