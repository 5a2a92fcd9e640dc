"""Appendices A and C: Boltzmann machines with X fields, and with a copy of themselves."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax.data import binomial_probs
from qjax.experiments.figures import drawing
from qjax.experiments.figures.bare.boltzmann import RATE, evolved, machine, random_target
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.layers import CoupledSolver, ExactSolver, Solver, ThermofieldSolver, coupled_copies
from qjax.layers.hamiltonian import Kind
from qjax.models import BoltzmannMachine
from qjax.sweeps import Run
from qjax.thermal import thermal_probs
from qjax.training import CMAES

_SAMPLES = [2.0, 5.0, 10.0, 20.0, 50.0]
_RIVALS: dict[str, tuple[Kind, int]] = {
    "diagonal": ("diagonal", 0),
    "X fields": ("x", 0),
    "diagonal with a hidden qubit": ("diagonal", 1),
}
"""They have 10, 14 and 15 parameters."""
_STATES: dict[str, Solver] = {
    "ground state": ExactSolver(n_states=1),
    "coupled copies": CoupledSolver(),
    "Gibbs state": ExactSolver(),
    "purification": ThermofieldSolver(),
}


def _rival(key: Array, model: str, samples: Array, steps: int) -> Run:
    (model_key, data_key), (kind, hidden) = jax.random.split(key), _RIVALS[model]
    target = random_target(data_key, 4, samples, int(max(_SAMPLES)))
    return evolved(machine(model_key, 4, kind, ExactSolver(), hidden), target, steps)


def _measure_advantage(study: Study) -> pd.DataFrame:
    models = ["X fields", *study.some([name for name in _RIVALS if name != "X fields"])]
    table = study.sweep(_rival, {"model": models, "samples": _SAMPLES, "steps": study.steps})
    return table.astype({"samples": int})


def _gains(table: pd.DataFrame) -> pd.DataFrame:
    """The overlap with X fields less that of each control, by samples and repeat."""
    overlaps = drawing.paired(table, "model", "overlap", ["samples", "repeat"])
    return overlaps.rsub(overlaps.pop("X fields"), axis=0)


def _draw_advantage(table: pd.DataFrame) -> Figure:
    gains = _gains(table)
    figure, panels = drawing.panels(1, gains.shape[1], sharey=True)
    for axes, control in zip(panels, gains, strict=True):
        runs, places = gains[control].unstack(0), np.arange(len(_SAMPLES))
        x = places + np.linspace(-0.25, 0.25, len(runs))[:, None]
        axes.axhline(0, color=drawing.GREY, linewidth=0.8)
        axes.plot(x.ravel(), np.ravel(runs), ".", alpha=0.5, markersize=4, label="one data set")
        mean, _, high = drawing.intervals(runs[samples] for samples in runs)
        axes.errorbar(places, mean, high - mean, fmt="k_", capsize=4, label="mean")
        axes.set_xticks(places, runs.columns)
        axes.set(title=f"against {control}", xlabel="samples", ylabel="overlap gained by X fields")
        axes.label_outer()
    drawing.legend(figure)
    return figure


def _advantage_findings(table: pd.DataFrame) -> list[Finding]:
    # A repeat's data sets share their first samples, so it counts as one run.
    overlaps = table.groupby(["model", "repeat"])["overlap"].mean().unstack(0)
    found = [Finding.of(f"overlap, {model}", overlaps[model]) for model in overlaps]
    for control, gains in _gains(table).items():
        found.append(Finding.of(f"gain over {control}", gains.groupby("repeat").mean()))
        found += [Finding.of(f"  with {n} samples", runs) for n, runs in gains.groupby("samples")]
    return found


def _doubled(key: Array, steps: int) -> Run:
    target = binomial_probs(3)

    def score(model: BoltzmannMachine) -> dict[str, Array]:
        joint = thermal_probs(coupled_copies(model.hamiltonian), n_states=1)
        gap = jnp.abs(model.probs() - thermal_probs(model.hamiltonian)).sum() / 2
        return {"overlap": model.overlap(target), "from_gibbs": gap, "joint": joint}

    model = machine(key, 3, "x", CoupledSolver())
    return model.run(target, CMAES(RATE), steps=steps, score=score)


def _draw_doubled(table: pd.DataFrame) -> Figure:
    figure, (both, system) = drawing.panels(1, 2)
    joint = np.stack(list(table["joint"])).reshape(-1, 8, 8)
    image = both.imshow(joint[0], cmap="Blues", origin="lower", vmin=0)
    figure.colorbar(image)
    both.set(title="joint probability, first run", xlabel="system", ylabel="environment")
    drawing.bars(system, range(8), joint.sum(1).T, "mean of the runs", color=drawing.COLOURS[5])
    system.plot(binomial_probs(3), "k_", markersize=20, label="target")
    system.set(title="the system alone", xlabel="outcome", ylabel="probability")
    drawing.legend(figure)
    return figure


def _doubled_findings(table: pd.DataFrame) -> list[Finding]:
    return [
        Finding.of("overlap", table["overlap"]),
        Finding.of("total variation from its Hamiltonian's Gibbs state", table["from_gibbs"]),
    ]


def _state(key: Array, state: str, steps: int) -> Run:
    model_key, data_key = jax.random.split(key)
    return evolved(machine(model_key, 3, "x", _STATES[state]), random_target(data_key, 3), steps)


def _measure_states(study: Study) -> pd.DataFrame:
    first, *others = _STATES
    grid = {"state": [first, *study.some(others)], "steps": study.steps}
    table = study.sweep(_state, grid, curves=True)
    curves = np.stack(list(table["overlap_curve"]))
    # The ground state's rows come first, in the order of their repeats.
    return table.assign(gain_curve=list(curves - curves[table["repeat"]]))


def _draw_states(table: pd.DataFrame) -> Figure:
    figure, (overlap, gain) = drawing.panels(1, 2)
    for state, runs in table.groupby("state", sort=False):
        style = "--" if state == "purification" else "-"
        drawing.curve(overlap, runs, "overlap", str(state), linestyle=style)
        drawing.curve(gain, runs, "gain", linestyle=style)
    overlap.set(xlabel="generation", ylabel="overlap")
    gain.set(xlabel="generation", ylabel="gain over the ground state")
    drawing.legend(figure)
    return figure


def _state_findings(table: pd.DataFrame) -> list[Finding]:
    (_, ground), *others = groups = list(table.groupby("state", sort=False))
    found = [Finding.of(f"overlap, {state}", runs["overlap"]) for state, runs in groups]
    steps = np.fmax.reduce(np.stack(list(ground["step_curve"])))
    early = (len(steps) - 1) // 10
    for state, runs in others:
        name, gains = f"{state} less ground state", np.stack(list(runs["gain_curve"]))
        found.append(Finding.of(f"{name}, at generation {steps[early]:.0f}", gains[:, early]))
        found.append(Finding.of(f"{name}, trained", runs["overlap"] - ground["overlap"].to_numpy()))
    return found


EXPERIMENTS = [
    Experiment(
        name="boltzmann-advantage",
        figure="A.1",
        shows="what X fields add to a Boltzmann machine, on random data",
        cost="40 s",
        repeats=40,
        steps=500,
        measure=_measure_advantage,
        draw=_draw_advantage,
        findings=_advantage_findings,
    ),
    Experiment(
        name="thermofield-fit",
        figure="C.1",
        shows="two coupled copies, of which one learns a binomial",
        cost="20 s",
        repeats=10,
        steps=500,
        measure=lambda study: study.sweep(_doubled, {"steps": study.steps}),
        draw=_draw_doubled,
        findings=_doubled_findings,
    ),
    Experiment(
        name="thermofield-training",
        figure="C.2",
        shows="thermofield doubles against a ground state and a Gibbs state",
        cost="50 s",
        repeats=40,
        steps=500,
        measure=_measure_states,
        draw=_draw_states,
        findings=_state_findings,
    ),
]
