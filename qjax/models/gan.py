"""The quantum-assisted GAN of Rudolph's Appendix B: a qubit layer supplies the noise."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qjax.layers import QubitLayer, code_spins
from qjax.models.bare import BornMachine
from qjax.models.base import History, Method
from qjax.models.batches import Batch, checked_probabilities, checked_rows, weighted
from qjax.models.layered import LayeredModel, checked_layer, decode_all
from qjax.models.networks import Dense
from qjax.numerics.checks import require, whole_number
from qjax.numerics.plan import require_memory
from qjax.numerics.sampling import sample_indices
from qjax.training import Loss, Trainer, nll, overlap
from qjax.training.trainer import Metrics


class GAN(LayeredModel):
    """A decoder turns each code into an image, and learns by deceiving a discriminator."""

    layer: QubitLayer
    layer_state: Any
    decoder: Dense
    discriminator: Dense

    learning_rate: ClassVar[float] = 3e-3
    momentum: ClassVar[float] = 0.5

    def __init__(
        self, layer: QubitLayer, width: int, hidden: Sequence[int] = (64,), *, key: Array
    ) -> None:
        """Start from random weights. `hidden` is the decoder's; the discriminator mirrors it."""
        self.layer, self.layer_state = checked_layer(layer), layer.initial_state()
        decoder_key, discriminator_key = jax.random.split(key)
        self.decoder = Dense([layer.n_qubits, *hidden, width], decoder_key)
        self.discriminator = Dense([width, *hidden[::-1], 1], discriminator_key)

    @property
    def width(self) -> int:
        return len(self.decoder.biases[-1])

    def batch(self, data: Any, weights: Any = None) -> Batch:
        return weighted(data, weights, self.width, binary=False)

    def loss(self, trainer: Trainer, steps: int) -> Loss:
        return Adversarial()

    def codebook(self) -> Array:
        """The images of all the codes, (2**n, width)."""
        return jax.nn.sigmoid(decode_all(self.decoder, self.layer.n_qubits))

    def frequencies(self, images: Any, *, key: Array | None = None) -> Array:
        """For each of some images (count, width), the share of samples that lie nearest to it."""
        images = checked_rows(images, self.width, binary=False)
        return jnp.bincount(self._nearest(images), self.code_probs(key=key), length=len(images))

    def fit_layer(
        self,
        images: Any,
        frequencies: Any,
        trainer: Trainer | Method | None = None,
        *,
        key: Array,
        steps: int = 1000,
    ) -> tuple[Self, History]:
        """Train the layer alone, so that `frequencies(images)` comes out as asked."""
        images = checked_rows(images, self.width, binary=False)
        wanted = checked_probabilities("frequencies", frequencies, len(images))
        members = self._nearest(images) == np.arange(len(images))[:, None]
        if (missing := np.flatnonzero((wanted > 0) & ~members.any(1))).size:
            raise ValueError(
                f"no code decodes nearest to images {missing.tolist()}, so no layer can make them; "
                "train the GAN further, or give it more qubits"
            )
        bare = BornMachine(self.layer, layer_state=self.layer_state)
        groups = members[wanted > 0], wanted[wanted > 0]
        bare, history = bare._train(groups, trainer, _group_likelihood, key, steps)
        model = eqx.tree_at(lambda m: m.layer, self, bare.layer)
        return self.combine(model, bare.layer_state), history

    def _nearest(self, images: np.ndarray) -> np.ndarray:
        """For each code, the number of the image that is nearest to its own."""
        needed = 24 * len(images) << self.layer.n_qubits
        require_memory(needed, "comparing every code with every image", "pass fewer images")
        images = images.astype(float)
        return ((images**2).sum(1) - 2 * np.asarray(self.codebook()) @ images.T).argmin(1)

    def _default_method(self) -> Method:
        return "gradient" if self.differentiable else "hybrid"

    def _decode(self, codes: Array) -> Array:
        return jax.nn.sigmoid(self.decoder(code_spins(codes, self.layer.n_qubits)))

    def _draw(self, shots: int, key: Array) -> Array:
        return self._decode(self._draw_codes(shots, key))


def _group_likelihood(
    params: BornMachine, state: Any, groups: tuple[Array, Array], key: Array, step: Array
) -> tuple[Array, Any, Metrics]:
    (members, wanted), (codes, state) = groups, params._run_layer(state, key)
    shares = jax.nn.logsumexp(codes[None], 1, where=members)
    return nll(shares, wanted), state, {"overlap": overlap(jnp.exp(shares), wanted)}


class Adversarial(eqx.Module):
    """The two players' losses in one. Its value is the decoder's, which the layer shares."""

    flat: bool = False
    """Feed the decoder fair random bits, and leave the layer to `fit_layer`."""
    draws: int = 64
    """How many codes a step decodes. If the layer has no more than this, it takes every one."""
    penalty: float = 0.02
    """For each pixel, the weight of the discriminator's squared slope at the data. Without it the
    decoder collapses onto a few images."""

    needs_gradients: ClassVar[bool] = True

    def __check_init__(self) -> None:
        whole_number("draws", self.draws, 2)
        require("penalty", self.penalty, lambda p: (p >= 0) & (p < np.inf), "at least 0")

    def __call__(
        self, params: GAN, state: Any, batch: Batch, key: Array, step: Array
    ) -> tuple[Array, Any, Metrics]:
        layer_key, code_key = jax.random.split(key)
        count = 2**params.layer.n_qubits
        if self.flat:
            log_probs = jnp.zeros(count, batch.rows.dtype)
        else:
            log_probs, state = params._run_layer(state, layer_key)
        codes = jnp.arange(count)
        if count > self.draws:
            codes = sample_indices(code_key, jnp.exp(lax.stop_gradient(log_probs)), self.draws)
            # Equal weights, whose gradient is the score function's less its mean.
            log_probs = log_probs[codes] - lax.stop_gradient(log_probs[codes])
        shares, fakes = jax.nn.softmax(log_probs), params._decode(codes)

        judge, fixed = params.discriminator, lax.stop_gradient(params.discriminator)
        deceiving = (shares * jax.nn.softplus(-fixed(fakes)[:, 0])).sum()
        shares, fakes = lax.stop_gradient((shares, fakes))
        verdicts, slopes = jax.vmap(jax.value_and_grad(lambda row: judge(row)[0]))(batch.rows)
        judging = batch.mean(jax.nn.softplus(-verdicts))
        judging += (shares * jax.nn.softplus(judge(fakes)[:, 0])).sum()
        total = judging + self.penalty * params.width * batch.mean(jnp.square(slopes).sum(1))
        return deceiving + (total - lax.stop_gradient(total)), state, {"discriminator": judging}
