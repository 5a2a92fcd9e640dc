"""The kernel for a state of the lowest `n_states`. Its input is the coefficients, then β.

The state is ρ = Σ_i p_i |i><i|. A perturbation O changes <i|ρ|j> by O_ij (p_i - p_j)/(E_i - E_j),
which tends to -β p_i O_ij as two kept levels meet. Within a level that the cut runs through, the
state is the level's projector, so only the mean of O over that level counts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from qjax.numerics import linalg
from qjax.thermal import smooth
from qjax.thermal.levels import Cut
from qjax.thermal.readouts import Expectations, Readout, like
from qjax.thermal.spectrum import Solver, Spectrum


class Saved(NamedTuple):
    log_z: Array
    spectrum: Spectrum


def _divided_differences(cut: Cut, energies: Array, weights: Array, beta: Array) -> Array:
    """(p_i - p_j) / (E_i - E_j) for distinct members i and j, with no cancellation."""
    gaps = jnp.abs(energies[:, None] - energies)
    exponent = beta * gaps
    decay = jnp.where(exponent > 0, jnp.expm1(-exponent) / exponent, -1)
    boltzmann = beta * jnp.maximum(weights[:, None], weights) * decay
    across = (weights[:, None] - weights) / (energies[:, None] - energies)
    ratios = jnp.where(cut.shared[:, None] ^ cut.shared, across, boltzmann)
    pairs = cut.members[:, None] & cut.members & ~(cut.shared[:, None] & cut.shared)
    return jnp.where(pairs & ~jnp.eye(len(energies), dtype=bool)[..., None], ratios, 0)


def _respond(
    solver: Solver, x: Array, spectrum: Spectrum, source: Readout, values: Array, beta_dot: Array
) -> tuple[Array, Array, Array]:
    """Y such that ρ changes by the Hermitian part of Y @ V†; d<O>/dβ; and where they held."""
    coefficients, beta = x[:-1], x[-1]
    energies, vectors, _ = spectrum
    cut = solver.cut(coefficients, spectrum)
    weights = jnp.exp(cut.log_weights(energies, beta)[0])

    def fluctuation(per_state: Array) -> Array:
        """p_i (a_i - <a>), which is how p_i falls as β·E grows by a."""
        per_state = cut.pooled(per_state)
        per_state -= per_state[0]
        return weights * (per_state - (weights * per_state).sum(0))

    pushed = like(source.action(values)(vectors), vectors)
    elements = linalg.overlaps(vectors, pushed)
    shifts = linalg.diagonal(elements).real
    inner = _divided_differences(cut, energies, weights, beta) * elements
    inner -= linalg.diagonal_matrix(beta * fluctuation(shifts) + beta_dot * fluctuation(energies))
    above, held = solver.resolve(coefficients, spectrum, energies, pushed * weights)
    change = linalg.product(vectors, inner) + 2 * jnp.where(cut.members, above, 0)
    return change, -(fluctuation(shifts) * (energies - energies[0])).sum(0), held


@dataclass(frozen=True)
class Truncated:
    """A readout of the state that keeps the lowest `solver.n_states`."""

    solver: Solver
    readout: Readout

    def forward(self, x: Array) -> tuple[Array, Saved]:
        def measure(solver: Solver, c: Array, spectrum: Spectrum, beta: Array) -> tuple:
            log_weights, log_z = solver.cut(c, spectrum).log_weights(spectrum.energies, beta)
            values = self.readout.of_factors(
                spectrum.vectors * jnp.exp(log_weights), spectrum.vectors
            )
            return (values, log_z), True

        def run(x: Array) -> tuple[Array, Saved]:
            spectrum = self.solver.solve(x[:-1])
            results: tuple[Array, ...] = self.solver.surely(measure, x[:-1], spectrum, x[-1])
            values, log_z = results
            return values, Saved(log_z, spectrum)

        return self.solver.chunked(run, x)

    def push(self, x: Array, saved: Saved, tangent: Array) -> Array:
        def respond(solver: Solver, _: Array, spectrum: Spectrum, x: Array, dx: Array) -> tuple:
            change, _, held = _respond(solver, x, spectrum, self._strings, dx[:-1], dx[-1])
            return self.readout.of_factors(change, spectrum.vectors), held

        return self._surely(respond, x, saved, tangent)

    def pull(self, x: Array, saved: Saved, cotangent: Array) -> Array:
        def respond(solver: Solver, _: Array, spectrum: Spectrum, x: Array, ct: Array) -> tuple:
            still = jnp.zeros_like(x[-1])
            change, by_beta, held = _respond(solver, x, spectrum, self.readout, ct, still)
            by_terms = self._strings.of_factors(change, spectrum.vectors)
            return jnp.concatenate([by_terms, by_beta[None]]), held

        return self._surely(respond, x, saved, cotangent)

    def smooth(self, x: Array) -> Array:
        return smooth.truncated(self.solver.terms, self.solver.n_states, self.readout, x)[0]

    @property
    def _strings(self) -> Expectations:
        return Expectations(self.solver.terms)

    def _surely(self, respond: Callable, x: Array, saved: Saved, vector: Array) -> Array:
        return self.solver.chunked(
            lambda x, spectrum, vector: self.solver.surely(respond, x[:-1], spectrum, x, vector),
            x,
            saved.spectrum,
            vector,
        )
