"""The kernel for the full Gibbs state. Its input is β times the coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from qjax.numerics import pallas
from qjax.numerics.batching import in_chunks
from qjax.numerics.plan import plan
from qjax.operators import Action, Terms
from qjax.thermal import chebyshev, on_chip, smooth, squaring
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
        values, log_z = self._run(
            lambda h: on_chip.solve(h, self.readout), lambda h: solve(h, self.readout), x
        )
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
        safe = jnp.ones(len(x), bool)
        if self.by_series and saved and isinstance(source, Probabilities):
            # The series errs in proportion to the largest cotangent. If that sits on a rare state,
            # as in a log-likelihood, the error would swamp the answer.
            typical = (jnp.abs(values) * saved.values).sum(-1)
            safe = ~(jnp.abs(values).max(-1) * jnp.finfo(x.dtype).eps ** 0.5 > typical)

        def by_xla(h: Action, values: Array, safe: Array) -> Array:
            if self.by_series:
                return chebyshev.respond(h, source, values, readout, safe[0])
            return squaring.respond(h, source, values, readout)

        return self._run(
            lambda h, values, _: on_chip.respond(h, source, values, readout),
            by_xla,
            x,
            values,
            safe,
        )

    def _run(
        self, by_pallas: Callable[..., Any], by_xla: Callable[..., Any], x: Array, *args: Array
    ) -> Any:
        """Apply one of two equal functions of H to the batch, in chunks that suit it."""

        def chunked(function: Callable[..., Any], limit: int) -> Callable[[], Any]:
            return lambda: in_chunks(
                lambda c, *rest: function(Action.of(self.terms, c), *rest), limit, x, *args
            )

        size = 1 if self.by_series else plan().matrices(self.terms.size, x.dtype.itemsize)
        usual = chunked(by_xla, size)
        if not (pallas.serves(x.dtype) and on_chip.suits(self.terms, self.readout)):
            return usual()
        kernel = chunked(by_pallas, on_chip.chunk_size(self.terms))
        return lax.cond(
            on_chip.in_range(self.terms, x), lambda: pallas.on_card(kernel, usual), usual
        )
