import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from qjax.training import SPSA, fit, start

KEY = jax.random.key(0)


def test_the_estimate_is_a_central_difference_whose_mean_is_the_gradient():
    slope = jnp.array([1.0, -2.0, 0.5])
    trainer = SPSA(optax.sgd(1.0), lambda step: 1 / (step + 1))

    def loss(x, state, batch, key, step):
        return slope @ x + x @ x + x[0] ** 3, state, {}

    carry = start(trainer, jnp.zeros(3))
    step = jax.jit(jax.vmap(lambda key: trainer.step(loss, carry, None, key, jnp.int32(1))))
    after, metrics = step(jax.random.split(KEY, 20000))
    # At a distance c = 1/2, the cube adds c² to the slope, and the square adds 3c² to the value.
    np.testing.assert_allclose(metrics["loss"], 0.75, rtol=1e-6)
    assert set(np.abs(after.params).ravel().tolist()) == {0.25, 1.25, 2.75, 3.75}
    np.testing.assert_allclose(-after.params.mean(0), [1.25, -2, 0.5], atol=0.06)


@pytest.mark.parametrize(("same_noise", "low", "high"), [(True, 0, 1e-4), (False, 1e-3, 0.2)])
def test_it_trains_a_pytree_through_noise_with_no_gradient(same_noise, low, high):
    def loss(params, calls, target, key, step):
        flat = jax.lax.stop_gradient(jnp.append(params["a"], params["b"]))
        noise = 0.1 * jax.random.normal(key)
        return jnp.square(flat - target).sum() + noise, calls + 1, {"calls": calls}

    trainer = SPSA(optax.sgd(0.03), directions=2, same_noise=same_noise)
    params, target = {"a": jnp.zeros(2), "b": 0.0}, jnp.array([1.0, -2.0, 3.0])
    params, history = fit(trainer, loss, params, target, state=0, key=KEY, steps=300)
    assert low <= abs(jnp.append(params["a"], params["b"]) - target).max() < high
    assert history[-1]["calls"] == np.arange(200, 300).mean()


@pytest.mark.parametrize("option", ["perturbation", "directions"])
def test_bad_settings(option):
    with pytest.raises(ValueError, match=f"{option} must be"):
        SPSA(optax.sgd(0.1), **{option: 0})
