"""Spall's simultaneous perturbation stochastic approximation."""

import math
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from qjax.numerics.checks import require, whole_number
from qjax.training.trainer import Carry, Loss, Metrics


class SPSA(eqx.Module):
    """Estimates the gradient from two values of the loss, and hands it to any optax optimiser.

    The two lie on either side of the parameters, each of which moves up or down at random. The
    metrics are their mean, and the state is the better one's.
    """

    optimiser: optax.GradientTransformation
    perturbation: float | Array | Callable[[Array], Any] = 0.1
    """How far each parameter moves: a number, or a schedule of the step."""
    directions: int = 1
    """How many such pairs a step averages over."""
    same_noise: bool = True
    """Whether a pair shares its key, so that noise mostly cancels. A real device can't do that."""

    def __check_init__(self) -> None:
        whole_number("directions", self.directions, 1)
        if not callable(size := self.perturbation):
            require("perturbation", size, lambda c: (c > 0) & (c < math.inf), "positive")

    def init(self, params: Any) -> Any:
        return self.optimiser.init(params)

    def step(
        self, loss: Loss, carry: Carry, batch: Any, key: Array, step: Array
    ) -> tuple[Carry, Metrics]:
        centre, unravel = ravel_pytree(carry.params)
        size = self.perturbation(step) if callable(self.perturbation) else self.perturbation
        size = jnp.asarray(size, centre.dtype)
        keys = jax.random.split(key, 1 + 2 * self.directions)
        signs = jax.random.rademacher(keys[0], (self.directions, centre.size), centre.dtype)
        signs = jnp.concatenate([signs, -signs])
        own = 1 + jnp.arange(len(signs)) % (self.directions if self.same_noise else len(signs))
        values, states, metrics = jax.vmap(
            lambda point, key: loss(unravel(point), carry.state, batch, key, step)
        )(centre + size * signs, keys[own])

        rises = jnp.subtract(*jnp.split(values, 2)).astype(centre.dtype)
        gradient = (rises[:, None] * signs[: self.directions]).mean(0) / (2 * size)
        updates, optimiser = self.optimiser.update(unravel(gradient), carry.optimiser, carry.params)
        state = jax.tree.map(lambda a: a[values.argmin()], states)
        metrics = jax.tree.map(jnp.mean, {"loss": values, **metrics})
        return Carry(optax.apply_updates(carry.params, updates), state, optimiser), metrics
