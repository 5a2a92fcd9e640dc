"""The thesis's open question: does any quantum layer lower the error on held-out images?

The network is Fig. 5.2.5's with one more qubit, and the images are all the grey 10 x 10 digits.
The layers of a repeat share their first weights and their batches.
"""

from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax.experiments.figures import drawing
from qjax.experiments.figures.autoencoders.training import (
    codes_in_use,
    configured,
    image_errors,
    mnist,
)
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.layers.transverse import TransverseInputLayer
from qjax.models import Autoencoder, Config
from qjax.sweeps import Run

_QUBITS = 4
_LAYERS: dict[str, dict[str, str]] = {
    "diagonal": {"hamiltonian": "diagonal"},
    "X": {"hamiltonian": "x"},
    "XX": {"hamiltonian": "xx"},
    "input to X and Z": {"hamiltonian": "x"},
    "input to X": {"hamiltonian": "x"},
    "product": {"layer": "circuit", "ansatz": "product"},
    "entangling": {"layer": "circuit", "ansatz": "entangling"},
}
_CODES = {"sampled": "sampled codes", "likely": "most likely codes"}


def _train(key: Array, method: str, layer: str, train: Array, test: Array, steps: int) -> Run:
    def rewired(model: Any) -> Autoencoder:
        if not layer.startswith("input"):
            return model
        mixing = None if layer == "input to X" else jnp.zeros((_QUBITS, _QUBITS))
        new = TransverseInputLayer(model.layer.hamiltonian, mixing=mixing)
        return eqx.tree_at(lambda m: m.layer, model, new)

    def score(model: Autoencoder) -> dict[str, Array]:
        errors = image_errors(model, test)
        means = {f"{codes}_mse": errors[codes].mean() for codes in _CODES}
        return means | {"codes": codes_in_use(errors["code"], model)}

    network = {"hidden": (60, 20), "qubits": _QUBITS}
    config = Config.of(method=method, steps=steps, **network, **_LAYERS[layer])
    return configured(config, train, key, score, rewired)


def _measure(study: Study) -> pd.DataFrame:
    train, test, _ = mnist(study, 10, grey=True)
    grid = {
        "method": study.some(["gradient", "hybrid"]),
        "layer": ["diagonal", "input to X and Z"] if study.small else list(_LAYERS),
        "train": [train.pixels],
        "test": [test.pixels],
        "steps": study.steps,
    }
    return study.sweep(_train, grid).drop(columns=["train", "test"])


def _errors(table: pd.DataFrame) -> Iterator[tuple[str, str, pd.Series, pd.DataFrame]]:
    """By method and kind of code: the diagonal layer's error, and the others' excess in percent."""
    for method, runs in table.groupby("method", sort=False):
        for codes, name in _CODES.items():
            errors = drawing.paired(runs, "layer", f"{codes}_mse")[runs["layer"].unique()]
            diagonal = errors.pop("diagonal")
            yield str(method), name, diagonal, 100 * (errors.div(diagonal, axis=0) - 1)


def _draw(table: pd.DataFrame) -> Figure:
    methods = list(table["method"].unique())
    figure, panels = drawing.panels(1, len(methods), sharex=True, sharey=True)
    for method, codes, _, excess in _errors(table):
        axes, side = panels[methods.index(method)], list(_CODES.values()).index(codes)
        mean, _, high = drawing.intervals(excess[layer] for layer in excess)
        places = np.arange(len(mean))
        axes.errorbar(
            mean, places + 0.3 * side - 0.15, xerr=high - mean, fmt="os"[side], ms=4, label=codes
        )
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set_xscale("symlog", linthresh=1)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_yticks(places, excess.columns)
        axes.set(title=f"{method} training", xlabel="test MSE above the diagonal layer's (%)")
    panels[0].invert_yaxis()
    drawing.legend(figure)
    return figure


def _findings(table: pd.DataFrame) -> list[Finding]:
    found = []
    for method, codes, diagonal, excess in _errors(table):
        found.append(Finding.of(f"{method}, {codes}: diagonal test MSE", diagonal))
        found += [Finding.of(f"{method}, {codes}: {k}, % above it", excess[k]) for k in excess]
    return found


EXPERIMENTS = [
    Experiment(
        "autoencoder-controls",
        "control",
        "the held-out error of six quantum layers, paired with a diagonal one",
        cost="15 min",
        repeats=20,
        steps=6000,
        measure=_measure,
        draw=_draw,
        findings=_findings,
    )
]
