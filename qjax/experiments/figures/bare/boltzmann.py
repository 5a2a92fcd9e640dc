"""Figs. 3.2.2 and 3.2.3: Boltzmann machines whose states are found exactly."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax.data import bars_and_stripes, random_binary
from qjax.experiments.figures import drawing
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.layers import ExactSolver, HamiltonianLayer, IsingModel, Solver
from qjax.layers.hamiltonian import Kind
from qjax.models import BoltzmannMachine, MomentMatching
from qjax.models.bare import indices_of
from qjax.sweeps import Run
from qjax.training import CMAES, Gradient

KINDS = {"diagonal": "diagonal", "x": "X fields", "xx": "XX couplings"}
RATE = 0.1
"""The thesis's learning rate, and its first step size for CMA-ES."""


def machine(
    key: Array, qubits: int, kind: Kind, solver: Solver, hidden: int = 0
) -> BoltzmannMachine:
    layer = HamiltonianLayer(IsingModel(qubits + hidden, kind, key=key), solver)
    return BoltzmannMachine(layer, hidden)


def random_target(key: Array, qubits: int, samples: Any = 10, most: int = 10) -> Array:
    """The distribution of the first `samples`, which may be traced, of `most` random patterns."""
    drawn = indices_of(random_binary(most, qubits, key=key))
    return jnp.zeros(2**qubits).at[drawn].add((jnp.arange(most) < samples) / samples)


def evolved(model: BoltzmannMachine, target: Array, steps: int, **columns: Array) -> Run:
    """Training by CMA-ES, scored by the final overlap."""
    return model.run(
        target,
        CMAES(RATE),
        steps=steps,
        score=lambda model: {"overlap": model.overlap(target), **columns},
    )


def matching() -> dict[str, Any]:
    """The arguments of `run` for Eqs. 3.13 and 3.14."""
    return {"trainer": Gradient(optax.sgd(RATE)), "loss": MomentMatching()}


def _bars(key: Array, kind: Kind, trainer: str, steps: int) -> Run:
    method = matching() if trainer == "gradients" else {"trainer": CMAES(RATE)}
    model = machine(key, 4, kind, ExactSolver())
    return model.run(bars_and_stripes(), steps=steps, block=1, **method)


def _measure_trainers(study: Study) -> pd.DataFrame:
    pairs = study.some([("diagonal", "gradients"), ("diagonal", "CMA-ES"), ("x", "CMA-ES")])
    grid = [{"kind": kind, "trainer": trainer, "steps": study.steps} for kind, trainer in pairs]
    return study.sweep(_bars, grid, curves=True)


def _draw_trainers(table: pd.DataFrame) -> Figure:
    figure, (loss, overlap) = drawing.panels(1, 2)
    for (kind, trainer), runs in table.groupby(["kind", "trainer"], sort=False):
        drawing.curve(loss, runs, "loss", f"{KINDS[str(kind)]}, {trainer}")
        drawing.curve(overlap, runs, "overlap")
    loss.axhline(math.log(4), color=drawing.GREY, linestyle=":", label="ln 4, the least")
    loss.set(xlabel="step or generation", ylabel="negative log-likelihood")
    overlap.set(xlabel="step or generation", ylabel="overlap")
    drawing.legend(figure)
    return figure


def _trainer_findings(table: pd.DataFrame) -> list[Finding]:
    losses = {
        f"{KINDS[str(kind)]}, {trainer}": np.stack(list(runs["loss_curve"]))
        for (kind, trainer), runs in table.groupby(["kind", "trainer"], sort=False)
    }
    gradients, found = next(iter(losses.values())), []
    steps = gradients.shape[1]
    for name, loss in losses.items():
        found += [
            Finding.of(f"{name}, loss above ln 4 at step {step}", loss[:, step - 1] - math.log(4))
            for step in sorted({min(100, steps), steps})
        ]
        if loss is not gradients:
            last = np.where(loss >= gradients, np.arange(1, steps + 1), 0).max(1)
            ahead = np.where(last < steps, last + 1, np.nan)
            found.append(Finding.of(f"{name}, stays ahead of gradients from step", ahead))
    return found


def _truncated(key: Array, kind: Kind, t: int, steps: int) -> Run:
    model_key, data_key = jax.random.split(key)
    target = random_target(data_key, 4)
    # No distribution on t + 1 patterns has a larger overlap.
    bound = jnp.sqrt(jnp.sort(target)[-t - 1 :].sum())
    model = machine(model_key, 4, kind, ExactSolver(n_states=t + 1))
    return evolved(model, target, steps, diagonal_bound=bound)


def _measure_truncation(study: Study) -> pd.DataFrame:
    grid = {"kind": ["diagonal", "x"], "t": study.some([0, 1, 2, 15]), "steps": study.steps}
    return study.sweep(_truncated, grid, curves=True)


def _draw_truncation(table: pd.DataFrame) -> Figure:
    figure, panels = drawing.panels(1, 2, sharey=True)
    for axes, (kind, part) in zip(panels, table.groupby("kind"), strict=True):
        for t, runs in part.groupby("t"):
            drawing.curve(axes, runs, "overlap", f"t = {t}")
        axes.set(title=KINDS[str(kind)], xlabel="generation", ylabel="overlap")
        axes.label_outer()
    drawing.legend(figure)
    return figure


def _truncation_findings(table: pd.DataFrame) -> list[Finding]:
    found = []
    for t, runs in table.groupby("t"):
        overlaps = drawing.paired(runs, "kind", "overlap")
        found += [Finding.of(f"t = {t}, overlap, {KINDS[str(k)]}", overlaps[k]) for k in overlaps]
        bound = runs.query("kind == 'diagonal'")["diagonal_bound"]
        found.append(Finding.of(f"t = {t}, the most that t + 1 patterns allow", bound))
        found.append(Finding.of(f"t = {t}, gain of X fields", overlaps["x"] - overlaps["diagonal"]))
    return found


EXPERIMENTS = [
    Experiment(
        name="boltzmann-trainers",
        figure="3.2.2",
        shows="gradients against CMA-ES, on Bars-and-Stripes",
        cost="30 s",
        repeats=100,
        steps=200,
        measure=_measure_trainers,
        draw=_draw_trainers,
        findings=_trainer_findings,
    ),
    Experiment(
        name="boltzmann-truncation",
        figure="3.2.3",
        shows="the fit to random data from only the lowest eigenstates",
        cost="80 s",
        repeats=40,
        steps=500,
        measure=_measure_truncation,
        draw=_draw_truncation,
        findings=_truncation_findings,
    ),
]
