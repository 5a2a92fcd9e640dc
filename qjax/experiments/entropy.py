"""Whether an autoencoder is less sure of its code on images unlike those that it learned from."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax import Array
from jax.scipy.special import entr

from qjax.models import Autoencoder


class Uncertainty(NamedTuple):
    entropy: float
    """The mean over the images, in bits."""
    auc: float
    """The chance that such an image has more entropy than a clean one. A half tells nothing."""


def code_entropy(model: Autoencoder, images: np.ndarray, *, key: Array | None = None) -> np.ndarray:
    """The entropy in bits of the code of each image (..., pixels), as (...)."""
    return np.asarray(entr(model.encode(images, key=key)), float).sum(-1) / np.log(2)


def altered(images: np.ndarray, key: Array) -> Iterator[tuple[str, np.ndarray]]:
    """Images (count, height, width) as they are, then with noise, then made unfamiliar."""
    noise_key, order_key = jax.random.split(key)
    draws = np.asarray(jax.random.uniform(noise_key, images.shape))
    order = np.asarray(jax.random.permutation(order_key, images[0].size))
    yield "clean", images
    for share in 0.05, 0.1, 0.2, 0.3, 0.5:
        yield f"{share:.0%} of pixels inverted", np.where(draws < share, 1 - images, images)
    yield "all pixels inverted", 1 - images
    yield "upside down", images[:, ::-1, ::-1]
    if images.shape[1] == images.shape[2]:
        yield "on its side", np.rot90(images, axes=(1, 2))
    yield "pixels shuffled", images.reshape(len(images), -1)[:, order].reshape(images.shape)
    yield "blank", np.zeros_like(images)


def uncertainties(model: Autoencoder, images: np.ndarray, *, key: Array) -> dict[str, Uncertainty]:
    """The code's entropy on images (count, height, width), under each change of `altered`."""
    # SciPy's statistics take a second to import, which training should not pay.
    from scipy.stats import mannwhitneyu

    if np.ndim(images) != 3 or not np.size(images):
        raise ValueError(f"images must have shape (count, height, width), got {np.shape(images)}")
    noise_key, key = jax.random.split(key)
    entropies = {
        name: code_entropy(model, changed.reshape(len(images), -1), key=key)
        for name, changed in altered(np.asarray(images, np.float32), noise_key)
    }
    wins = {name: mannwhitneyu(e, entropies["clean"]).statistic for name, e in entropies.items()}
    return {
        name: Uncertainty(float(values.mean()), float(wins[name] / len(images) ** 2))
        for name, values in entropies.items()
    }
