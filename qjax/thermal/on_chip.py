"""The Gibbs state of a transverse-field H, by a GPU kernel that keeps each column in registers.

With A = (top - H) / 2 and μ ≥ ‖A‖, exp(A) is Σ w_k (A/μ)^k for Poisson weights w_k of mean μ. Where
top is the largest diagonal element, a change of signs leaves A no negative element. So nothing
cancels, a loose μ costs no accuracy, and small probabilities keep their digits.

A program runs the whole recurrence for one column of a few Hamiltonians. The high bits of a row's
index count a thread's registers. The low bits count threads, which swap through shared memory.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from qjax.numerics import pallas
from qjax.numerics.pallas import THREADS, window
from qjax.numerics.plan import plan
from qjax.operators import Action, Terms, action
from qjax.thermal.readouts import Expectations, Probabilities, Readout

_MOST_QUBITS = 12
_LARGEST_NORM = 256
"""The degree grows with the norm, and squaring only with its logarithm."""
_LARGEST_FIELD = 50
"""Z is known beforehand to within exp(Σ|x|), which must fit the range of a float."""

type Vector = list[Array]
"""A thread's share of a column."""


def suits(terms: Terms, readout: Readout) -> bool:
    """Whether H is diagonal but for single Xs, and the readout is of the same kind."""
    strings = zip(terms.flips, terms.signs, strict=True)
    return (
        terms.n_qubits <= _MOST_QUBITS
        and all(not x or (x.bit_count() == 1 and not z) for x, z in strings)
        and readout in (Probabilities(), Expectations(terms))
    )


def in_range(terms: Terms, x: Array) -> Array:
    """Whether the kernel can take every one of these coefficients (batch, terms)."""
    field = jnp.where(np.array(terms.flips) != 0, jnp.abs(x), 0).sum(1)
    return ((jnp.abs(x).sum(1) <= _LARGEST_NORM) & (field <= _LARGEST_FIELD)).all()


def _thread_bits(terms: Terms) -> int:
    return min(max(terms.n_qubits - plan().register_bits, 0), THREADS.bit_length() - 1)


def chunk_size(terms: Terms) -> int:
    """Each thread of each column returns a few sums for every band."""
    return plan().entries(8 * (len(terms.bands) + 1) * terms.size << _thread_bits(terms))


class _Series(NamedTuple):
    """For each Hamiltonian: 1/μ, the degree, and the last weight."""

    rate: Any
    degree: Any
    last: Any


def _series(h: Action) -> tuple[_Series, Action, Array]:
    """The series, A/μ, and the log of the factor that they take out of Z."""
    top, field = h.diagonal.max(0), jnp.abs(h.weights).sum((0, 1))
    span = top - h.diagonal.min(0)
    mean = jnp.maximum((span + field) / 2, 1)
    degree = jnp.ceil(mean + 5.5 * jnp.sqrt(mean) + 5)
    # Scaled so that the sum of the squared columns is at least about 1e-4.
    lift = mean - jnp.maximum(span, field) / 2 - 4.6
    last = jnp.exp(degree * jnp.log(mean) - mean - lax.lgamma(degree + 1) + lift)
    return _Series(1 / mean, degree, last), h.affine(top, -0.5 / mean), 2 * mean - top


