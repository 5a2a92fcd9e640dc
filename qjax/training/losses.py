"""Measures of fit. Each reduces the last axis, and broadcasts the rest."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def _pair(**arrays: ArrayLike) -> tuple[Array, Array]:
    (first, a), (second, b) = ((name, jnp.asarray(array)) for name, array in arrays.items())
    if a.shape[-1:] != b.shape[-1:] or not a.ndim:
        raise ValueError(
            f"{first} and {second} must have the same last axis, got {a.shape} and {b.shape}"
        )
    dtype = jnp.result_type(a, b, float)
    return a.astype(dtype), b.astype(dtype)


def mse(outputs: ArrayLike, targets: ArrayLike) -> Array:
    """The plain mean squared error, with no factor of one half."""
    outputs, targets = _pair(outputs=outputs, targets=targets)
    return jnp.square(outputs - targets).mean(-1)


def nll(log_probs: ArrayLike, target: ArrayLike, floor: float = 0.0) -> Array:
    """The negative log-likelihood -Σ target · log max(p, floor). Rudolph's floor is 1e-8."""
    log_probs, target = _pair(log_probs=log_probs, target=target)
    floored = jnp.maximum(log_probs, jnp.log(floor))
    return -(target * jnp.where((target == 0) & jnp.isneginf(floored), 0, floored)).sum(-1)


def overlap(p: ArrayLike, q: ArrayLike) -> Array:
    """Σ √(p·q): 1 for equal distributions, 0 for disjoint ones. Its gradient is finite at 0."""
    p, q = _pair(p=p, q=q)
    empty = p * q == 0
    return jnp.where(empty, 0, jnp.sqrt(jnp.where(empty, 1, p * q))).sum(-1)
