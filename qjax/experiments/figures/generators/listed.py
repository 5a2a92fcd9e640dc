"""Generators with so few outputs that a training set is the probability of every pattern."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from qjax.layers import ExactSolver, HamiltonianLayer, IsingModel, QubitLayer, code_spins
from qjax.layers.hamiltonian import Kind
from qjax.models import Generator
from qjax.models.batches import Batch
from qjax.numerics import linalg
from qjax.numerics.batching import folding, in_chunks, unfused
from qjax.numerics.plan import plan
from qjax.sweeps import Run
from qjax.training import CMAES
from qjax.training.trainer import Metrics

MOST_SAMPLES = 1024
STEP_SIZE = 0.1
"""CMA-ES's first step. Chapter 4 gives none, so this is the one in section 3.2.3."""


def training_set(key: Array, probs: Array, samples: Array | float) -> Array:
    """Each pattern's share of that many draws. The number may be traced: one program has all."""
    key = jax.random.fold_in(key, jnp.asarray(samples, int))
    draws = jax.random.choice(key, len(probs), (MOST_SAMPLES,), p=probs)
    counted = (jnp.arange(MOST_SAMPLES) < samples) / samples
    return jnp.bincount(draws, counted, length=len(probs))


def random_set(key: Array, width: int, samples: Array | float) -> Array:
    return training_set(key, jnp.full(2**width, 2.0**-width), samples)


def ising_layer(key: Array, qubits: int, kind: Kind, n_states: int | None = None) -> QubitLayer:
    return HamiltonianLayer(IsingModel(qubits, kind, key=key), ExactSolver(n_states=n_states))


def _products(ones: Array, zeros: Array) -> Array:
    """From each bit's chances (bits, ...), those of every pattern of them (2**bits, ...)."""
    table = jnp.ones_like(ones[:1])
    for one, zero in zip(ones, zeros, strict=True):
        table = jnp.concatenate([table * zero, table * one])
    return table


def _scores(codes: Array, weights: Array, biases: Array, target: Array) -> tuple[Array, Array]:
    """The negative log-likelihood and the overlap. Every array has its lanes last."""
    qubits, width, lanes = weights.shape
    spins = code_spins(jnp.arange(2**qubits), qubits)
    logits = sum((weights[i, :, None] * spins[:, i, None] for i in range(qubits)), biases[:, None])
    ones, zeros = unfused(lambda x: (jax.nn.sigmoid(x), jax.nn.sigmoid(-x)), logits)
    half = width // 2
    low = _products(ones[:half], zeros[:half]) * jnp.exp(codes)
    high = _products(ones[half:], zeros[half:])
    probs = linalg.product(high, low.swapaxes(0, 1)).reshape(-1, lanes)
    logs = jnp.log(jnp.maximum(probs, jnp.finfo(probs.dtype).tiny))
    return -(target * logs).sum(0), jnp.sqrt(target * probs).sum(0)


def listed_likelihood(
    model: Generator, state: Any, batch: Batch, key: Array, step: Array
) -> tuple[Array, Any, Metrics]:
    """`Likelihood`, for a batch that lists every pattern in order and a decoder of one layer.

    Given the code, the two halves of a pattern are independent. So the sum over codes is one small
    matrix product, and takes no exponential for each pair of a code and a pattern.
    """
    codes, state = model.layer(None, state, key)
    (weights,), (biases,) = model.decoder.weights, model.decoder.biases
    target = batch.weights / len(batch.weights)
    lanes = plan().entries(16 * target.size * target.dtype.itemsize)
    scores = folding(functools.partial(in_chunks, _scores, lanes))
    value, overlap = scores(codes[None], weights[None], biases[None], target[None])
    return value[0], state, {"overlap": overlap[0]}


def trained(
    layer: QubitLayer, target: Array, key: Array, steps: int, trainer: str = "cmaes"
) -> Run:
    """A generator's run on the chances of all patterns, by "cmaes" or by "gradient"."""

    def score(model: Generator) -> Metrics:
        log_probs = model.log_prob(batch.rows)
        return {"loss": -batch.mean(log_probs), "overlap": batch.overlap(log_probs)}

    model = Generator(layer, len(target).bit_length() - 1, key=key)
    batch = model.batch(target)
    if trainer == "gradient":
        return model.run(target, "gradient", steps=steps, score=score)
    return model.run(target, CMAES(STEP_SIZE), steps=steps, loss=listed_likelihood, score=score)
