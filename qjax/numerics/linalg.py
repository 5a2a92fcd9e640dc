"""Linear algebra on small matrices with the batch on the last axis, at full precision."""

import functools
import operator

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qjax.numerics.batching import batch_first, batch_last, unfused
from qjax.numerics.plan import plan

# A GPU's default product keeps about three digits, so every simulator product names its own.
einsum = functools.partial(jnp.einsum, precision=lax.Precision.HIGHEST)
matmul = functools.partial(jnp.matmul, precision=lax.Precision.HIGHEST)

_FEWEST_LANES = 16


def squared(a: Array) -> Array:
    """|a|², with no square root on the way."""
    return (a * a.conj()).real


def dagger(a: Array) -> Array:
    """The conjugate transpose of (i, j, lanes)."""
    return a.swapaxes(0, 1).conj()


def across_lanes(size: int, lanes: int) -> bool:
    """Whether products of this inner size are quicker element by element than by BLAS."""
    return size <= plan().unrolled_size and lanes >= _FEWEST_LANES


def product(a: Array, b: Array) -> Array:
    """a @ b for (i, k, lanes) and (k, j, lanes)."""
    if across_lanes(len(b), b.shape[-1]):
        return unfused(_unrolled_product, a, b)
    return einsum("ikb,kjb->ijb", a, b)


def _unrolled_product(a: Array, b: Array) -> Array:
    return functools.reduce(operator.add, (a[:, k, None] * b[None, k] for k in range(len(b))))


def overlaps(a: Array, b: Array) -> Array:
    """a† @ b for (k, i, lanes) and (k, j, lanes)."""
    if across_lanes(len(b), b.shape[-1]):
        return product(dagger(a), b)
    return einsum("kib,kjb->ijb", a.conj(), b)


def diagonal(a: Array) -> Array:
    """The diagonal of (i, i, lanes), as (i, lanes)."""
    return a.reshape(-1, a.shape[-1])[:: len(a) + 1]


def diagonal_matrix(values: Array) -> Array:
    """(i, lanes) on the diagonal of (i, i, lanes)."""
    return jnp.where(jnp.eye(len(values), dtype=bool)[..., None], values[:, None], 0)


def eigh(a: Array) -> tuple[Array, Array]:
    """Ascending eigenvalues (i, lanes) and eigenvectors (i, i, lanes). Not differentiable."""
    size, _, lanes = a.shape
    small = size <= plan().jacobi_size and size % 2 == 0
    if small and lanes >= 2 * _FEWEST_LANES and not jnp.iscomplexobj(a):
        return _jacobi((a + dagger(a)) / 2)
    return batch_last(tuple(jnp.linalg.eigh(batch_first(a))))  # type: ignore[return-value]


def _pairings(size: int) -> np.ndarray:
    """A round-robin: row r gives each index its partner in round r."""
    last = size - 1
    partners = (2 * np.arange(last)[:, None] - np.arange(size)) % last
    partners[np.arange(last), np.arange(last)] = last
    partners[:, last] = np.arange(last)
    return partners


def _jacobi(a: Array) -> tuple[Array, Array]:
    """Cyclic Jacobi rotations, on disjoint pairs of rows at once."""
    size, _, lanes = a.shape
    index = jnp.arange(size)
    eye = jnp.eye(size, dtype=bool)[..., None]
    negligible = jnp.finfo(a.dtype).eps / 4 * jnp.abs(a).max((0, 1))

    def rotate(carry: tuple[Array, Array], partner: Array) -> tuple[tuple[Array, Array], None]:
        a, vectors = carry
        flat = a.reshape(-1, lanes)
        low, high = jnp.minimum(index, partner), jnp.maximum(index, partner)
        coupling = flat[low * size + high]
        half_gap = (flat[high * (size + 1)] - flat[low * (size + 1)]) / 2
        active = jnp.abs(coupling) > negligible
        ratio = half_gap / jnp.where(active, coupling, 1)
        tangent = active / (ratio + jnp.copysign(jnp.sqrt(1 + ratio**2), ratio))
        cos = 1 / jnp.sqrt(1 + tangent**2)
        sin = jnp.where((index == low)[:, None], -tangent, tangent) * cos

        def turn(rows: Array) -> Array:
            return cos[:, None] * rows + sin[:, None] * rows[partner]

        a, vectors = unfused(lambda a, vectors: (dagger(turn(a)), turn(vectors)), a, vectors)
        return (turn(a) * (index != partner[:, None])[..., None], vectors), None

    def unfinished(carry: tuple[int, tuple[Array, Array]]) -> Array:
        sweeps, (a, _) = carry
        return (sweeps < 30) & (~eye & (jnp.abs(a) > negligible)).any()

    def sweep(carry: tuple[int, tuple[Array, Array]]) -> tuple[int, tuple[Array, Array]]:
        return carry[0] + 1, lax.scan(rotate, carry[1], jnp.asarray(_pairings(size)))[0]

    start = (a, jnp.broadcast_to(eye, a.shape).astype(a.dtype))
    _, (a, vectors) = lax.while_loop(unfinished, sweep, (0, start))
    values = diagonal(a)
    earlier = (index < index[:, None])[..., None]
    rank = jnp.where(earlier, values <= values[:, None], values < values[:, None]).sum(1)
    order = (rank[:, None] == index[:, None]).astype(a.dtype)
    return product(values[None], order)[0], product(dagger(vectors), order)
