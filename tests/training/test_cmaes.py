import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from marks import slow

from qjax.training import CMAES, advance, fit, start

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import cma

KEY = jax.random.key(0)
FUNCTIONS = {
    "sphere": lambda x: (x**2).sum(),
    "ellipsoid": lambda x: (10 ** np.linspace(0, 6, len(x)) * x**2).sum(),
    "rosenbrock": lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(),
}


def as_loss(function):
    return lambda params, state, *_: (function(params), state, {})


def pycma_evaluations(function, x, seed, options):
    options = {"AdaptSigma": cma.sigma_adaptation.CMAAdaptSigmaCSA, **options}
    search = cma.CMAEvolutionStrategy(x, 0.5, {"seed": seed, "verbose": -9, **options})
    while function(search.mean) > 1e-8 and search.countiter < 1500:
        members = search.ask()
        search.tell(members, [function(member) for member in members])
    return search.countevals


@pytest.mark.parametrize(
    ("name", "size", "population", "parents"),
    [
        ("sphere", 10, 10, 5),
        slow("ellipsoid", 10, 10, 5),
        ("rosenbrock", 10, 10, 5),
        ("ellipsoid", 10, 20, 4),
        ("ellipsoid", 24, 13, 6),  # large enough for the covariance to be refreshed lazily
    ],
)
def test_as_many_evaluations_as_pycma(name, size, population, parents, x64):
    function, trainer = FUNCTIONS[name], CMAES(0.5, population, parents)
    x = np.zeros(size) if name == "rosenbrock" else np.ones(size)

    def evaluations(key):
        def generation(carry, step):
            key_now = jax.random.fold_in(key, step)
            carry, _ = trainer.step(as_loss(function), carry, None, key_now, step)
            return carry, function(carry.params)

        _, values = jax.lax.scan(generation, start(trainer, x), jnp.arange(1500))
        return population * jnp.where(values.min() <= 1e-8, jnp.argmax(values <= 1e-8) + 1, 1e9)

    ours = np.median(jax.jit(jax.vmap(evaluations))(jax.random.split(KEY, 7)))
    options = {"popsize": population, "CMA_mu": parents}
    theirs = np.median([pycma_evaluations(function, x, seed, options) for seed in range(1, 6)])
    assert 0.75 < ours / theirs < 1.25


def test_step_size_wanders_on_constant_fitness():
    trainer, loss = CMAES(1.0), as_loss(lambda x: 0 * x.sum())
    carry = start(trainer, jnp.zeros(10))
    runs = jax.vmap(lambda key: advance(trainer, loss, carry, None, key, 0, 50)[0].optimiser.std)
    sizes = np.log(runs(jax.random.split(KEY, 32)))
    assert abs(sizes.mean()) < 0.5
    assert np.abs(sizes).max() < 3


def test_members_that_score_nan_are_ranked_last():
    loss = as_loss(lambda x: jnp.where(x[0] > 1.5, jnp.nan, ((x - 1) ** 2).sum()))
    x, _ = fit(CMAES(0.5, 20), loss, jnp.zeros(3), key=KEY, steps=80)
    np.testing.assert_allclose(x, 1, atol=1e-3)


def test_a_converged_run_stays_put():
    x, _ = fit(CMAES(), as_loss(lambda x: ((x - 1) ** 2).sum()), jnp.zeros(3), key=KEY, steps=5000)
    np.testing.assert_allclose(x, 1, atol=1e-5)


def test_pytrees_and_scheduled_step_sizes():
    params = {"a": jnp.zeros((2, 2)), "b": 0.0}
    loss = as_loss(lambda p: ((p["a"] - 1) ** 2).sum() + (p["b"] + 1) ** 2)
    trainer = CMAES(lambda step: 0.5 * 0.95**step)
    params, history = fit(trainer, loss, params, key=KEY, steps=100, block=1)
    np.testing.assert_allclose([*params["a"].ravel(), -params["b"]], 1, atol=1e-2)
    assert history[50]["step_size"] == pytest.approx(0.5 * 0.95**50, rel=0.5)


def test_the_refresh_stays_a_branch_under_vmap():
    trainer, loss = CMAES(), as_loss(FUNCTIONS["sphere"])
    carry = start(trainer, jnp.ones(40))
    runs = jax.vmap(lambda key: advance(trainer, loss, carry, None, key, 0, 9))
    assert " cond[" in str(jax.make_jaxpr(runs)(jax.random.split(KEY, 2)))


def test_equal_trainers_share_one_compilation(compilations):
    loss, x = as_loss(FUNCTIONS["sphere"]), jnp.ones(4)
    first = fit(CMAES(0.3), loss, x, key=KEY, steps=3)
    compilations.clear()
    assert fit(CMAES(0.3), loss, x, key=KEY, steps=3)[1] == first[1]
    assert not compilations


@pytest.mark.parametrize(
    ("settings", "size", "message"),
    [
        ({"step_size": 0.0}, 2, "step_size must be positive"),
        ({"population": 1}, 2, "population must be at least 2"),
        ({"population": 6, "parents": 6}, 2, "parents must be from 1 to 5"),
        ({}, 10**6, "covariance of 1,000,000 parameters"),
    ],
)
def test_bad_settings(settings, size, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        start(CMAES(**settings), jnp.zeros(size))
