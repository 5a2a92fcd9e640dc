"""Rudolph's hybrid of CMA-ES and gradient descent (section 4.2 of his thesis)."""

from typing import Any

import equinox as eqx
import jax
from jax import Array

from qjax.training.cmaes import CMAES, Generation
from qjax.training.gradient import Gradient
from qjax.training.trainer import Carry, Loss, Metrics


class Hybrid(eqx.Module):
    """CMA-ES on some parameters. The rest follow the mean gradient of the best μ members."""

    evolves: Any
    """A pytree of booleans shaped like the parameters, or like a prefix of them."""
    cmaes: CMAES
    gradient: Gradient

    def init(self, params: Any) -> Any:
        evolved, rest = eqx.partition(params, self.evolves)
        return {"cmaes": self.cmaes.init(evolved), "gradient": self.gradient.init(rest)}

    def step(
        self, loss: Loss, carry: Carry, batch: Any, key: Array, step: Array
    ) -> tuple[Carry, Metrics]:
        evolved, rest = eqx.partition(carry.params, self.evolves)
        search_key, loss_key = jax.random.split(key)

        def parents_loss(rest: Any) -> tuple[Array, Generation]:
            def score(member: Any) -> tuple:
                return loss(eqx.combine(member, rest), carry.state, batch, loss_key, step)

            return self.cmaes.generation(score, evolved, carry.optimiser["cmaes"], search_key, step)

        # The gradient of the parents' mean is their mean gradient, with no copy for each member.
        gradient, done = jax.grad(parents_loss, has_aux=True)(rest)
        rest, descent = self.gradient.update(rest, carry.optimiser["gradient"], gradient)
        optimiser = {"cmaes": done.search, "gradient": descent}
        return Carry(eqx.combine(done.params, rest), done.state, optimiser), done.metrics
