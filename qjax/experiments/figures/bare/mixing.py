"""Figs. 3.1.4 to 3.1.6: samples of Bars-and-Stripes from a Markov chain, and from qubits.

Each repeat trains a model of its own, so that an interval covers the training as well as the draws.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from qjax.data import bars_and_stripes
from qjax.experiments.figures import drawing
from qjax.experiments.figures.experiment import Experiment, Finding, Study
from qjax.layers import CircuitLayer
from qjax.models import (
    BornMachine,
    ContrastiveDivergence,
    RestrictedBoltzmannMachine,
    random_walk,
)
from qjax.models.bare import indices_of
from qjax.sweeps import Run
from qjax.training import Gradient, overlap

_MOVES = 100
_IDEAL = {"drift": 2 / math.pi, "distance": 8 / math.pi}
"""After t fair moves, each has the mean √(this · t) (Eqs. 3.7 and 3.8)."""


def _rbm(key: Array, steps: int, score: Callable[[RestrictedBoltzmannMachine], dict]) -> Run:
    """Trained as by the code that the thesis cites: one-step contrastive divergence, at 0.1."""
    model, loss = RestrictedBoltzmannMachine(4, 3, key=key), ContrastiveDivergence(1)
    trainer = Gradient(optax.sgd(0.1))
    return model.run(bars_and_stripes(), trainer, steps=steps, loss=loss, score=score)


def _chain(key: Array, lengths: tuple[int, ...], steps: int) -> Run:
    model_key, key = jax.random.split(key)

    def score(model: RestrictedBoltzmannMachine) -> dict[str, Array]:
        drawn, patterns = indices_of(model.gibbs(max(lengths), key=key)), bars_and_stripes()
        columns = {"overlap": model.overlap(patterns), "probs": model.probs()}
        for length in lengths:
            shares = jnp.bincount(drawn[:length], length=16) / length
            columns[f"shares_{length}"] = shares
            columns[f"patterns_{length}"] = (shares[indices_of(patterns)] > 0).sum()
            columns[f"agreement_{length}"] = overlap(shares, columns["probs"])
        return columns

    return _rbm(model_key, steps, score)


def _measure_chains(study: Study) -> pd.DataFrame:
    lengths = tuple(study.some([10**power for power in range(2, 7)]))
    return study.sweep(_chain, {"lengths": [lengths], "steps": study.steps})


def _draw_chains(table: pd.DataFrame) -> Figure:
    lengths, first = table["lengths"][0], table.iloc[0]
    figure, (*panels, last) = drawing.panels(2, 2, height=2.7)
    for axes, length in zip(panels, lengths[::2], strict=False):
        axes.bar(range(16), first[f"shares_{length}"], label="the chain")
        axes.plot(first["probs"], "k_", markersize=12, label="the RBM's exact distribution")
        drawing.pattern_ticks(axes, 4)
        axes.set(title=f"first RBM, {length:,} sweeps", ylabel="share of samples", ylim=(0, 1.03))
    drawing.band(last, lengths, [table[f"agreement_{n}"] for n in lengths], marker="o")
    last.set(title="all RBMs", xlabel="sweeps", xscale="log", ylabel="overlap of chain and RBM")
    drawing.legend(figure)
    return figure


def _chain_findings(table: pd.DataFrame) -> list[Finding]:
    return [Finding.of("the RBM's exact overlap with the data", table["overlap"])] + [
        Finding.of(f"{words} in {length:,} sweeps", table[f"{name}_{length}"])
        for name, words in [("patterns", "patterns seen"), ("agreement", "overlap with the RBM")]
        for length in table["lengths"][0]
    ]


def _walked(model: RestrictedBoltzmannMachine | BornMachine, samples: Array) -> dict[str, Array]:
    walk = random_walk(samples)
    ends = {name: getattr(walk, name)[-1] for name in _IDEAL}
    return {"overlap": model.overlap(bars_and_stripes()), **ends, "samples": samples}


def _rbm_walk(key: Array, sweeps: int, steps: int) -> Run:
    """With no sweeps, the samples are exact: so small an RBM needs no chain."""
    model_key, key = jax.random.split(key)

    def score(model: RestrictedBoltzmannMachine) -> dict[str, Array]:
        if sweeps:
            return _walked(model, model.gibbs(_MOVES, key=key, sweeps=sweeps))
        return _walked(model, model.sample(_MOVES, key=key))

    return _rbm(model_key, steps, score)


def _measure_rbm_walks(study: Study) -> pd.DataFrame:
    table = study.sweep(_rbm_walk, {"sweeps": study.some([100, 10_000, 0]), "steps": study.steps})
    names = [f"every {n:,}th sweep" if n else "exact samples" for n in table["sweeps"]]
    return table.assign(sampler=names)


def _born_walk(key: Array, depth: int, steps: int) -> Run:
    model_key, key = jax.random.split(key)
    return BornMachine(CircuitLayer.layered(4, depth, key=model_key)).run(
        bars_and_stripes(),
        "cmaes",
        steps=steps,
        score=lambda model: _walked(model, model.sample(_MOVES, key=key)),
    )


def _measure_born_walks(study: Study) -> pd.DataFrame:
    table = study.sweep(_born_walk, {"depth": 2, "steps": study.steps})
    return table.assign(sampler="Born machine")


def _draw_walks(table: pd.DataFrame) -> Figure:
    groups = table.groupby("sampler", sort=False)
    figure, panels = drawing.panels(groups.ngroups, 3, height=2.7)
    moves = np.arange(1, _MOVES + 1)
    for row, (sampler, runs) in enumerate(groups):
        plane, *lines = panels[3 * row : 3 * row + 3]
        walk = random_walk(np.stack(list(runs["samples"])))
        for walker, (x, y) in enumerate(np.transpose(walk.positions, (2, 3, 1, 0))):
            plane.plot(x, y, color=drawing.COLOURS[walker], alpha=0.4, linewidth=0.6)
            plane.plot([], color=drawing.COLOURS[walker], label=f"walker {walker + 1}")
        plane.set(title=sampler, xlabel="x", ylabel="y")
        for axes, name in zip(lines, _IDEAL, strict=True):
            drawing.band(axes, moves, getattr(walk, name).T, "mean", color=drawing.COLOURS[2])
            axes.plot(moves, np.sqrt(_IDEAL[name] * moves), "k--", label="fair and independent")
            axes.set(xlabel="move", ylabel=name)
    drawing.legend(figure)
    return figure


def _walk_findings(table: pd.DataFrame) -> list[Finding]:
    words = {name: f"{name} (ideally {math.sqrt(c * _MOVES):.2f})" for name, c in _IDEAL.items()}
    return [
        Finding.of(f"{sampler}, {words.get(name, name)}", runs[name])
        for sampler, runs in table.groupby("sampler", sort=False)
        for name in ("overlap", *_IDEAL)
    ]


EXPERIMENTS = [
    Experiment(
        name="rbm-mixing",
        figure="3.1.4",
        shows="how long an RBM's Gibbs chain takes to visit every pattern",
        cost="25 s",
        repeats=20,
        steps=100_000,
        measure=_measure_chains,
        draw=_draw_chains,
        findings=_chain_findings,
    ),
    Experiment(
        name="rbm-random-walk",
        figure="3.1.5",
        shows="random walks steered by an RBM's Gibbs chain",
        cost="1 min",
        repeats=100,
        steps=100_000,
        measure=_measure_rbm_walks,
        draw=_draw_walks,
        findings=_walk_findings,
    ),
    Experiment(
        name="born-random-walk",
        figure="3.1.6",
        shows="random walks steered by a Born machine",
        cost="20 s",
        repeats=100,
        steps=1000,
        measure=_measure_born_walks,
        draw=_draw_walks,
        findings=_walk_findings,
    ),
]
