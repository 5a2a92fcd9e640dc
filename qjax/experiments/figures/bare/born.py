"""Fig. 3.1.3: what depth does for a Born machine."""

import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax.data import binomial_probs
from qjax.experiments.figures import drawing
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.layers import CircuitLayer
from qjax.models import BornMachine
from qjax.sweeps import Run

_QUBITS = 5
_TARGETS: dict[str, tuple] = {
    "one peak": (0.5, None),
    "two aligned peaks": ((0.25, 0.75), (0.6, 0.4)),
    "two offset peaks": ((0.2, 0.75), (0.6, 0.4)),
}
"""The binomials' means and weights. Aligned peaks differ in little but the highest bit."""


def _target(name: str) -> Array:
    return binomial_probs(_QUBITS, *_TARGETS[name])


def _fit(key: Array, depth: int, target: Array, steps: int) -> Run:
    def score(model: BornMachine) -> dict[str, Array]:
        return {"overlap": model.overlap(target), "probs": model.probs()}

    model = BornMachine(CircuitLayer.layered(_QUBITS, depth, key=key))
    return model.run(target, "cmaes", steps=steps, score=score)


def _measure(study: Study) -> pd.DataFrame:
    targets = [_target(name) for name in _TARGETS]
    table = study.sweep(
        _fit, {"target": targets, "depth": study.some([0, 1, 2]), "steps": study.steps}
    )
    return table.assign(target=np.take(list(_TARGETS), table["target"]))


def _draw(table: pd.DataFrame) -> Figure:
    figure, panels = drawing.panels(
        len(_TARGETS), table["depth"].nunique(), height=2.1, sharex=True, sharey=True
    )
    outcomes = np.arange(2**_QUBITS)
    for axes, ((name, depth), runs) in zip(panels, table.groupby(["target", "depth"]), strict=True):
        probs = np.stack(list(runs["probs"]))
        drawing.bars(axes, outcomes, probs.T, "mean of the runs", color=drawing.COLOURS[5])
        best = probs[runs["overlap"].argmax()]
        axes.plot(best, ".", color=drawing.COLOURS[1], markersize=4, label="best run")
        axes.step(outcomes, _target(str(name)), "k", where="mid", linewidth=0.8, label="target")
        axes.set(title=f"{name}, depth {depth}", xlabel="outcome", ylabel="probability")
        axes.label_outer()
    drawing.legend(figure)
    return figure


def _findings(table: pd.DataFrame) -> list[Finding]:
    return [
        Finding.of(f"overlap, {name}, depth {depth}", runs["overlap"])
        for (name, depth), runs in table.groupby(["target", "depth"])
    ]


DEPTH = Experiment(
    name="born-depth",
    figure="3.1.3",
    shows="a Born machine's fit to binomials, by circuit depth",
    cost="30 s",
    repeats=20,
    steps=1000,
    measure=_measure,
    draw=_draw,
    findings=_findings,
)
