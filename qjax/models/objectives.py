"""The autoencoder's two losses. Errors are in units of the data's variance.

A batch is (images, pixels), as floats in [0, 1] or as bytes.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from qjax.models.autoencoder import Autoencoder
from qjax.training import mse
from qjax.training.trainer import Metrics


def _floats(batch: Array) -> Array:
    return batch / 255 if batch.dtype == jnp.uint8 else batch


class ExpectedError(eqx.Module):
    """The exact expected error Σ_s P(s|x) · error(decode(s), x), reached by way of clustering.

    Followed from the start, that loss leaves codes unused: an unlikely code gets no gradient. So at
    first each image is softly assigned to the codes that decode nearest to it. The decoder learns
    from those assignments, and the encoder learns to predict them. Over `steps`, the assignments
    harden and the loss turns into the expected error.
    """

    steps: int

    def __call__(
        self, params: Autoencoder, state: Any, batch: Array, key: Array, step: Array
    ) -> tuple[Array, Any, Metrics]:
        model, images = Autoencoder.combine(params, state), _floats(batch)
        if not model.layer.differentiable:
            raise ValueError("no gradient passes through this qubit layer; use hybrid training")
        log_probs, layer_state = model.layer(model.layer_inputs(images), state[1], key)
        # Centred, the expanded square doesn't cancel on bright images.
        x, decoded = images - model.mean_image, model.codebook() - model.mean_image
        squares = (x**2).sum(1, keepdims=True) - 2 * x @ decoded.T + (decoded**2).sum(1)
        errors = squares / (x.shape[1] * model.variance)

        done = step / self.steps
        temperature = 0.02 * (1 - done) ** 2 + 0.003
        assigned = lax.stop_gradient(jax.nn.softmax(-errors / temperature))
        clustering = (assigned * (errors - 0.045 * log_probs)).sum(1).mean()
        expected = (jnp.exp(log_probs) * errors).sum(1).mean()
        value = (1 - done) * clustering + done * expected
        return value, (state[0], layer_state), {"mse": expected * model.variance}


class SampledError(eqx.Module):
    """The error of one sampled code for each image. No gradient passes through the qubit layer."""

    def __call__(
        self, params: Autoencoder, state: Any, batch: Array, key: Array, step: Array
    ) -> tuple[Array, Any, Metrics]:
        model, images = Autoencoder.combine(params, state), _floats(batch)
        layer_key, sample_key = jax.random.split(key)
        frozen = lax.stop_gradient(model)
        log_probs, layer_state = frozen.layer(frozen.layer_inputs(images), state[1], layer_key)
        # With one key, Gumbel sampling gives members of a population the same code where it can.
        codes = jax.random.categorical(sample_key, log_probs)
        error = mse(model.decode(codes), images).mean()
        error = jnp.where(jnp.isnan(log_probs).any(), jnp.nan, error)
        return error / model.variance, (state[0], layer_state), {"mse": error}
