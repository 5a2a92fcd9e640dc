"""Training steps, in time per step."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import qjax
from benchmarks import plain, plain_training
from benchmarks.timing import Row, compare, compiled
from qjax import training
from qjax.data import packed_mnist
from qjax.models import Autoencoder, Config
from qjax.models.scores import moments


def autoencoder(name: str, method: str, seed: int, **settings: Any) -> Callable[[], str]:
    """Steps a quarter of the way through a default run, when the encoder's fields have grown."""
    config = Config.of(method=method, batch_size=5 if method == "hybrid" else 128, **settings)
    split, key = packed_mnist().train, jax.random.key(seed)
    params, state = config.model(*moments(split), key).partition()
    trainer, data, first = config.trainer(params), jnp.asarray(split.pixels), config.steps // 4

    def steps(count: int, begin: int, carry: training.Carry, data: jax.Array) -> Any:
        bounds = jnp.int32(begin), jnp.int32(begin + count)
        return training.advance(
            trainer, config.loss(), carry, data, key, *bounds, config.batch_size
        )

    carry, _ = steps(first, 0, training.start(trainer, params, state), data)
    model = Autoencoder.combine(carry.params, carry.state)
    if method == "hybrid":
        count, target = 100, 4
        baseline, start = plain_training.hybrid(model, count, config.batch_size, population=21)
    else:
        count, target = 20, 2
        baseline, start = plain_training.gradient(model, count, config.batch_size, done=0.25)
    jax.clear_caches()
    ours = compiled(functools.partial(steps, count, first), carry, data)
    theirs = compiled(baseline, start, data)
    return functools.partial(compare, name, theirs, ours, count=count, target=target)


def _generator_sweep(name: str, seed: int) -> Callable[[], str]:
    """Independent CMA-ES runs that fit 3 qubits and 6 visible units to 8 random patterns."""
    runs, steps, population = 256 if jax.default_backend() == "cpu" else 4096, 40, 14
    rng = np.random.default_rng(seed)
    shapes = {"zz": (3,), "z": (3,), "x": (3,), "w": (3, 6), "b": (6,)}
    params = {k: jnp.asarray(rng.normal(size=(runs, *shape))) for k, shape in shapes.items()}
    data = jnp.asarray(rng.choice([-1.0, 1.0], (runs, 8, 6)))
    keys = jax.random.split(jax.random.key(seed), runs)

    def nll(probs: Callable, p: Any, patterns: jax.Array) -> jax.Array:
        logits = plain_training.spins(3) @ p["w"] + p["b"]
        given_code = (patterns + 1) / 2 @ logits.T - jax.nn.softplus(logits).sum(1)
        return -jnp.log(jnp.exp(given_code) @ probs(plain_training.ising_parts(p))).mean()

    def loss(p: Any, state: None, patterns: jax.Array, *_: Any) -> tuple:
        return nll(lambda parts: qjax.thermal_probs(qjax.ising(**parts)), p, patterns), state, {}

    def ours(p: Any, patterns: jax.Array, key: jax.Array) -> Any:
        trainer = training.CMAES(0.1, population)
        carry = training.start(trainer, p)
        return training.advance(trainer, loss, carry, patterns, key, 0, steps)[0].params

    example = jax.tree.map(lambda a: a[0], params)
    baseline = plain_training.evolve(
        functools.partial(nll, plain.probs), example, steps, population
    )
    with jax.default_matmul_precision("highest"):
        programs = [compiled(jax.vmap(run), params, data, keys) for run in (baseline, ours)]
    return functools.partial(compare, name, *programs, count=runs * steps, target=4)


def rows(seed: int) -> Iterator[tuple[str, Row]]:
    for name, row in {
        "hybrid step, 784c-1000c-50c-6q, batch 5": functools.partial(autoencoder, method="hybrid"),
        "gradient step, 784c-512c-128c-6q, batch 128": functools.partial(
            autoencoder, method="gradient"
        ),
        "CMA-ES step of a 3q-6c generator, per run": _generator_sweep,
    }.items():
        yield name, functools.partial(row, name, seed=seed)
