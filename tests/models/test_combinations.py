"""Every model, with every layer and trainer that suit it."""

import itertools

import equinox as eqx
import jax
import numpy as np
import pytest
from marks import slow

import qjax
from qjax import layers, models
from qjax.circuits import layered_ansatz

KEY = jax.random.key(0)
PAIRS = np.array([[0, 1], [1, 0]])
IMAGES = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1]])

HAMILTONIANS = {
    "diagonal": ("diagonal", layers.ExactSolver()),
    "x": ("x", layers.ExactSolver()),
    "truncated xx": ("xx", layers.ExactSolver(n_states=2)),
    "thermofield": ("x", layers.ThermofieldSolver()),
    "coupled": ("x", layers.CoupledSolver()),
    "vqe": ("x", layers.VQESolver(layers.VQE(layered_ansatz(2, 1), 2, steps=60, starts=1))),
}
CIRCUITS = {"circuit": None, "shots": (500,), "shifted shots": (500, "shift")}
LAYERS = [*HAMILTONIANS, *CIRCUITS]
TRAINERS = ["gradient", "cmaes", "spsa", "hybrid"]

SUITED = {
    "born": ([*CIRCUITS, "x"], TRAINERS[:3]),
    "boltzmann": (HAMILTONIANS, [*TRAINERS[:3], "moments"]),
    "rbm": ([None], [*TRAINERS[:3], "divergence"]),
    "generator": (LAYERS, TRAINERS),
    "autoencoder": (LAYERS, TRAINERS),
    "gan": (LAYERS, ["gradient", "hybrid"]),
}
LOSSES = {"moments": models.MomentMatching(), "divergence": models.ContrastiveDivergence()}
QUICK = {
    ("born", "shots", "spsa"),
    ("boltzmann", "diagonal", "moments"),
    ("generator", "diagonal", "hybrid"),
    ("autoencoder", "diagonal", "cmaes"),
    ("gan", "diagonal", "gradient"),
}
CASES = [
    case if case in QUICK else slow(*case)
    for name, choices in SUITED.items()
    for case in itertools.product([name], *choices)
    if not (case[1] in ("vqe", "shots") and case[2] == "gradient")
]


def qubit_layer(name, takes_inputs):
    if name in HAMILTONIANS:
        kind, solver = HAMILTONIANS[name]
        return layers.HamiltonianLayer(layers.IsingModel(2, kind, key=KEY), solver)
    if takes_inputs:
        layer = layers.CircuitLayer.rotations(2, "entangling", key=KEY)
    else:
        layer = layers.CircuitLayer.layered(2, 1, key=KEY)
    return layer.with_shots(*CIRCUITS[name]) if CIRCUITS[name] else layer


def untrained(name, layer, trainer):
    if name == "rbm":
        return models.RestrictedBoltzmannMachine(2, 2, key=KEY), PAIRS
    layer = qubit_layer(layer, name == "autoencoder")
    hidden = (8,) if trainer == "hybrid" else ()
    return {
        "born": lambda: (models.BornMachine(layer), PAIRS),
        "boltzmann": lambda: (models.BoltzmannMachine(layer), PAIRS),
        "generator": lambda: (models.Generator(layer, 6, key=KEY), IMAGES),
        "autoencoder": lambda: (models.Autoencoder.of(layer, IMAGES, hidden, key=KEY), IMAGES),
        "gan": lambda: (models.GAN(layer, 6, (16,), key=KEY), IMAGES),
    }[name]()


def shortfall(model, data):
    """1 - overlap with the data, counting the samples that are within 0.25 of a row everywhere."""
    samples = np.asarray(model.sample(4000, key=KEY), float)
    rows, counts = np.unique(data, axis=0, return_counts=True)
    shares = (abs(samples[:, None] - rows) < 0.25).all(-1).mean(0)
    return 1 - np.sqrt(shares * counts / len(data)).sum()


@pytest.mark.parametrize(("name", "layer", "trainer"), CASES)
def test_it_learns_samples_saves_and_loads(name, layer, trainer, tmp_path):
    before, data = untrained(name, layer, trainer)
    loss, steps = LOSSES.get(trainer), 150 if (layer, trainer) == ("vqe", "cmaes") else 1000
    after, history = before.fit(
        data, "gradient" if loss else trainer, key=KEY, steps=steps, loss=loss
    )
    assert history[-1]["step"] == steps
    assert shortfall(after, data) < min(0.05, shortfall(before, data) / 3)
    assert layer is None or not eqx.tree_equal(after.layer, before.layer)

    after.save(tmp_path / "model")
    loaded = qjax.load(tmp_path / "model")
    assert eqx.tree_equal(loaded, after)
    np.testing.assert_array_equal(loaded.sample(4000, key=KEY), after.sample(4000, key=KEY))