def _recurrence(terms: Terms, low: int, traces: bool, program: Array, *refs: Any) -> None:
    """Horner's rule for a column of M and, given a second operator, for its tangent.

    It returns the sum of the weights, and each thread's part of <column | P | M's column> for the
    identity and, with `traces`, for each X.
    """
    places, longest, series, operators, sums, exchange = refs
    count = terms.size >> low
    block, column = program >> terms.n_qubits, program & terms.size - 1
    threads, place = window(block * THREADS), places[...]
    rate, degree, last = (ref[threads] for ref in series)
    # Registers are numbered from the column's own row, so the unit vector is always in the first.
    diagonals = [[d[(column >> low) ^ r, threads] for r in range(count)] for d, _ in operators]
    weights = [
        [] if w is None else [w[g, threads] for g in range(w.shape[0])] for _, w in operators
    ]
    is_unit = place == column & 2**low - 1
    is_upper = {mask: place & mask != 0 for mask in terms.bands if mask < 2**low}

    def neighbours(vectors: list[Vector]) -> Callable[[int, int], Vector]:
        """For a vector and a register, the element across each band."""

        def start(v: int, r: int) -> int:
            return (v * count + r) * THREADS + THREADS // 2

        if is_upper:
            pallas.barrier()
            for v, r in np.ndindex(len(vectors), count):
                exchange[window(start(v, r))] = vectors[v][r]
            pallas.barrier()

        def across(v: int, r: int, mask: int) -> Array:
            if mask not in is_upper:
                return vectors[v][r ^ mask >> low]
            # There is no gather, so a thread reads on both sides and keeps one.
            below, above = (exchange[window(start(v, r) + shift)] for shift in (-mask, mask))
            return lax.select(is_upper[mask], below, above)

        return lambda v, r: [across(v, r, mask) for mask in terms.bands]

    def step(done: Array, carry: tuple[list[Vector], Array, Array]) -> Any:
        vectors, weight, total = carry
        order = (steps - done).astype(jnp.float32)
        weight = jnp.where(degree == order, last, weight * (order + 1) * rate)
        around, new = neighbours(vectors), [list[Array]() for _ in vectors]
        for r in range(count):
            near = [around(v, r) for v in range(len(vectors))]
            for v, result in enumerate(new):
                # The column meets A. Its tangent meets A too, and gains the perturbed column.
                pairs = [
                    pair
                    for o in range(v + 1)
                    for pair in zip(
                        [diagonals[o][r], *weights[o]],
                        [vectors[v - o][r], *near[v - o]],
                        strict=False,
                    )
                ]
                result.append(pallas.dot(pairs))
        new[0][0] += jnp.where(is_unit, weight, 0)
        return new, weight, total + weight

    steps, zero = longest[block], 0 * rate
    start = [[zero] * count for _ in operators], zero, zero
    vectors, _, total = lax.fori_loop(0, steps + 1, step, start)

    sums[column, 0, 0, threads] = total
    around = neighbours(vectors[:1]) if traces else lambda v, r: []
    rows = [[vectors[0][r], *around(0, r)] for r in range(count)]
    for v, vector in enumerate(vectors):
        for g, flipped in enumerate(zip(*rows, strict=True)):
            sums[column, v, g + 1, threads] = pallas.dot(zip(vector, flipped, strict=True))


def _measured(
    h: Action, push: tuple[Array, Array | None] | None, readout: Readout
) -> tuple[list[tuple[Array, Array]], Array]:
    """The readout and trace of M @ M, then of M' @ M, and the log of the factor taken out of Z."""
    terms, lanes, low = h.terms, h.diagonal.shape[-1], _thread_bits(h.terms)
    series, a, log_factor = _series(h)

    def by_row(values: Array) -> Array:
        return pallas.padded(values.reshape(-1, 2**low, lanes).mT.reshape(-1, lanes << low))

    def by_lane(values: Array) -> Array:
        return pallas.padded(jnp.repeat(values, 2**low, -1))

    operators = [(a.diagonal, a.weights)]
    if push:
        operators.append(jax.tree.map(lambda part: part * (-0.5 * series.rate), push))
    series = jax.tree.map(by_lane, series)
    longest = series.degree.reshape(-1, THREADS).max(1).astype(jnp.int32)
    laid_out = [(by_row(d), None if w is None else by_lane(w[:, 0])) for d, w in operators]
    traces = isinstance(readout, Expectations)
    (sums,) = pallas.launch(
        functools.partial(_recurrence, terms, low, traces),
        len(longest) * terms.size,
        (jnp.arange(THREADS, dtype=jnp.int32) % 2**low, longest, series, laid_out),
        (
            pallas.floats(
                terms.size, len(operators), 2 + traces * len(terms.bands), len(series.rate)
            ),
        ),
        (pallas.floats((len(operators) * (terms.size >> low) + 1) * THREADS),),
    )
    total = sums[0, 0, 0, : lanes << low : 2**low]
    sums = sums[:, :, 1:, : lanes << low].reshape(*sums.shape[:2], -1, lanes, 2**low).sum(-1)
    results = []
    for part in sums.transpose(1, 2, 0, 3):
        # M and M' are symmetric, so a column's sum is also its row's.
        values = action.traces(terms, part[0], part[1:]) if traces else part[0]
        results.append((values, part[0].sum(0)))
    return results, log_factor - 2 * jnp.log(total)


def solve(h: Action, readout: Readout) -> tuple[Array, Array]:
    """As `squaring.solve`."""
    ((values, trace),), log_factor = _measured(h, None, readout)
    return values / trace, jnp.log(trace) + log_factor


def respond(h: Action, source: Readout, values: Array, readout: Readout) -> Array:
    """As `squaring.respond`."""
    push: tuple[Array, Array | None] = values, None
    if isinstance(source, Expectations):
        operator = Action.of(source.terms, values)
        push = operator.diagonal, operator.weights
    ((state, norm), (change, growth)), _ = _measured(h, push, readout)
    return (change - growth / norm * state) * (2 / norm)
