"""Fig. B.2: a GAN whose noise is a flat distribution of codes learns eight digits."""

from typing import Any

import jax
import jax.numpy as jnp
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax import plot
from qjax.data import mnist
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.experiments.figures.generators.listed import ising_layer
from qjax.models import GAN, Adversarial
from qjax.sweeps import Run

_QUBITS = 6
_WRONG = 0.02
"""An image shows a digit if, once thresholded, at most this share of its pixels differ."""


def _eight_digits(key: Array, digits: Array, steps: int) -> Run:
    def score(model: GAN) -> dict[str, Any]:
        images = model.codebook()
        shows = ((images[:, None] > 0.5) != digits).mean(2) <= _WRONG
        errors = jnp.square(images[:, None] - digits).mean(2)
        return {
            "digits_made": shows.any(0).sum(),
            "clear_share": shows.any(1).mean(),
            "error": errors.min(1).mean(),
            "data": digits,
            "images": images[errors.argmin(1).argsort()],
        }

    layer_key, key = jax.random.split(key)
    model = GAN(ising_layer(layer_key, _QUBITS, "x"), digits.shape[1], key=key)
    return model.run(digits, steps=steps, loss=Adversarial(flat=True), score=score)


def _measure(study: Study) -> pd.DataFrame:
    grid = {"digits": [mnist().train.floats()[:8]], "steps": study.steps}
    return study.sweep(_eight_digits, grid).drop(columns="digits")


def _findings(table: pd.DataFrame) -> list[Finding]:
    return [
        Finding.of("digits made, of 8", table["digits_made"]),
        Finding.of("share of samples that show a digit", table["clear_share"]),
        Finding.of("mean squared error to the nearest digit", table["error"]),
    ]


def _draw(table: pd.DataFrame) -> Figure:
    first = table.iloc[0]
    title = f"The first run's {2**_QUBITS} equally likely samples, in order of their nearest digit"
    return plot.gallery({"Training set": first["data"], title: first["images"]}, (28, 28))


SAMPLES = Experiment(
    name="gan-samples",
    figure="B.2",
    shows="a GAN with codes for noise, on eight digits",
    cost="30 s",
    repeats=5,
    steps=2000,
    measure=_measure,
    draw=_draw,
    findings=_findings,
)
