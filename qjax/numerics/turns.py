"""A sine that vectorises. XLA's own is several times slower on a CPU."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_SQUARES = (0.25 * np.cos(np.pi * (np.arange(32) + 0.5) / 64)) ** 2
_SERIES = np.polyfit(_SQUARES, np.sin(2 * np.pi * _SQUARES**0.5) / _SQUARES**0.5, 4).tolist()
"""sin(2πt) / t as a polynomial in t², within 1e-8 up to a quarter turn."""


@jax.custom_jvp
def sine(turns: Array) -> Array:
    """sin(2π · turns)."""
    turns -= jnp.round(turns)
    if turns.dtype != jnp.float32:
        return jnp.sin(2 * np.pi * turns)
    turns = jnp.maximum(jnp.minimum(turns, 0.5 - turns), -0.5 - turns)
    total = jnp.full_like(turns, _SERIES[0])
    for coefficient in _SERIES[1:]:
        total = total * (turns * turns) + coefficient
    return total * turns


sine.defjvps(lambda tangent, _, turns: 2 * np.pi * sine(turns + 0.25) * tangent)
