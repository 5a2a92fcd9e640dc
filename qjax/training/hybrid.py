"""Rudolph's hybrid of CMA-ES and gradient descent (section 4.2 of his thesis)."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from qjax.numerics.batching import mapped_leaves
from qjax.training.cmaes import CMAES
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

        members, asked = self.cmaes.ask(evolved, carry.optimiser["cmaes"], search_key, step)

        def scored(member: Any) -> tuple[Any, Any]:
            def score(rest: Any) -> tuple[Array, Any]:
                value, *more = loss(eqx.combine(member, rest), carry.state, batch, loss_key, step)
                return value, more

            value, pull, more = jax.vjp(score, rest, has_aux=True)
            own, common = eqx.partition(pull, mapped_leaves(pull))
            return ((value, *more), own), common

        (results, own), common = jax.vmap(scored, out_axes=(0, None))(members)
        done = self.cmaes.tell(evolved, asked, search_key, results)
        parents = jax.tree.map(lambda a: a[done.parents], own)

        one = jnp.ones((), results[0].dtype)

        def slope(own: Any, change: Any) -> Array:
            return jax.linear_transpose(eqx.combine(own, common), one)((change,))[0]

        # Mapping the parents' backward passes would make a gradient for each. Turned forwards,
        # mapped and turned back, they add into one.
        (gradient,) = jax.linear_transpose(
            lambda change: jax.vmap(slope, (0, None))(parents, change).mean(), rest
        )(one)
        rest, descent = self.gradient.update(rest, carry.optimiser["gradient"], gradient)
        optimiser = {"cmaes": done.search, "gradient": descent}
        return Carry(eqx.combine(done.params, rest), done.state, optimiser), done.metrics
