"""The Born machine and the Boltzmann machine."""

import equinox as eqx
import jax
import numpy as np
import optax
import pytest
import reference
from marks import slow

import qjax
from qjax.circuits import layered_ansatz
from qjax.data import bars_and_stripes, binomial_probs
from qjax.layers import VQE, CircuitLayer, ExactSolver, HamiltonianLayer, IsingModel, VQESolver
from qjax.models import BoltzmannMachine, BornMachine, Likelihood, MomentMatching, random_walk
from qjax.training import Gradient

KEY = jax.random.key(0)
BARS = np.asarray(bars_and_stripes())
BARS_PROBS = np.bincount(BARS @ 2 ** np.arange(4), minlength=16) / 4
DESCENT = Gradient(optax.sgd(0.1))


def machine(kind, n=4, solver=None, hidden=0, row=None):
    """`row` has the coefficients, in the order of `reference.model`."""
    ising = IsingModel(n, kind, key=KEY)
    if row is not None:
        parts = np.split(np.asarray(row), np.cumsum([len(ising.couplings), n]))
        ising = jax.tree.unflatten(jax.tree.structure(ising), [p for p in parts if p.size])
    return BoltzmannMachine(HamiltonianLayer(ising, solver or ExactSolver()), hidden)


def coefficients(model):
    return np.concatenate(jax.tree.leaves(model.layer))


def exact_overlap(model, kind, n_states=None):
    matrix = reference.dense(reference.model(kind, 4), coefficients(model))
    return np.sqrt(reference.probs(matrix, 1.0, n_states) * BARS_PROBS).sum()


@pytest.fixture(scope="module")
def born():
    return BornMachine(CircuitLayer.layered(4, 2, key=KEY)).fit(BARS, key=KEY)[0]


def test_the_born_machine_learns_bars_and_stripes(born):
    assert born.overlap(BARS) > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "shots"), [("cmaes", None), ("cmaes", (1000,)), ("gradient", (1000, "shift"))]
)
def test_the_born_machine_learns_them_in_other_ways(trainer, shots):
    layer = CircuitLayer.layered(4, 2, key=KEY)
    model = BornMachine(layer.with_shots(*shots) if shots else layer)
    assert model.fit(BARS, trainer, key=KEY)[0].overlap(BARS) > 0.99


def test_its_walk_follows_the_closed_forms(born):
    """Eqs. 3.7 and 3.8. They hold for large t, so this takes 100 steps."""
    walk = random_walk(born.sample(1000 * 100, key=KEY).reshape(1000, 100, 4))
    for lengths, expected in (walk.drift, 200 / np.pi), (walk.distance, 800 / np.pi):
        last = np.asarray(lengths)[:, -1]
        assert abs(last.mean() - expected**0.5) < 3 * last.std() / len(last) ** 0.5


@pytest.mark.parametrize("target", [BARS_PROBS, slow("binomials")], ids=["bars", "binomials"])
def test_its_samples_agree_with_aers(born, target):
    aer = pytest.importorskip("qiskit_aer")
    if isinstance(target, str):  # Bars and stripes look the same with the qubits reversed.
        target = np.asarray(binomial_probs(4, [0.2, 0.7], [0.7, 0.3]))
        born, _ = born.fit(target, key=KEY)
    circuit = qjax.to_qiskit(born.layer.circuit.substitute(born.layer.params))
    circuit.measure_all()
    shots = 20_000
    counts = aer.AerSimulator(seed_simulator=0).run(circuit, shots=shots).result().get_counts()
    theirs = np.array([counts.get(f"{i:04b}", 0) for i in range(16)])
    ours = np.bincount(np.asarray(born.sample(shots, key=KEY)) @ 2 ** np.arange(4), minlength=16)
    assert (abs(ours - theirs) <= 4 * np.sqrt(ours + theirs)).all()
    assert np.sqrt(theirs / shots * target).sum() > 0.99


@pytest.mark.parametrize(
    ("kind", "trainer", "loss"),
    [
        ("diagonal", DESCENT, MomentMatching()),
        *(slow(kind, t, None) for kind in ("diagonal", "x", "xx") for t in ("gradient", "cmaes")),
    ],
)
def test_the_boltzmann_machine_learns_bars_and_stripes(kind, trainer, loss):
    model, _ = machine(kind).fit(BARS, trainer, key=KEY, loss=loss)
    assert exact_overlap(model, kind) > 0.99
    np.testing.assert_array_equal(model.complete(np.where([1, 1, 0, 0], BARS, -1)), BARS)


