"""tr f(A) for Hermitian A, with two derivatives that hold where eigenvalues coincide.

The gradient is the matrix f'(A). In A's eigenbasis, that changes by the divided differences of f'
times the change in A, element by element.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from qjax.numerics import linalg


class Function(NamedTuple):
    value: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    slope_between: Callable[[Array, Array], Array]
    """(f'(a) - f'(b)) / (a - b), and its limit."""


def _floored(x: Array) -> Array:
    return jnp.maximum(x, jnp.finfo(x.dtype).eps ** 2)


def _log_between(a: Array, b: Array) -> Array:
    low = _floored(jnp.minimum(a, b))
    excess = (_floored(jnp.maximum(a, b)) - low) / low
    return jnp.where(excess > 0, jnp.log1p(excess) / excess, 1) / low


def _negative(x: Array) -> Array:
    """Rounding must not decide the side of a zero eigenvalue."""
    return (x < -4 * jnp.finfo(x.dtype).eps).astype(x.dtype)


X_LOG_X = Function(
    lambda x: jax.scipy.special.xlogy(jnp.maximum(x, 0), jnp.maximum(x, 0)),
    lambda x: jnp.log(_floored(x)) + 1,
    _log_between,
)
NEGATIVE_PART = Function(
    lambda x: jnp.maximum(-x, 0),
    lambda x: -_negative(x),
    lambda a, b: jnp.where(_negative(a) != _negative(b), 1 / jnp.abs(a - b), 0),
)


def spectral_sum(f: Function, matrix: Array, eigenvalues: Array | None = None) -> Array:
    """Σ f(eigenvalue) for matrices (..., N, N). Pass the eigenvalues if they are at hand."""
    if eigenvalues is None:
        eigenvalues = jnp.linalg.eigvalsh(matrix)
    return _with_slope(f, f.value(eigenvalues).sum(-1), matrix)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _with_slope(f: Function, value: Array, matrix: Array) -> Array:
    return value


@_with_slope.defjvp
def _with_slope_jvp(f: Function, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    change = (_slope(f, primals[1]).conj() * tangents[1]).real.sum((-2, -1))
    return _with_slope(f, *primals), change


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _slope(f: Function, matrix: Array) -> Array:
    values, vectors = jnp.linalg.eigh(matrix)
    return linalg.matmul(vectors * f.slope(values)[..., None, :], vectors.mT.conj())


@_slope.defjvp
def _slope_jvp(f: Function, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    values, vectors = jnp.linalg.eigh(primals[0])
    moved = linalg.einsum("...ki,...kl,...lj->...ij", vectors.conj(), tangents[0], vectors)
    moved *= f.slope_between(values[..., None], values[..., None, :])
    change = linalg.einsum("...ik,...kl,...jl->...ij", vectors, moved, vectors.conj())
    return _slope(f, *primals), change


@jax.custom_jvp
def nuclear_norm(matrix: Array) -> Array:
    """The sum of the singular values of (..., M, N). Its gradient is the polar factor."""
    return jnp.linalg.svd(matrix, compute_uv=False).sum(-1)


@nuclear_norm.defjvp
def _nuclear_norm_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    return nuclear_norm(*primals), (_polar(*primals).conj() * tangents[0]).real.sum((-2, -1))


def _svd(matrix: Array) -> tuple[Array, Array, Array]:
    """With singular values at rounding's level, and their vectors, set to zero."""
    left, values, right = jnp.linalg.svd(matrix, full_matrices=False)
    kept = values > 8 * jnp.finfo(values.dtype).eps * values[..., :1]
    return left * kept[..., None, :], values * kept, right * kept[..., None]


@jax.custom_jvp
def _polar(matrix: Array) -> Array:
    left, _, right = _svd(matrix)
    return linalg.matmul(left, right)


@_polar.defjvp
def _polar_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """Within the singular vectors the factor turns; out of them it tilts by 1 / value."""
    (left, values, right), (change,) = _svd(*primals), tangents
    sums = values[..., None] + values[..., None, :]
    inverse = jnp.where(values > 0, 1 / values, 0)
    columns, rows = linalg.matmul(change, right.mT.conj()), linalg.matmul(left.mT.conj(), change)
    inner = linalg.matmul(left.mT.conj(), columns)
    turn = (inner - inner.mT.conj()) * jnp.where(sums > 0, 1 / sums, 0)
    columns = (columns - linalg.matmul(left, inner)) * inverse[..., None, :]
    rows = (rows - linalg.matmul(inner, right)) * inverse[..., None]
    moved = linalg.matmul(linalg.matmul(left, turn) + columns, right) + linalg.matmul(left, rows)
    return _polar(*primals), moved
