"""The training baselines: `eigh`, stock evosax and stock optax, each under one `scan`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from evosax.algorithms import CMA_ES
from jax import Array

from benchmarks import plain


def spins(n: int) -> np.ndarray:
    return 2.0 * ((np.arange(2**n)[:, None] >> np.arange(n)) & 1) - 1


def ising_parts(layer: dict[str, Array], shift: Array | float = 0) -> dict[str, Array]:
    n = len(layer["z"])
    zz = jnp.zeros((n, n)).at[np.triu_indices(n, 1)].set(layer["zz"])
    return {"zz": zz, "z": layer["z"] + shift, "x": layer["x"]}


def _log_probs(layer: dict[str, Array], shifts: Array) -> Array:
    with jax.default_matmul_precision("highest"):
        return jnp.log(
            jax.vmap(lambda shift: plain.probs(ising_parts(layer, shift)))(shifts) + 1e-26
        )


def _mlp(weights: Any, biases: Any, x: Array) -> Array:
    for weight, bias in zip(weights[:-1], biases, strict=False):
        x = jax.nn.leaky_relu(x @ weight + bias, 0.1)
    return x @ weights[-1]


def _decode(weights: Any, biases: Any, mean: Array, codes: Any) -> Array:
    start = jax.scipy.special.logit(jnp.clip(mean, 1e-3, 1 - 1e-3))
    return jax.nn.sigmoid(_mlp(weights, biases, codes) + biases[-1] + start)


def _layer_of(model: Any) -> dict[str, Array]:
    h = model.layer.hamiltonian
    return {"zz": h.couplings, "z": h.fields, "x": h.learned}


def _scanned(step: Callable, steps: int, batch: int) -> Callable[[Any, Array], Any]:
    def run(carry: Any, data: Array) -> Any:
        def one(carry: Any, key: Array) -> tuple[Any, Array]:
            batch_key, key = jax.random.split(key)
            rows = jax.random.randint(batch_key, (batch,), 0, len(data))
            return step(carry, data[rows] / 255, key)

        return jax.lax.scan(one, carry, jax.random.split(jax.random.key(0), steps))

    return run


def gradient(model: Any, steps: int, batch: int, done: float) -> tuple[Callable, Any]:
    """Gradient steps on qjax's loss, from a model's weights. Returns run(carry, data), carry."""
    params = {
        "encoder": (model.encoder_weights, model.encoder_biases),
        "decoder": (model.decoder_weights, model.decoder_biases),
        "layer": _layer_of(model),
    }
    mean, variance, adam = model.mean_image, model.variance, optax.adam(1e-3)

    def loss(p: Any, x: Array) -> Array:
        decoded = _decode(*p["decoder"], mean, spins(model.layer.n_qubits))

        def distances(x: Array) -> Array:
            return (x**2).sum(1, keepdims=True) - 2 * x @ decoded.T + (decoded**2).sum(1)

        clean = jax.lax.stop_gradient(distances(x))
        x += 0.6 * jnp.roll(jax.lax.stop_gradient(x - decoded[clean.argmin(1)]), 1, 0)
        errors = distances(x) / clean.min(1).mean()
        log_p = _log_probs(p["layer"], _mlp(*p["encoder"], (x - mean) / (6 * variance**0.5)))
        assigned = jax.lax.stop_gradient(jax.nn.softmax(-errors / 0.02))
        clustering = assigned * (errors - 0.07 * log_p)
        return ((1 - done) * clustering + done * jnp.exp(log_p) * errors).sum(1).mean()

    def step(carry: Any, x: Array, key: Array) -> tuple[Any, Array]:
        value, grads = jax.value_and_grad(loss)(carry[0], x)
        updates, state = adam.update(grads, carry[1])
        return (optax.apply_updates(carry[0], updates), state), value

    return _scanned(step, steps, batch), (params, adam.init(params))


def hybrid(model: Any, steps: int, batch: int, population: int) -> tuple[Callable, Any]:
    """Rudolph's hybrid steps, from a qjax model's weights. Returns run(carry, data), carry."""
    evolved = {"w": model.encoder_weights[-1], "b": model.decoder_biases[0], **_layer_of(model)}
    rest = (model.encoder_weights[:-1], model.decoder_biases[1:])
    mean, variance, adam = model.mean_image, model.variance, optax.adamw(1e-3, weight_decay=0.3)
    strategy = CMA_ES(population, evolved)
    rates = strategy.default_params.replace(std_init=jnp.float32(0.02))
    table = jnp.asarray(spins(model.layer.n_qubits))

    def error(rest: Any, member: Any, codes: Array, x: Array) -> Array:
        weights = [w.T for w in (*rest[0], member["w"])[::-1]]
        return jnp.square(_decode(weights, (member["b"], *rest[1]), mean, table[codes]) - x).mean()

    def step(carry: Any, x: Array, key: Array) -> tuple[Any, Array]:
        rest, adam_state, search = carry
        ask_key, sample_key = jax.random.split(key)
        members, search = strategy.ask(ask_key, search, rates)

        def sample(member: Any) -> Array:
            centred = (x - mean) / (6 * variance**0.5)
            shifts = _mlp((*rest[0], member["w"]), model.encoder_biases, centred)
            return jax.random.categorical(sample_key, _log_probs(member, shifts))

        codes = jax.vmap(sample)(members)
        errors = jax.vmap(error, (None, 0, 0, None))
        fitness = errors(rest, members, codes, x)
        best = jax.tree.map(lambda a: a[jnp.argsort(fitness)[: population // 2]], (members, codes))
        grads = jax.grad(lambda rest: errors(rest, *best, x).mean())(rest)
        updates, adam_state = adam.update(grads, adam_state, rest)
        search, _ = strategy.tell(key, members, fitness, search, rates)
        return (optax.apply_updates(rest, updates), adam_state, search), fitness.mean()

    search = strategy.init(jax.random.key(0), evolved, rates)
    return _scanned(step, steps, batch), (rest, adam.init(rest), search)


def evolve(loss: Callable, example: Any, steps: int, population: int) -> Callable:
    """One whole CMA-ES run on `loss(params, data)`, as run(params, data, key)."""
    strategy = CMA_ES(population, example)
    rates = strategy.default_params.replace(std_init=jnp.float32(0.1))

    def run(params: Any, data: Array, key: Array) -> Any:
        def step(search: Any, key: Array) -> tuple[Any, None]:
            members, search = strategy.ask(key, search, rates)
            fitness = jax.vmap(loss, (0, None))(members, data)
            return strategy.tell(key, members, fitness, search, rates)[0], None

        search = strategy.init(key, params, rates)
        return jax.lax.scan(step, search, jax.random.split(key, steps))[0].mean

    return run
