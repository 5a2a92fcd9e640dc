"""What a kernel reads from a density matrix.

A readout is a real-linear map from ρ to values y. Its transpose turns values v into the Hermitian
operator O for which tr(Oρ) = Re Σ v·y. The Jacobian of ρ by H is symmetric, so one linear response
serves both modes: perturb by the transpose of one readout, and measure by another.

Arrays have the batch on their last axis.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import jax.numpy as jnp
from jax import Array

from qjax.numerics import linalg
from qjax.operators import Action, Terms, action


class Readout(Protocol):
    """A linear measurement of ρ, and its transpose."""

    def of_matrix(self, rho: Array, /) -> Array:
        """Measure the Hermitian part of a matrix."""
        ...

    def of_factors(self, left: Array, right: Array, /) -> Array:
        """Measure the Hermitian part of left @ right†."""
        ...

    def of_diagonal(self, probs: Array, /) -> Array:
        """Measure a diagonal matrix."""
        ...

    def matrix(self, values: Array, /) -> Array:
        """The operator that these values stand for."""
        ...

    def action(self, values: Array, /) -> Callable[[Array], Array]:
        """That operator, as a function of a block of states."""
        ...


@dataclass(frozen=True)
class Probabilities:
    """The diagonal of ρ."""

    def of_matrix(self, rho: Array) -> Array:
        return linalg.diagonal(rho).real

    def of_factors(self, left: Array, right: Array) -> Array:
        return (left * right.conj()).real.sum(1)

    def of_diagonal(self, probs: Array) -> Array:
        return probs

    def matrix(self, values: Array) -> Array:
        return linalg.diagonal_matrix(values)

    def action(self, values: Array) -> Callable[[Array], Array]:
        return lambda states: values[:, None] * states


@dataclass(frozen=True)
class Expectations:
    """tr(Pρ) for each of some Pauli strings."""

    terms: Terms

    def of_matrix(self, rho: Array) -> Array:
        return action.traces_with_matrix(self.terms, rho)

    def of_factors(self, left: Array, right: Array) -> Array:
        return action.traces_with_factors(self.terms, left, right)

    def of_diagonal(self, probs: Array) -> Array:
        return action.traces_with_diagonal(self.terms, probs)

    def matrix(self, values: Array) -> Array:
        return Action.of(self.terms, values).dense()

    def action(self, values: Array) -> Callable[[Array], Array]:
        return Action.of(self.terms, values)


@dataclass(frozen=True)
class DensityMatrix:
    """All of ρ."""

    def of_matrix(self, rho: Array) -> Array:
        return (rho + linalg.dagger(rho)) / 2

    def of_factors(self, left: Array, right: Array) -> Array:
        return self.of_matrix(linalg.product(left, linalg.dagger(right)))

    def of_diagonal(self, probs: Array) -> Array:
        return linalg.diagonal_matrix(probs)

    def matrix(self, values: Array) -> Array:
        return self.of_matrix(values).conj()

    def action(self, values: Array) -> Callable[[Array], Array]:
        matrix = self.matrix(values)
        return lambda states: linalg.product(matrix, states)


def like(value: Array, other: Array | Action) -> Array:
    """Cast a perturbation to the solver's type.

    For a real H, an imaginary perturbation has an imaginary response, which no real string sees.
    """
    return (
        value.astype(other.dtype)
        if jnp.issubdtype(other.dtype, jnp.complexfloating)
        else value.real
    )
