"""How well an autoencoder does on a data set."""

from typing import Any

import jax
import numpy as np

from qjax.data import Images, Split
from qjax.models.autoencoder import Autoencoder

_ROWS = 2000


def _blocks(split: Split) -> Any:
    """The images as floats, a few at a time."""
    for first in range(0, len(split.pixels), _ROWS):
        yield Split(split.pixels[first : first + _ROWS], None).floats()


def moments(split: Split) -> tuple[np.ndarray, float]:
    """The mean image, and its mean squared error."""
    mean = split.pixels.mean(0, dtype=np.float64) / 255
    return mean, _mse(split, lambda _: mean.astype(np.float32))


def _mse(split: Split, predict: Any) -> float:
    errors = (np.square(block - predict(block)).sum(dtype=np.float64) for block in _blocks(split))
    return float(sum(errors) / split.pixels.size)


def _codes(model: Autoencoder, split: Split) -> np.ndarray:
    key = jax.random.key(0)
    return np.concatenate([np.argmax(model.encode(b, key=key), -1) for b in _blocks(split)])


def score(model: Autoencoder, images: Images) -> dict[str, Any]:
    """Figures for the test images, each of which gets its most likely code.

    `label_accuracy` is the share of test images whose label is the commonest training label of
    their code. It is None without labels.
    """
    train, test = images.train, images.test
    codes, codebook = _codes(model, test), np.asarray(model.codebook())
    accuracy = None
    if train.labels is not None and test.labels is not None:
        votes = np.zeros((len(codebook), int(train.labels.max()) + 1), int)
        np.add.at(votes, (_codes(model, train), train.labels), 1)
        majority = np.where(votes.any(1), votes.argmax(1), -1)
        accuracy = float((majority[codes] == test.labels).mean())
    decoded = (codebook[codes[first : first + _ROWS]] for first in range(0, len(codes), _ROWS))
    return {
        "test_mse": _mse(test, lambda _: next(decoded)),
        "mean_image_mse": _mse(test, lambda _: np.asarray(model.mean_image)),
        "codes": len(codebook),
        "codes_in_use": len(np.unique(codes)),
        "label_accuracy": accuracy,
        "code_counts": np.bincount(codes, minlength=len(codebook)).tolist(),
    }
