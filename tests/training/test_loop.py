import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from qjax.training import CMAES, Diverged, Gradient, Hybrid, fit, start, train

KEY = jax.random.key(0)
PARAMS = {"slope": jnp.zeros(2), "offset": jnp.zeros(())}
X = np.random.default_rng(0).normal(size=(200, 2)).astype("f4")
DATA = (X, X @ np.array([1, -2], "f4") + 0.5)
TRAINERS = {
    "gradient": Gradient(optax.adam(0.05)),
    "cmaes": CMAES(0.3),
    "hybrid": Hybrid({"slope": True, "offset": False}, CMAES(0.3), Gradient(optax.sgd(0.1))),
}


def regression(params, calls, batch, key, step):
    x, y = batch
    error = jnp.square(x @ params["slope"] + params["offset"] - y).mean()
    return error, calls + 1, {"step_number": 1.0 * step}


@pytest.mark.parametrize("name", TRAINERS)
def test_every_trainer_learns_and_blocks_change_nothing(name):
    trainer, options = TRAINERS[name], {"key": KEY, "steps": 300, "batch_size": 32}
    carry = start(trainer, PARAMS, 0)
    (whole,) = train(trainer, regression, carry, DATA, block=1000, **options)
    first = next(train(trainer, regression, carry, DATA, block=70, **options))
    *_, last = train(trainer, regression, first.carry, DATA, first=70, block=40, **options)
    assert eqx.tree_equal(whole.carry, last.carry)
    assert (last.step, last.carry.state, first.metrics["step_number"]) == (300, 300, 34.5)
    params = whole.carry.params
    np.testing.assert_allclose([*params["slope"], params["offset"]], [1, -2, 0.5], atol=2e-3)


def test_hybrid_follows_the_mean_gradient_of_the_best_members():
    seen = []

    def loss(params, state, *_):
        jax.debug.callback(lambda member: seen.append(float(member)), params["evolved"])
        return params["evolved"] * params["rest"], state, {}

    trainer = Hybrid({"evolved": True, "rest": False}, CMAES(1.0, 9, 3), Gradient(optax.sgd(1.0)))
    params, _ = fit(trainer, loss, {"evolved": 0.0, "rest": 2.0}, key=KEY, steps=1)
    assert len(seen) == 9
    assert params["rest"] == pytest.approx(2 - np.mean(sorted(seen)[:3]))


def test_hybrid_leaves_out_nan_members_and_takes_a_custom_vjp():
    @jax.custom_vjp
    def damped(x):
        return x

    damped.defvjp(lambda x: (x, None), lambda _, ct: (ct / 2,))

    def loss(params, state, *_):
        return damped(params["rest"] * jnp.sign(jnp.sqrt(params["evolved"]))), state, {}

    trainer = Hybrid({"evolved": True, "rest": False}, CMAES(1.0, 40, 4), Gradient(optax.sgd(1.0)))
    params, _ = fit(trainer, loss, {"evolved": 0.0, "rest": 2.0}, key=KEY, steps=1)
    assert params["rest"] == pytest.approx(1.5)


@pytest.mark.parametrize("name", TRAINERS)
def test_nan_stops_training_after_the_last_good_block(name):
    def loss(params, state, batch, key, step):
        value, state, _ = regression(params, state, batch, key, step)
        return value * jnp.where(step == 25, jnp.nan, 1), state, {}

    trainer, steps = TRAINERS[name], []
    reports = train(trainer, loss, start(trainer, PARAMS, 0), DATA, key=KEY, steps=50, block=10)
    with pytest.raises(Diverged, match="between steps 20 and 30"):
        steps.extend(report.step for report in reports)
    assert steps == [10, 20]


def test_ragged_data_is_refused():
    with pytest.raises(ValueError, match=r"same rows, got \[3, 200\]"):
        fit(TRAINERS["gradient"], regression, PARAMS, (X, X[:3]), key=KEY, steps=1, batch_size=2)
