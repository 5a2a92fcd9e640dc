"""Controls for Fig. 4.1.4: as many parameters, restarts and gradients, on the same sets."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax.experiments.figures import drawing
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.experiments.figures.generators.advantage import QUBITS, WIDTH, layer_of
from qjax.experiments.figures.generators.listed import random_set, trained
from qjax.layers import QubitLayer, code_spins
from qjax.sweeps import Run
from qjax.training import Loss, Trainer
from qjax.training.trainer import Carry, Metrics

_TRAINERS = {"cmaes": "CMA-ES", "gradient": "Adam"}
_MODELS = {"diagonal": "diagonal", "matched": "diagonal with ZZZ", "transverse": "transverse"}
_COLOURS = [drawing.COLOURS[place] for place in (0, 3, 1)]
"""The diagonal and the transverse model have the colours that they have in Fig. 4.1.4."""


class Matched(QubitLayer):
    """A diagonal layer of three qubits, with a parameter in place of each transverse field.

    The only diagonal term left is ZZZ, so its strength is the sum of the three. With that term
    the layer can make any distribution of the codes.
    """

    diagonal: QubitLayer
    extra: Array

    @property
    def n_qubits(self) -> int:
        return QUBITS

    @property
    def differentiable(self) -> bool:
        return True

    def __call__(
        self, inputs: Array | None = None, state: Any = None, key: Array | None = None
    ) -> tuple[Array, Any]:
        log_probs, state = self.diagonal(inputs, state, key)
        zzz = (-code_spins(jnp.arange(2**QUBITS), QUBITS)).prod(1)
        return jax.nn.log_softmax(log_probs - self.extra.sum() * zzz), state


class _Restarted(eqx.Module):
    """A repeat has one training key, so without this all its starts would search alike."""

    trainer: Trainer
    start: Array

    def init(self, params: Any) -> Any:
        return self.trainer.init(params)

    def step(
        self, loss: Loss, carry: Carry, batch: Any, key: Array, step: Array
    ) -> tuple[Carry, Metrics]:
        return self.trainer.step(loss, carry, batch, jax.random.fold_in(key, self.start), step)


def _controls(
    key: Array, model: str, trainer: str, samples: Array, steps: int, starts: int, start: Array
) -> Run:
    """One of several starts, which share the steps between them."""
    data_key, *keys = jax.random.split(key, 3)
    start = start.astype(int)
    layer_key, key = (jax.random.fold_in(each, start) for each in keys)
    if model == "matched":
        layer: QubitLayer = Matched(layer_of("diagonal", layer_key), jnp.zeros(QUBITS))
    else:
        layer = layer_of(model, layer_key)
    run = trained(layer, random_set(data_key, WIDTH, samples), key, -(-steps // starts), trainer)
    return dataclasses.replace(run, trainer=_Restarted(run.trainer, start))


def _measure(study: Study) -> pd.DataFrame:
    shared = {
        "model": [*study.some(["matched", "diagonal"]), "transverse"],
        "trainer": study.some(list(_TRAINERS)),
        "samples": [8.0, 16.0],
        "steps": study.steps,
    }
    grid = [shared | {"starts": n, "start": np.arange(float(n))} for n in study.some([5, 1])]
    return study.sweep(_controls, grid).astype({"samples": int, "start": int})


def best_starts(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each method, the overlap of the start with the least loss, with a column a model."""
    methods = {}
    for (trainer, starts), runs in table.groupby(["trainer", "starts"]):
        best = runs.sort_values("loss").drop_duplicates(["model", "samples", "repeat"])
        name = _TRAINERS[str(trainer)] + f", best of {starts}" * (starts != 1)
        methods[name] = drawing.paired(best, "model", "overlap", ["samples", "repeat"])
    return methods


def _findings(table: pd.DataFrame) -> list[Finding]:
    """A repeat counts once, with the mean of its two sizes."""
    found = []
    for method, overlaps in best_starts(table).items():
        means = overlaps.groupby("repeat").mean(skipna=False)
        found += [Finding.of(f"{method}: {model}, overlap", means[model]) for model in means]
        found += [
            Finding.of(f"{method}: transverse less {model}", means["transverse"] - means[model])
            for model in means.columns.drop("transverse")
        ]
    return found


def _draw(table: pd.DataFrame) -> Figure:
    methods, sizes = best_starts(table), table["samples"].unique()
    figure, every = drawing.panels(2, len(sizes), height=2.7, sharex=True)
    places = np.arange(len(methods))
    for size, top, bottom in zip(sizes, every, every[len(sizes) :], strict=False):
        overlaps = [each.loc[size] for each in methods.values()]
        styles = zip(_MODELS, (-0.2, 0, 0.2), "o^s", _COLOURS, strict=True)
        for model, shift, marker, colour in styles:
            if model not in overlaps[0]:
                continue
            shown = {top: [each[model] for each in overlaps]}
            if model != "transverse":
                shown[bottom] = [each["transverse"] - each[model] for each in overlaps]
            for axes, groups in shown.items():
                mean, _, high = drawing.intervals(groups)
                x, label = places + shift, _MODELS[model]
                axes.errorbar(x, mean, high - mean, fmt=marker, color=colour, label=label)
        top.set(title=f"Sets of {size} samples", ylabel="overlap, with 95% interval")
        bottom.axhline(0, color=drawing.GREY, linewidth=0.8)
        bottom.set_xticks(places, [name.replace(", ", ",\n") for name in methods])
        bottom.set_ylabel("transverse less this model")
    drawing.legend(figure)
    return figure


CONTROLS = Experiment(
    name="generator-controls",
    figure="control",
    shows="Fig. 4.1.4 with equal parameters, restarts and gradients",
    cost="7 min",
    repeats=200,
    steps=5000,
    measure=_measure,
    draw=_draw,
    findings=_findings,
)