@pytest.mark.parametrize(
    ("kind", "loss", "hidden"),
    [
        ("diagonal", MomentMatching(), 1),
        slow("diagonal", MomentMatching(), 0),
        slow("x", Likelihood(), 1),
        slow("xx", Likelihood(), 0),
    ],
)
def test_gradients_match_finite_differences(x64, kind, loss, hidden):
    rng, labels = np.random.default_rng(0), reference.model(kind, 3)
    row, target = rng.normal(size=len(labels)), rng.dirichlet(np.ones(8 >> hidden))

    def expected(row):
        probs = reference.probs(reference.dense(labels, row))
        return -target @ np.log(probs.reshape(-1, len(target)).sum(0))

    model = machine(kind, 3, hidden=hidden, row=row)
    value = jax.jit(jax.value_and_grad(lambda m, batch: loss(m, None, batch, KEY, 0)[0]))
    value, gradient = value(model, model.batch(target))
    assert value == pytest.approx(expected(row), abs=1e-10)
    np.testing.assert_allclose(coefficients(gradient), reference.gradient(expected, row), atol=1e-8)


@pytest.mark.slow
def test_eq_3_13_steps_by_the_difference_of_moments_and_holds_the_x_fields():
    labels = reference.model("x", 4)
    row = np.random.default_rng(0).normal(size=len(labels)).astype(np.float32)
    probs = reference.probs(reference.dense(labels, row), n_states=3)
    moments = np.array([np.diag(reference.string(p)) @ (BARS_PROBS - probs) for p in labels])
    model = machine("x", solver=ExactSolver(n_states=3), row=row)
    model, _ = model.fit(BARS, DESCENT, key=KEY, steps=1, loss=MomentMatching())
    np.testing.assert_allclose(coefficients(model), row - 0.1 * moments, atol=1e-5)


@pytest.mark.slow
def test_hidden_qubits_learn_a_parity_that_pairs_cannot():
    even = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    plain, _ = machine("diagonal", 3).fit(even, key=KEY)
    wider, _ = machine("diagonal", 5, hidden=2).fit(even, key=KEY)
    assert plain.overlap(even) == pytest.approx(0.5**0.5, abs=1e-3)
    assert wider.overlap(even) > 0.99
    assert wider.complete([[1, 1, -1], [-1, 0, 1]]).tolist() == [[1, 1, 0], [1, 0, 1]]
    assert (np.asarray(wider.sample(key=KEY)).sum(1) % 2).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize(
    "solver",
    [ExactSolver(n_states=3), VQESolver(VQE(layered_ansatz(4, 0), 3))],
    ids=["exact", "vqe"],
)
def test_three_diagonal_states_never_pass_root_three_quarters(solver):
    """Rudolph's 3.2.5: three product states can hold only three of the four patterns."""
    model, overlaps = machine("diagonal", solver=solver), []
    for seed in range(60):
        key = jax.random.key(seed)
        model, _ = model.fit(BARS, DESCENT, key=key, steps=1, loss=MomentMatching())
        energies = np.diag(reference.dense(reference.model("diagonal", 4), coefficients(model)))
        if np.diff(np.sort(energies))[2] > 1e-3:
            overlaps.append(model.overlap(BARS, key=key))
    assert len(overlaps) > 40
    assert 0.85 < max(overlaps) < 0.75**0.5 + 1e-4


@pytest.mark.slow
def test_without_a_gap_the_level_at_the_cut_is_shared_and_passes_that_bound():
    row = np.array([0, 0, 1, 1, 0, 0, 0, 0, 0, 0], np.float32)  # Z0 Z3 + Z1 Z2
    model = machine("diagonal", solver=ExactSolver(n_states=3), row=row)
    assert model.overlap(BARS) == pytest.approx(1, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["diagonal", "x"])
def test_clamping_conditions_on_the_known_bits(kind):
    """As its fields grow, H is confined to the states that fit: for a diagonal H, a conditional."""
    labels = reference.model(kind, 3)
    row = np.random.default_rng(1).normal(size=len(labels)).astype(np.float32)
    fitting, expected = [1, 3], np.zeros(8)
    expected[fitting] = reference.probs(reference.dense(labels, row)[np.ix_(fitting, fitting)])
    clamped = machine(kind, 3, row=row).clamped([1, -1, 0])
    np.testing.assert_allclose(clamped.probs(), expected, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "trainer"), [("x", "gradient"), ("xx", "cmaes")])
def test_a_density_matrix_gives_back_its_hamiltonian(kind, trainer):
    labels = reference.model(kind, 3)
    row = np.random.default_rng(2).uniform(-1, 1, len(labels))
    target = reference.state(reference.dense(labels, row), beta=0.7)
    model, history = machine(kind, 3, ExactSolver(0.7)).fit_state(target, trainer, key=KEY)
    np.testing.assert_allclose(coefficients(model), row, atol=1e-2)
    assert history[-1]["loss"] < 1e-4 < history[0]["loss"]


def test_the_loss_has_rudolphs_floor():
    model = machine("diagonal", 2, row=np.float32([0, 20, 20]))
    loss = eqx.filter_jit(Likelihood())
    assert loss(model, None, model.batch([[0, 1]]), KEY, 0)[0] == pytest.approx(-np.log(1e-8))
    assert model.log_prob([0, 1]) == pytest.approx(-40)
