"""The kernel for a thermal state's entropy. Its input is the coefficients, then β.

A warm Gibbs state has S = log Z + β<H>, which the tuned paths give. In a cold one those two terms
cancel, so its entropy comes from the spectrum, as a truncated state's does.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax

from qjax.operators import Terms
from qjax.thermal import chebyshev, smooth
from qjax.thermal.gibbs import Gibbs
from qjax.thermal.levels import shannon
from qjax.thermal.readouts import Expectations, Probabilities
from qjax.thermal.spectrum import Solver, Spectrum

_COLD = {4: 32.0, 8: 1e4}
"""By bytes in a float: the log Z whose rounding would show in the entropy."""


def _any_cold(log_z: Array) -> Array:
    return (log_z > _COLD[log_z.dtype.itemsize]).any()


def _from_spectrum(solver: Solver, c: Array, spectrum: Spectrum, beta: Array) -> tuple:
    """The entropy and its gradient. It depends only on the energies, and dE_i = <i|dH|i>."""
    cut = solver.cut(c, spectrum)
    value, pull = jax.vjp(lambda *at: shannon(cut.log_weights(*at)[0]), spectrum.energies, beta)
    by_energies, by_beta = pull(jnp.ones_like(value))
    by_terms = Expectations(solver.terms).of_factors(
        spectrum.vectors * by_energies, spectrum.vectors
    )
    return (value, jnp.concatenate([by_terms, by_beta[None]])), True


@dataclass(frozen=True)
class Entropy:
    """-tr(ρ log ρ), for the lowest `n_states`, which may be all of them."""

    terms: Terms
    n_states: int

    def forward(self, x: Array) -> tuple[Array, Array | None]:
        if self.n_states < self.terms.size:
            return self._spectral(x, part=0), None
        scaled = x[:, :-1] * x[:, -1:]
        strings, (log_z, _) = self._gibbs.forward(scaled)
        warm = jnp.maximum(log_z + (scaled * strings).sum(1), 0)
        return lax.cond(_any_cold(log_z), lambda: self._spectral(x, part=0), lambda: warm), log_z

    def push(self, x: Array, log_z: Array | None, tangent: Array) -> Array:
        return (self._gradient(x, log_z) * tangent).sum(1)

    def pull(self, x: Array, log_z: Array | None, cotangent: Array) -> Array:
        return self._gradient(x, log_z) * cotangent[:, None]

    def smooth(self, x: Array) -> Array:
        return smooth.truncated(self.terms, self.n_states, Probabilities(), x)[1]

    @property
    def _gibbs(self) -> Gibbs:
        return Gibbs(self.terms, Expectations(self.terms), chebyshev.suits(self.terms))

    def _gradient(self, x: Array, log_z: Array | None) -> Array:
        def warm() -> Array:
            # dS = tr(βH dρ)
            coefficients, beta = x[:, :-1], x[:, -1:]
            by_scaled = self._gibbs.pull(coefficients * beta, None, coefficients * beta)
            by_beta = (by_scaled * coefficients).sum(1, keepdims=True)
            return jnp.concatenate([by_scaled * beta, by_beta], 1)

        if log_z is None:
            return self._spectral(x, part=1)
        return lax.cond(_any_cold(log_z), lambda: self._spectral(x, part=1), warm)

    def _spectral(self, x: Array, part: int) -> Array:
        """The value (part 0) or the gradient (part 1), from the spectrum."""
        solver = Solver.choose(self.terms, self.n_states)

        def lanes(x: Array) -> Array:
            both: tuple = solver.surely(_from_spectrum, x[:-1], solver.solve(x[:-1]), x[-1])
            return both[part]

        return solver.chunked(lanes, x)
