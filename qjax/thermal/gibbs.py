"""The kernel for the full Gibbs state. Its input is β times the coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from qjax.numerics.batching import in_chunks
from qjax.numerics.plan import plan
from qjax.operators import Action, Terms
from qjax.thermal import chebyshev, smooth, squaring
from qjax.thermal.readouts import Expectations, Probabilities, Readout


class Saved(NamedTuple):
    log_z: Array
    values: Array


@dataclass(frozen=True)
class Gibbs:
    """A readout of exp(-H) / Z."""

    terms: Terms
    readout: Readout
    by_series: bool

    def forward(self, x: Array) -> tuple[Array, Saved]:
        solve = chebyshev.solve if self.by_series else squaring.solve
        values, log_z = self._chunked(lambda h: solve(h, self.readout), x)
        return values, Saved(log_z, values)

    def push(self, x: Array, saved: Saved, tangent: Array) -> Array:
        return self._respond(x, Expectations(self.terms), tangent, self.readout, saved)

    def pull(self, x: Array, saved: Saved | None, cotangent: Array) -> Array:
        return self._respond(x, self.readout, cotangent, Expectations(self.terms), saved)

    def smooth(self, x: Array) -> Array:
        return smooth.gibbs(self.terms, self.readout, x)

    def _respond(
        self, x: Array, source: Readout, values: Array, readout: Readout, saved: Saved | None
    ) -> Array:
        if not self.by_series:
            return self._chunked(lambda h, v: squaring.respond(h, source, v, readout), x, values)
        safe = jnp.ones(len(x), bool)
        if saved and isinstance(source, Probabilities):
            # The series errs in proportion to the largest cotangent. If that sits on a rare state,
            # as in a log-likelihood, the error would swamp the answer.
            typical = (jnp.abs(values) * saved.values).sum(-1)
            safe = ~(jnp.abs(values).max(-1) * jnp.finfo(x.dtype).eps ** 0.5 > typical)
        return self._chunked(
            lambda h, v, safe: chebyshev.respond(h, source, v, readout, safe[0]), x, values, safe
        )

    def _chunked(self, function: Callable[..., Any], x: Array, *args: Array) -> Any:
        limit = 1 if self.by_series else plan().matrices(self.terms.size, x.dtype.itemsize)
        return in_chunks(lambda c, *a: function(Action.of(self.terms, c), *a), limit, x, *args)
