"""A model that gives each pattern of bits a probability, and is fitted by its likelihood."""

import abc
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from qjax.models.base import Model
from qjax.models.batches import Batch, require_values, weighted
from qjax.numerics.checks import as_numbers
from qjax.numerics.plan import require_memory
from qjax.numerics.sampling import bits_of
from qjax.training import Loss, Trainer, nll
from qjax.training.trainer import Metrics


class BinaryModel(Model):
    """The key of each method here is only for a layer whose solver draws random numbers."""

    floor: ClassVar[float] = 0.0
    """The least probability that the loss counts."""

    @abc.abstractmethod
    def _log_prob(self, rows: Array, state: Any, key: Array | None) -> tuple[Array, Any]:
        """log P of each of (count, width), and the new state."""

    def _exact(self) -> Self:
        return self

    def batch(self, data: Any, weights: Any = None) -> Batch:
        return weighted(data, weights, self.width, binary=True)

    def loss(self, trainer: Trainer, steps: int) -> Loss:
        return Likelihood()

    def log_prob(self, patterns: Any, *, key: Array | None = None) -> Array:
        """log P of each pattern of bits (..., width), as (...)."""
        patterns = self._checked_width(patterns)
        require_values("patterns", patterns, binary=True)
        return _log_prob(self, patterns, key)

    def probs(self, *, key: Array | None = None) -> Array:
        """The probability of every pattern, (2**width,). Column 0 is the lowest bit of an index."""
        if self.width > 30:
            raise MemoryError(f"2**{self.width} patterns are too many to list; use log_prob")
        require_memory(16 * self.width << self.width, "listing every pattern", "use log_prob")
        return jnp.exp(_log_prob(self, bits_of(jnp.arange(2**self.width), self.width), key))

    def overlap(self, data: Any, weights: Any = None, *, key: Array | None = None) -> Array:
        """Σ √(pq) between the model and the data, as `fit` takes it. 1 is a perfect fit."""
        batch = self.batch(data, weights)
        return batch.overlap(_log_prob(self, batch.rows, key))

    def _checked_width(self, patterns: Any) -> Any:
        patterns = as_numbers("patterns", patterns)
        if patterns.shape[-1:] != (self.width,):
            raise ValueError(f"patterns must have shape (..., {self.width}), got {patterns.shape}")
        return patterns


@eqx.filter_jit
def _log_prob(model: BinaryModel, patterns: Array, key: Array | None) -> Array:
    params, state = model._exact().partition()
    rows = patterns.reshape(-1, model.width).astype(float)
    values, _ = params._log_prob(rows, state, key)
    binary = ((rows == 0) | (rows == 1)).all(1)
    return jnp.where(binary, values, jnp.nan).reshape(patterns.shape[:-1])


def scored(log_probs: Array, batch: Batch, floor: float) -> tuple[Array, Metrics]:
    """The negative log-likelihood of a batch, and its metrics."""
    value = nll(log_probs, batch.weights, floor) / len(log_probs)
    return value, {"overlap": batch.overlap(log_probs)}


class Likelihood(eqx.Module):
    """The data's negative log-likelihood: Rudolph's Eqs. 3.3, 3.12 and 4.6."""

    def __call__(
        self, params: BinaryModel, state: Any, batch: Batch, key: Array, step: Array
    ) -> tuple[Array, Any, Metrics]:
        log_probs, state = params._log_prob(batch.rows, state, key)
        value, metrics = scored(log_probs, batch, params.floor)
        return value, state, metrics
