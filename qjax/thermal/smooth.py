"""Thermal states by dense operations that JAX differentiates correctly to any order.

This is the slow path behind second and higher derivatives. It never differentiates `eigh`, whose
derivative divides by every gap: the Gibbs weights come from a matrix exponential, and the cut from
spectral projectors, which divide only by gaps across the cut.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array, lax

from qjax.numerics import linalg
from qjax.numerics.batching import batch_first, batch_last
from qjax.numerics.plan import require_memory
from qjax.operators import Action, Terms
from qjax.thermal.levels import Cut, resolution
from qjax.thermal.readouts import Readout

_SQUARINGS = 32
"""Enough for β‖H‖ up to 1e10. Beyond that a second derivative is NaN."""


def _product(*matrices: Array) -> Array:
    return functools.reduce(linalg.matmul, matrices)


def _commutator(a: Array, b: Array) -> Array:
    return _product(a, b) - _product(b, a)


def _exp(a: Array) -> Array:
    with jax.default_matmul_precision("highest"):
        return jax.scipy.linalg.expm(a, max_squarings=_SQUARINGS)


@jax.custom_jvp
def _projector(h: Array, energies: Array, vectors: Array, members: Array) -> Array:
    """The projector P on some eigenstates of h, given its (constant) eigendecomposition."""
    return _product(vectors * members, vectors.conj().T)


@_projector.defjvp
def _projector_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    # [H, P] = 0 gives [P, [H, dP]] = [P, [P, dH]], and P² = P leaves dP no diagonal blocks.
    h, energies, vectors, members = primals
    p = _projector(*primals)
    q = jnp.eye(len(h), dtype=h.dtype) - p

    def operator(x: Array) -> Array:
        return _commutator(p, _commutator(h, x)) + _product(p, x, p) + _product(q, x, q)

    def solve(basis: Array, rhs: Array) -> Array:
        sides = members[:, None] - members
        gaps = jnp.where(sides == 0, 1, sides * (energies[:, None] - energies))
        return _product(basis, _product(basis.conj().T, rhs, basis) / gaps, basis.conj().T)

    return p, lax.custom_linear_solve(
        operator,
        _commutator(p, _commutator(p, tangents[0])),
        solve=lambda _, rhs: solve(vectors, rhs),
        transpose_solve=lambda _, rhs: solve(vectors.conj(), rhs),
    )


def _matrices(terms: Terms, coefficients: Array) -> Array:
    require_memory(
        4 * _SQUARINGS * len(coefficients) * terms.size**2 * coefficients.dtype.itemsize,
        f"this derivative of {len(coefficients):,} states of {terms.n_qubits} qubits",
        "it takes a dense path, so use fewer qubits or a smaller batch",
    )
    return batch_first(Action.of(terms, coefficients.T).dense())


def gibbs(terms: Terms, readout: Readout, x: Array) -> Array:
    """The readout of exp(-H) / Z, for coefficients (batch, terms)."""

    def state(h: Array) -> Array:
        ground = jnp.linalg.eigvalsh(lax.stop_gradient(h))[0]
        rho = _exp(ground * jnp.eye(len(h), dtype=h.dtype) - h)
        return rho / jnp.trace(rho).real

    return batch_first(readout.of_matrix(batch_last(lax.map(state, _matrices(terms, x)))))


def truncated(terms: Terms, n_states: int, readout: Readout, x: Array) -> tuple[Array, Array]:
    """The readout and the entropy of the truncated state, for coefficients followed by β."""

    def levels(h: Array, width: Array) -> tuple[Array, Cut, Array, Array]:
        energies, vectors = jnp.linalg.eigh(lax.stop_gradient(h))
        cut = Cut.at(energies, energies[n_states - 1], n_states, width)
        whole, shared = (
            _projector(h, energies, vectors, states.astype(energies.dtype))
            for states in (cut.members & ~cut.shared, cut.shared)
        )
        return h - energies[0] * jnp.eye(len(h), dtype=h.dtype), cut, whole, shared

    def state(args: tuple[Array, Array, Cut, Array, Array]) -> tuple[Array, Array]:
        beta, excitation, cut, whole, shared = args
        level = jnp.trace(_product(shared, excitation)).real / jnp.maximum(cut.shared.sum(), 1)
        log_each = jnp.log(cut.share) - beta * level
        exponent = -beta * _product(whole, excitation, whole)
        below = _product(whole, _exp(exponent))
        rho = below + jnp.exp(log_each) * shared
        z = jnp.trace(rho).real
        mean_log = jnp.trace(_product(below, exponent)).real
        mean_log += cut.shared.sum() * jnp.exp(log_each) * log_each
        return rho / z, jnp.log(z) - mean_log / z

    coefficients, beta = x[:, :-1], x[:, -1]
    parts = jax.vmap(levels)(_matrices(terms, coefficients), resolution(coefficients.T))
    rho, entropy = lax.map(state, (beta, *parts))
    return batch_first(readout.of_matrix(batch_last(rho))), entropy
