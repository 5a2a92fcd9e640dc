"""The images, models, loss and scores that the autoencoders' experiments share."""

from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qjax.data import Images, Split, packed_mnist
from qjax.experiments.figures.experiment import Study
from qjax.layers import HamiltonianLayer, IsingModel, QubitLayer
from qjax.layers.hamiltonian import Kind
from qjax.models import Autoencoder, Config
from qjax.sweeps import Run
from qjax.training import CMAES, Trainer, mse
from qjax.training.trainer import Metrics

FEW = 200
"""The rows of a data set in a small study."""
_ROWS_AT_ONCE = 500


def mnist(study: Study, size: int, *, grey: bool, count: int | None = None) -> Images:
    """The first `count` packed digits of each split.

    They are binary, so grey levels come from shrinking them. At full size they are shrunk to
    20 x 20 and enlarged again.
    """
    images, count = packed_mnist(), FEW if study.small else count
    train, test = (Split(s.pixels[:count], np.asarray(s.labels)[:count]) for s in images[:2])
    images = Images(train, test, images.shape)
    return images.resized(min(size, 20)).resized(size) if grey else images.resized(size).binarised()


def thermal_layer(qubits: int, kind: Kind, key: Array) -> HamiltonianLayer:
    """Every term starts within 0.1 of zero, as in the thesis's section 5.2.2."""
    key, field_key = jax.random.split(key)
    model = IsingModel(qubits, kind, key=key)
    if model.learned is not None:
        small = jax.random.uniform(field_key, model.learned.shape, minval=-0.1, maxval=0.1)
        model = eqx.tree_at(lambda m: m.learned, model, small)
    return HamiltonianLayer(model)


class RowsError(eqx.Module):
    """Eq. 5.9 on a few rows, exact over the codes. No gradient passes through the qubit layer.

    Rows of weight zero are padding, so that sets of different sizes share one program.
    """

    weights: Array

    def model(self, layer: QubitLayer, hidden: Sequence[int], rows: Any, key: Array) -> Autoencoder:
        """A new model for these rows, with shared weights."""
        mean = self.weights @ rows
        # Two random rows of six bits are sometimes equal.
        variance = jnp.maximum(self.weights @ mse(rows, mean), 1e-6)
        return Autoencoder(layer, hidden, mean, variance, shared=True, key=key)

    def __call__(
        self, params: Autoencoder, state: Any, batch: Array, key: Array, step: Array
    ) -> tuple[Array, Any, Metrics]:
        model = params.combine(params, state)
        frozen = lax.stop_gradient(model)
        log_probs, _ = frozen.layer(frozen.layer_inputs(batch))
        errors = mse(model.codebook(), batch[:, None])
        error = self.weights @ (jnp.exp(log_probs) * errors).sum(1)
        return error / model.variance, state, {"mse": error}


def configured(
    config: Config,
    pixels: Array,
    key: Array,
    score: Callable[[Autoencoder], dict[str, Any]],
    change: Callable[[Autoencoder], Autoencoder] = lambda model: model,
) -> Run:
    """The run of `qjax train` on these images, as bytes, after any `change` to its new model."""
    mean = pixels.mean(0) / 255
    model = change(config.model(mean, jnp.square(pixels / 255 - mean).mean(), key))
    params, state = model.partition()
    return Run(
        *(config.trainer(params), config.loss(), params, pixels, state),
        steps=config.steps,
        batch_size=config.batch_size,
        score=lambda params, state: score(model.combine(params, state)),
    )


def image_errors(model: Autoencoder, pixels: Array) -> dict[str, Array]:
    """For each image's bytes: the error of its most `likely` code, and of `sampled` ones."""
    codebook, images = model.codebook(), pixels / 255
    errors = lax.map(lambda image: mse(codebook, image), images, batch_size=_ROWS_AT_ONCE)
    probs = model.encode(images)
    codes = probs.argmax(1)
    return {
        "likely": errors[jnp.arange(len(images)), codes],
        "sampled": (probs * errors).sum(1),
        "confidence": probs.max(1),
        "code": codes,
    }


def codes_in_use(codes: Array, model: Autoencoder) -> Array:
    return (jnp.bincount(codes, length=len(model.usage)) > 0).sum()


def hybrid(model: Autoencoder, steps: int) -> Trainer:
    """The model's hybrid trainer, but with CMA-ES's own step control, as in the thesis."""
    return eqx.tree_at(lambda trainer: trainer.cmaes, model.trainer("hybrid", steps), CMAES(0.3))
