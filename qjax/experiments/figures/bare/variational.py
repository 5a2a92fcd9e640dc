"""Figs. 3.2.4 and 3.2.5: Boltzmann machines whose states VQE finds, on Bars-and-Stripes."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax
from matplotlib.figure import Figure

from qjax.circuits import layered_ansatz
from qjax.data import bars_and_stripes
from qjax.experiments.figures import drawing
from qjax.experiments.figures.bare.boltzmann import KINDS, RATE, machine, matching
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.layers import VQE, ExactSolver, VQESolver
from qjax.layers.hamiltonian import Kind
from qjax.models import BoltzmannMachine
from qjax.models.bare import indices_of
from qjax.operators import PauliSum
from qjax.sweeps import Run
from qjax.training import CMAES, overlap


class FreshSearch(VQESolver):
    """No search learns from another: none starts warm, and no two Hamiltonians share a start.

    These figures are about how VQE's answers scatter. A warm start would hide that, and so would
    the one key that CMA-ES gives to its whole population.
    """

    def __call__(self, h: PauliSum, state: Array | None, key: Array | None) -> tuple[Array, Any]:
        if key is not None:
            bits = lax.bitcast_convert_type(h.coefficients.astype(jnp.float32), jnp.uint32)
            key = jax.random.fold_in(key, bits.sum(dtype=jnp.uint32))
        return super().__call__(h, None, key)[0], state


def _search(depth: int, n_states: int, steps: int) -> FreshSearch:
    return FreshSearch(VQE(layered_ansatz(4, depth), n_states, "spsa", steps, starts=1))


def _run(model: BoltzmannMachine, key: Array, steps: int, **method: Any) -> Run:
    """It is scored by one more search."""

    def score(model: BoltzmannMachine) -> dict[str, Array]:
        probs = model.probs(key=key)
        fit = overlap(probs[indices_of(bars_and_stripes())], jnp.full(4, 0.25))
        return {"overlap": fit, "probs": probs}

    return model.run(bars_and_stripes(), steps=steps, score=score, block=1, **method)


def _three_states(key: Array, depth: int, steps: int) -> Run:
    model_key, key = jax.random.split(key)
    return _run(machine(model_key, 4, "diagonal", _search(depth, 3, 600)), key, steps, **matching())


def _ground_state(key: Array, solver: str, kind: Kind, steps: int) -> Run:
    model_key, key = jax.random.split(key)
    finder = _search(2, 1, 1500) if solver == "VQE" else ExactSolver(n_states=1)
    return _run(machine(model_key, 4, kind, finder), key, steps, trainer=CMAES(RATE, 8, 3))


def _measure_depths(study: Study) -> pd.DataFrame:
    grid = {"depth": study.some([0, 1]), "steps": study.steps}
    table = study.sweep(_three_states, grid, curves=True)
    return table.assign(model=[f"depth {depth}" for depth in table["depth"]])


def _measure_ground_states(study: Study) -> pd.DataFrame:
    grid = {"solver": study.some(["VQE", "exact"]), "kind": study.some(["x", "xx"])}
    table = study.sweep(_ground_state, grid | {"steps": study.steps}, curves=True)
    return table.assign(model=table["kind"].map(KINDS) + ", " + table["solver"])


def _draw(table: pd.DataFrame) -> Figure:
    figure, (loss, fit, best, final) = drawing.panels(2, 2, height=2.7)
    groups = table.groupby("model", sort=False)
    width = 0.8 / groups.ngroups
    for place, (name, runs) in enumerate(groups):
        drawing.curve(loss, runs, "loss", str(name))
        drawing.curve(fit, runs, "overlap")
        probs = runs["probs"].iloc[runs["overlap"].argmax()]
        best.bar(np.arange(16) - 0.4 + (place + 0.5) * width, probs, width)
        final.plot(place + np.linspace(-0.2, 0.2, len(runs)), runs["overlap"], ".")
    for axes in fit, final:
        axes.axhline(math.sqrt(3 / 4), color=drawing.GREY, ls=":", label="most for three patterns")
    loss.set(xlabel="step", ylabel="negative log-likelihood")
    fit.set(xlabel="step", ylabel="overlap")
    best.set(title="the best run, trained", ylabel="probability")
    drawing.pattern_ticks(best, 4)
    final.set(title="every run, trained", ylabel="overlap")
    final.set_xticks(range(groups.ngroups), [str(n).replace(", ", "\n") for n, _ in groups], size=8)
    drawing.legend(figure, 3)
    return figure


def _findings(table: pd.DataFrame) -> list[Finding]:
    found = []
    for name, runs in table.groupby("model", sort=False):
        curves = {metric: np.stack(list(runs[f"{metric}_curve"])) for metric in ("loss", "overlap")}
        found += [
            Finding.of(f"{name}, {metric} in the last half", a[:, a.shape[1] // 2 :].mean(1))
            for metric, a in curves.items()
        ]
        good = (curves["overlap"] > 0.95).mean(1)
        found.append(Finding.of(f"{name}, share of steps with overlap above 0.95", good))
        found.append(Finding.of(f"{name}, overlap at its peak", curves["overlap"].max(1)))
        found.append(Finding.of(f"{name}, overlap once trained", runs["overlap"]))
    return found


EXPERIMENTS = [
    Experiment(
        name="vqe-depth",
        figure="3.2.4",
        shows="three VQE states for four patterns, with and without entanglement",
        cost="40 s",
        repeats=20,
        steps=100,
        measure=_measure_depths,
        draw=_draw,
        findings=_findings,
    ),
    Experiment(
        name="vqe-ground-state",
        figure="3.2.5",
        shows="a VQE ground state with X fields, or with XX couplings",
        cost="90 s",
        repeats=10,
        steps=100,
        measure=_measure_ground_states,
        draw=_draw,
        findings=_findings,
    ),
]
