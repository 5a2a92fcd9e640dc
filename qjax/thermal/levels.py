"""Which eigenstates a truncated state holds, and with what weights.

Energies are (states, lanes).
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

LEVEL_WIDTH = 16
"""Energies within this many eps·‖H‖ are one level. ‖H‖ is the sum of the |coefficients|."""


def resolution(coefficients: Array) -> Array:
    """The width of a level, for coefficients of shape (terms, lanes)."""
    eps = jnp.finfo(coefficients.dtype).eps
    return LEVEL_WIDTH * eps * jnp.abs(lax.stop_gradient(coefficients)).sum(0)


class Cut(NamedTuple):
    """Where the lowest `n_states` end."""

    members: Array
    """States that have weight: those kept, and the rest of the last one's level."""
    shared: Array
    """The states of the last level, if the cut runs through it."""
    share: Array
    """The fraction of that level that is kept."""

    @staticmethod
    def at(energies: Array, last: Array, n_states: int, width: Array) -> "Cut":
        """The cut after `n_states` states, the last of which has energy `last`."""
        members = energies <= last + width
        level = members & (energies >= last - width)
        surplus = members.sum(0) - n_states
        share = 1 - surplus.astype(energies.dtype) / jnp.maximum(level.sum(0), 1)
        return Cut(members, level & (surplus > 0), share)

    def pooled(self, values: Array) -> Array:
        """Give each state of the shared level the level's mean value."""
        mean = jnp.where(self.shared, values, 0).sum(0) / jnp.maximum(self.shared.sum(0), 1)
        return jnp.where(self.shared, mean, values)

    def log_weights(self, energies: Array, beta: Array) -> tuple[Array, Array]:
        """Each state's log-probability, and log Z."""
        energies = self.pooled(energies)
        ground = lax.stop_gradient(energies.min(0))
        logits = jnp.where(self.shared, jnp.log(self.share), 0) - beta * (energies - ground)
        logits = jnp.where(self.members, logits, -jnp.inf)
        log_sum = jnp.log(jnp.exp(logits).sum(0))
        return logits - log_sum, log_sum - beta * ground


def shannon(log_weights: Array) -> Array:
    """-Σ p log p over the first axis, with a finite derivative where p = 0."""
    finite = jnp.where(jnp.isneginf(log_weights), 0, log_weights)
    return -(jnp.exp(log_weights) * finite).sum(0)
