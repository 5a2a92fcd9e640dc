"""Fig. 5.2.3: what the qubit layer does while an autoencoder learns three digits."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax.experiments.figures import drawing
from qjax.experiments.figures.autoencoders.training import RowsError, hybrid, mnist, thermal_layer
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.layers.hamiltonian import Kind
from qjax.sweeps import Run
from qjax.thermal import eigenstates
from qjax.training.trainer import Metrics

_QUBITS = 3
_GAPS = [f"gap_{level}" for level in range(1, 2**_QUBITS)]
_MODELS: dict[Kind, str] = {"x": "transverse", "diagonal": "diagonal"}


def _watch(key: Array, kind: Kind, rows: Array, steps: int) -> Run:
    layer_key, key = jax.random.split(key)
    error = RowsError(jnp.full(len(rows), 1 / len(rows)))

    def loss(params: Any, state: Any, *rest: Any) -> tuple[Array, Any, Metrics]:
        value, state, metrics = error(params, state, *rest)
        model = jax.lax.stop_gradient(params.combine(params, state))
        offsets, hamiltonian = model.layer_inputs(rows[0]), model.layer.hamiltonian
        energies, _ = eigenstates(hamiltonian(offsets), 2**_QUBITS)
        watched = {
            "offset": abs(offsets).mean(),
            "own_terms": abs(jnp.concatenate(jax.tree.leaves(hamiltonian))).mean(),
            "ground_weight": jax.nn.softmax(-energies)[0],
            **dict(zip(_GAPS, jnp.diff(energies), strict=True)),
        }
        return value, state, metrics | watched

    model = error.model(thermal_layer(_QUBITS, kind, layer_key), (120, 20), rows, key)
    return model.run(rows, hybrid(model, steps), steps=steps, loss=loss, block=2)


def _measure(study: Study) -> pd.DataFrame:
    rows = mnist(study, 14, grey=False, count=3).train.floats()[:3]
    grid = {"kind": study.some(list(_MODELS)), "rows": [rows], "steps": study.steps}
    table = study.sweep(_watch, grid, curves=True)
    return table.drop(columns="rows").assign(mean_image_mse=rows.var(0).mean())


def _draw(table: pd.DataFrame) -> Figure:
    figure, (error, sizes, ground, gaps) = drawing.panels(2, 2, height=2.7, sharex=True)
    runs = table[table["kind"] == "x"]

    def median(axes: Any, metric: str, **style: Any) -> None:
        steps = np.fmax.reduce(np.stack(list(runs["step_curve"])))
        low, middle, high = np.nanpercentile(list(runs[f"{metric}_curve"]), [25, 50, 75], axis=0)
        (line,) = axes.plot(steps, middle, **style)
        axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)

    median(error, "mse")
    error.axhline(runs["mean_image_mse"].iloc[0], color=drawing.GREY, ls=":", label="mean image")
    median(sizes, "offset", label="the input's Z offsets", color=drawing.COLOURS[1])
    median(sizes, "own_terms", label="the layer's own terms", color=drawing.COLOURS[2])
    median(ground, "ground_weight")
    median(gaps, _GAPS[0], label="first gap", color=drawing.COLOURS[3], zorder=3)
    for name in _GAPS[1:]:
        median(gaps, name, label="higher gaps", color=drawing.GREY, linewidth=0.6)
    error.set(ylabel="training MSE", xscale="log")
    sizes.set(ylabel="mean size", yscale="log")
    ground.set(xlabel="step", ylabel="weight of the ground state")
    gaps.set(xlabel="step", ylabel="energy gap", yscale="log")
    figure.suptitle(f"Medians and quartiles of {len(runs)} runs with a transverse field", size=10)
    drawing.legend(figure, 3)
    return figure


def _findings(table: pd.DataFrame) -> list[Finding]:
    found = [Finding.of("MSE of the mean image", table["mean_image_mse"].iloc[:1])]
    for name, runs in table.groupby(table["kind"].map(_MODELS), sort=False):
        figures = {
            "final MSE": runs["mse"],
            "offsets over own terms": runs["offset"] / runs["own_terms"],
            "weight of the ground state": runs["ground_weight"],
            "first gap": runs["gap_1"],
        }
        found += [Finding.of(f"{name!s}: {k}", values) for k, values in figures.items()]
    return found


EXPERIMENTS = [
    Experiment(
        "autoencoder-turns-classical",
        "5.2.3",
        "the input's offsets outgrow the rest of the Hamiltonian",
        cost="50 s",
        repeats=20,
        steps=800,
        measure=_measure,
        draw=_draw,
        findings=_findings,
    )
]
