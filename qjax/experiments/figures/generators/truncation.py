"""Figs. 4.1.2 and 4.1.3: generators whose layer keeps only its lowest t + 1 states."""

import functools
from collections.abc import Sequence

import jax
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax.data import binomial_probs
from qjax.experiments.figures import drawing
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.experiments.figures.generators import listed
from qjax.layers.hamiltonian import Kind
from qjax.sweeps import Run

_KINDS = {"diagonal": "diagonal", "x": "transverse"}


def _truncation(
    key: Array, data: str, qubits: int, samples: int, kind: Kind, t: int, steps: int
) -> Run:
    data_key, layer_key, key = jax.random.split(key, 3)
    if data == "binomial":
        target = listed.training_set(data_key, binomial_probs(2 * qubits), samples)
    else:
        target = listed.random_set(data_key, 2 * qubits, samples)
    layer = listed.ising_layer(layer_key, qubits, kind, t + 1 if t + 1 < 2**qubits else None)
    return listed.trained(layer, target, key, steps)


def _measure(data: str, sizes: Sequence[tuple[int, int]], study: Study) -> pd.DataFrame:
    """`sizes` pairs a number of qubits with the samples in its training sets."""
    shared = {"data": data, "kind": study.some(list(_KINDS)), "steps": study.steps}
    grid = [
        shared | {"qubits": qubits, "samples": samples, "t": study.some([0, 1, 2, 2**qubits - 1])}
        for qubits, samples in study.some(sizes)
    ]
    return study.sweep(_truncation, grid, curves=True)


def _title(runs: pd.DataFrame) -> str:
    first = runs.iloc[0]
    return f"{first['qubits']}q-{2 * first['qubits']}c, {_KINDS[first['kind']]}"


def _findings(table: pd.DataFrame) -> list[Finding]:
    found = [
        Finding.of(f"{_title(runs)}, t = {t}, overlap", runs["overlap"])
        for (_, _, t), runs in table.groupby(["qubits", "kind", "t"])
    ]
    for qubits, runs in table.groupby("qubits"):
        overlaps = drawing.paired(runs, "kind", "overlap", ["t", "repeat"])
        if "x" in overlaps:
            full = runs["t"].max()
            found += [
                Finding.of(
                    f"{qubits} qubits, transverse at t = {t} less the full diagonal",
                    overlaps["x"][t] - overlaps["diagonal"][full],
                )
                for t in (0, full)
            ]
    return found


def _draw(table: pd.DataFrame) -> Figure:
    rows, columns = table["qubits"].nunique(), table["kind"].nunique()
    figure, every = drawing.panels(rows, columns, height=3.1, sharex=True, sharey="row")
    for axes, (_, panel) in zip(every, table.groupby(["qubits", "kind"]), strict=True):
        lines = zip(panel.groupby("t"), (":", "-.", "--", "-"), strict=False)
        for (t, runs), style in lines:
            label = f"t = {t}" if style != "-" else "all states"
            drawing.curve(axes, runs, "overlap", label, linestyle=style)
        axes.set(title=_title(panel), xlabel="generation", ylabel="mean overlap, with 95% interval")
        axes.label_outer()
    drawing.legend(figure)
    return figure


_experiment = functools.partial(Experiment, steps=300, draw=_draw, findings=_findings)
RANDOM = _experiment(
    name="generator-truncation",
    figure="4.1.2",
    shows="generators with few eigenstates, on random sets",
    cost="3 min",
    repeats=100,
    measure=functools.partial(_measure, "random", [(2, 8), (3, 16)]),
)
BINOMIAL = _experiment(
    name="generator-binomial",
    figure="4.1.3",
    shows="generators with few eigenstates, on binomial sets",
    cost="90 s",
    repeats=200,
    measure=functools.partial(_measure, "binomial", [(2, 100)]),
)
