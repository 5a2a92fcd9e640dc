"""Drawing basis states from their probabilities."""

import jax
import jax.numpy as jnp
from jax import Array, lax


def bits_of(indices: Array, n_qubits: int) -> Array:
    """Basis indices (...) as bits (..., n). Column i is qubit i."""
    return ((indices[..., None] >> jnp.arange(n_qubits)) & 1).astype(jnp.int8)


def sample_indices(key: Array, probs: Array, shots: int) -> Array:
    """Draw (..., shots) indices from (..., outcomes), in memory for outcomes plus shots."""
    # The running maximum keeps rounding from giving an impossible outcome a sliver.
    totals = lax.cummax(jnp.where(probs > 0, jnp.cumsum(probs, -1), 0), probs.ndim - 1)
    draws = (1 - jax.random.uniform(key, (*probs.shape[:-1], shots), probs.dtype)) * totals[
        ..., -1:
    ]
    method = "compare_all" if probs.shape[-1] * shots <= 1024 else "scan"
    search = jnp.vectorize(
        lambda a, v: jnp.searchsorted(a, v, method=method), signature="(n),(s)->(s)"
    )
    return search(totals, draws)


def sample_bits(key: Array, probs: Array, shots: int) -> Array:
    """Draw (..., shots, n) bits. An entry with NaN probabilities gets -1 for every bit."""
    bits = bits_of(sample_indices(key, probs, shots), probs.shape[-1].bit_length() - 1)
    return jnp.where(jnp.isnan(probs).any(-1)[..., None, None], -1, bits)


def misread(bits: Array, draws: Array, error: tuple[float, float] | None) -> Array:
    """Flip Boolean bits by uniform draws. `error` has the chances for a 0 and for a 1."""
    return bits if error is None else bits ^ (draws < jnp.where(bits, error[1], error[0]))
