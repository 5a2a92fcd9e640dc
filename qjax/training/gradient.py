"""Gradient descent, by any optax optimiser."""

from typing import Any

import equinox as eqx
import jax
import optax
from jax import Array

from qjax.training.trainer import Carry, Loss, Metrics


class Gradient(eqx.Module):
    """Follows the gradient of the loss: `Gradient(optax.adam(1e-3))`."""

    optimiser: optax.GradientTransformation

    def init(self, params: Any) -> Any:
        return self.optimiser.init(params)

    def update(self, params: Any, optimiser: Any, gradient: Any) -> tuple[Any, Any]:
        """The parameters and the optimiser's state after one step along this gradient."""
        updates, optimiser = self.optimiser.update(gradient, optimiser, params)
        return optax.apply_updates(params, updates), optimiser

    def step(
        self, loss: Loss, carry: Carry, batch: Any, key: Array, step: Array
    ) -> tuple[Carry, Metrics]:
        def objective(params: Any) -> tuple[Array, tuple[Any, Metrics]]:
            value, state, metrics = loss(params, carry.state, batch, key, step)
            return value, (state, {"loss": value, **metrics})

        gradient, (state, metrics) = jax.grad(objective, has_aux=True)(carry.params)
        params, optimiser = self.update(carry.params, carry.optimiser, gradient)
        return Carry(params, state, optimiser), metrics
