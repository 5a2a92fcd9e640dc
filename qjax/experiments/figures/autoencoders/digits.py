"""Figs. 5.2.4 and 5.3.2 to 5.3.4: digits beside their reconstructions."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax import plot
from qjax.data import Split
from qjax.experiments.figures.autoencoders.training import (
    RowsError,
    codes_in_use,
    configured,
    hybrid,
    image_errors,
    mnist,
)
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.layers import CircuitLayer
from qjax.models import Autoencoder, Config
from qjax.sweeps import Run

_COLUMNS = 12
_FIGURES = {
    "train_mse": "training MSE",
    "test_mse": "test MSE",
    "test_spread": "its standard deviation over images",
    "mean_image_mse": "test MSE of the mean image",
    "confident": "share of test images whose code is over 90% sure",
    "codes": "codes in use",
}


def _score(model: Autoencoder, train: Array, test: Array, shown: Array) -> dict[str, Any]:
    seen, unseen = image_errors(model, train), image_errors(model, test)
    return {
        "train_mse": seen["likely"].mean(),
        "test_mse": unseen["likely"].mean(),
        "test_spread": unseen["likely"].std(),
        "mean_image_mse": jnp.square(test / 255 - model.mean_image).mean(),
        "confident": (unseen["confidence"] > 0.9).mean(),
        "codes": codes_in_use(seen["code"], model),
        "inputs": shown / 255,
        "outputs": model.reconstruct(shown / 255),
    }


def _all_digits(key: Array, layer: str, train: Array, test: Array, shown: int, steps: int) -> Run:
    config = Config.of(method="hybrid", layer=layer, steps=steps)
    return configured(
        config, train, key, partial(_score, train=train, test=test, shown=test[:shown])
    )


def _measure_all(study: Study, layer: str, shown: int) -> pd.DataFrame:
    train, test, _ = mnist(study, 28, grey=False)
    grid = {"layer": layer, "train": [train.pixels], "test": [test.pixels], "shown": shown}
    table = study.sweep(_all_digits, grid | {"steps": study.steps})
    return table.drop(columns=["train", "test", "shown"])


def _twelve_digits(key: Array, train: Array, test: Array, unseen: bool, steps: int) -> Run:
    layer_key, key = jax.random.split(key)
    loss, rows = RowsError(jnp.full(len(train), 1 / len(train))), train / 255
    model = loss.model(CircuitLayer.rotations(3, key=layer_key), (120,), rows, key)
    score = partial(_score, train=train, test=test, shown=test if unseen else train)
    return model.run(rows, hybrid(model, steps), steps=steps, loss=loss, score=score)


def _measure_twelve(study: Study, unseen: bool) -> pd.DataFrame:
    def first_four(split: Split) -> np.ndarray:
        return np.concatenate([split.pixels[split.labels == digit][:4] for digit in (4, 0, 3)])

    train, test, _ = mnist(study, 28, grey=True, count=200)
    grid = {"train": [first_four(train)], "test": [first_four(test)], "unseen": unseen}
    table = study.sweep(_twelve_digits, grid | {"steps": study.steps})
    return table.drop(columns=list(grid))


def _draw(table: pd.DataFrame, images: str) -> Figure:
    """The first run, with each line of images above its reconstructions."""
    run = table.iloc[0]
    lines = [np.reshape(run[name], (-1, _COLUMNS, 28 * 28)) for name in ("inputs", "outputs")]
    title = f"{images} digits, each above the decoding of its most likely code"
    return plot.gallery({title: np.stack(lines, 1)}, (28, 28), _COLUMNS)


def _findings(table: pd.DataFrame) -> list[Finding]:
    return [Finding.of(what, table[column]) for column, what in _FIGURES.items()]


_experiment = partial(Experiment, draw=partial(_draw, images="Test"), findings=_findings)
EXPERIMENTS = [
    _experiment(
        "autoencoder-mnist",
        "5.2.4",
        "test digits through a thermal layer of six qubits, trained by the hybrid",
        cost="4 min",
        repeats=1,
        steps=24_000,
        measure=partial(_measure_all, layer="thermal", shown=24),
    ),
    _experiment(
        "gate-autoencoder-seen",
        "5.3.2",
        "twelve training digits through three rotated qubits",
        cost="1 min",
        repeats=10,
        steps=2000,
        measure=partial(_measure_twelve, unseen=False),
        draw=partial(_draw, images="Training"),
    ),
    _experiment(
        "gate-autoencoder-unseen",
        "5.3.3",
        "twelve test digits through the same three qubits",
        cost="1 min",
        repeats=10,
        steps=2000,
        measure=partial(_measure_twelve, unseen=True),
    ),
    _experiment(
        "gate-autoencoder-mnist",
        "5.3.4",
        "test digits through six rotated qubits, trained by the hybrid",
        cost="2 min",
        repeats=1,
        steps=24_000,
        measure=partial(_measure_all, layer="circuit", shown=12),
    ),
]
