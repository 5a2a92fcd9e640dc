import equinox as eqx
import jax
import numpy as np
import pytest
from files import bars
from marks import slow

from qjax import training
from qjax.data import Images, Split
from qjax.layers import HamiltonianLayer, IsingModel
from qjax.models import Autoencoder, Config, SampledError, score
from qjax.models.scores import moments

KEY = jax.random.key(0)


def data(alter=lambda pixels: pixels):
    splits = (bars(300, 0), bars(60, 1))
    return Images(*(Split(alter(x).reshape(-1, 24), y) for x, y in splits), (4, 6))


def fitted(images, **settings):
    config = Config.of(**{"qubits": 3, "hidden": (16, 8), "steps": 500} | settings)
    params, state = eqx.filter_jit(config.model)(*moments(images.train), KEY).partition()
    options = {"key": KEY, "steps": config.steps, "batch_size": config.batch_size}
    params, _ = training.fit(
        config.trainer(params), config.loss(), params, images.train.pixels, state=state, **options
    )
    return Autoencoder.combine(params, state)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"hamiltonian": "diagonal", "shared": True},
        slow({"hamiltonian": "xx", "field": 0.5, "hidden": (), "learning_rate": 0.03}),
        slow({"n_states": 2}),
    ],
    ids=str,
)
def test_learns_to_tell_four_bars_apart(settings):
    metrics = score(fitted(data(), **settings), data())
    assert metrics["label_accuracy"] == 1
    assert metrics["test_mse"] < metrics["mean_image_mse"] / 10


@pytest.mark.parametrize("layer", [{}, slow({"hamiltonian": "diagonal", "n_states": 1})], ids=str)
def test_hybrid_training_learns_most_of_the_bars(layer):
    """Two bars often end on one code, a local optimum that Rudolph reports too (5.2.3)."""
    model = fitted(data(), method="hybrid", qubits=4, hidden=(100, 50), steps=2000, **layer)
    metrics = score(model, data())
    assert metrics["test_mse"] < metrics["mean_image_mse"] / 2


@pytest.mark.slow
def test_inverted_and_dimmed_images_train_as_well():
    for alter in (lambda x: 255 - x, lambda x: x // 8):
        metrics = score(fitted(data(alter), hamiltonian="diagonal"), data(alter))
        assert metrics["test_mse"] < metrics["mean_image_mse"] / 10


@pytest.fixture(scope="module")
def model():
    return Config.of(qubits=2, hidden=(5, 4), shared=True).model(*moments(data().train), KEY)


def test_scores_agree_with_the_public_methods(model):
    images = data()
    test, metrics = images.test.floats(), score(model, images)
    probs, decoded = np.asarray(model.encode(test)), np.asarray(model.reconstruct(test))
    np.testing.assert_allclose(probs.sum(1), 1, atol=1e-5)
    np.testing.assert_allclose(decoded, model.decode(probs.argmax(1)), atol=1e-3)
    assert metrics["test_mse"] == pytest.approx(np.square(decoded - test).mean(), rel=1e-4)
    assert metrics["codes_in_use"] == len(set(probs.argmax(1)))
    codes = np.argmax(model.encode(images.train.floats()), 1)
    guesses = [np.bincount(images.train.labels[codes == c]).argmax() for c in probs.argmax(1)]
    assert metrics["label_accuracy"] == np.mean(guesses == images.test.labels)
    assert model.reconstruct(test[0]).shape == (24,)


def test_hybrid_loss_sends_no_gradient_through_the_layer(model):
    params, state = model.partition()
    gradient = jax.jit(jax.grad(lambda p: SampledError()(p, state, data().test.pixels, KEY, 0)[0]))(
        params
    )
    assert not any(
        leaf.any() for leaf in jax.tree.leaves((gradient.layer, gradient.encoder_biases))
    )
    assert all(weight.any() for weight in gradient.encoder_weights)


def test_hybrid_defaults_are_the_size_of_the_thesis():
    config = Config.of(method="hybrid")
    params, _ = config.model(np.full(784, 0.1), 0.1, KEY).partition()
    evolved, _ = eqx.partition(params, params.evolving())
    assert [w.shape for w in params.encoder_weights] == [(784, 1000), (1000, 50), (50, 6)]
    assert sum(leaf.size for leaf in jax.tree.leaves(evolved)) == 50 * 6 + 50 + 15 + 6 + 6
    assert (config.batch_size, config.steps, config.hamiltonian) == (5, 24_000, "x")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.encode(np.zeros((2, 4, 6))), r"shape \(\.\.\., 24\), got \(2, 4, 6\)"),
        (lambda m: m.encode(np.full(24, 255)), r"in \[0, 1\], got 255"),
        (lambda m: m.reconstruct(np.full(24, np.nan)), "got nan"),
        (lambda m: m.decode([4]), "from 0 to 3, got 4"),
    ],
)
def test_bad_input(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


def test_the_hybrid_loss_tracks_the_codes_in_use_and_favours_the_others():
    model = Config.of(method="hybrid", qubits=2, hidden=(4,)).model(np.full(16, 0.5), 0.1, KEY)
    model = eqx.tree_at(lambda m: m.layer.hamiltonian.fields, model, np.full(2, 30, np.float32))
    (params, state), images = model.partition(), np.eye(5, 16, dtype=np.float32)
    loss = jax.jit(lambda state: SampledError()(params, state, images, KEY, 0))
    first, state, _ = loss(state)
    np.testing.assert_allclose(state[0].usage, [0.995, 0.995, 0.995, 1.015], atol=1e-4)
    assert loss(state)[0] > first


@pytest.mark.slow
@pytest.mark.parametrize(("binary", "share"), [(True, 0.02), (False, 0.15)])
def test_cmaes_alone_trains_the_shallow_autoencoder(binary, share):
    """Rudolph's 6c-4q on random sets of six. The error is a share of the mean image's."""
    errors = []
    for seed in range(5):
        key, rows = jax.random.key(seed), np.random.default_rng(seed).random((6, 6))
        rows = rows.round() if binary else rows
        model = Autoencoder.of(HamiltonianLayer(IsingModel(4, key=key)), rows, key=key)
        model, history = model.fit(rows, "cmaes", key=key)
        each = np.square(rows[:, None] - np.asarray(model.codebook())).mean(-1)
        expected = (np.asarray(model.encode(rows)) * each).sum(1).mean()
        assert history[-1]["mse"] == pytest.approx(expected, abs=2e-3)
        errors.append(expected / rows.var(0).mean())
    assert np.mean(errors) < share
