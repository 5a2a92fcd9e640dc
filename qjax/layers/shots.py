"""A circuit's probabilities as a device reports them: the frequencies among some shots."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from qjax.circuits import Angle, Circuit, probs
from qjax.circuits.formulas import Atoms
from qjax.circuits.gates import Rotation
from qjax.circuits.instructions import Gate, Instruction, Simple, rewritten
from qjax.numerics.linalg import einsum
from qjax.numerics.plan import require_memory
from qjax.numerics.sampling import sample_indices

# Shift rules, as {s: c} for f'(θ) = Σ c · (f(θ + s) - f(θ - s)). The first holds where f has only
# the frequency 1. A control adds the frequency ½, and the second holds for both.
_TWO_TERMS = {math.pi / 2: 0.5}
_FOUR_TERMS = {math.pi / 2: (2 + 2**0.5) / 8, 3 * math.pi / 2: (2**0.5 - 2) / 8}


def frequencies(key: Array, chances: Array, shots: int) -> Array:
    """The share of `shots` that each outcome of (..., 2**n) gets. NaN stays NaN."""
    flat = jax.lax.stop_gradient(chances).reshape(-1, chances.shape[-1])
    require_memory(16 * len(flat) * shots, f"{len(flat) * shots:,} shots", "take fewer")
    count = functools.partial(jnp.bincount, length=flat.shape[1])
    counts = jax.vmap(count)(sample_indices(key, flat, shots)).astype(flat.dtype)
    return jnp.where(jnp.isnan(flat), jnp.nan, counts / shots).reshape(chances.shape)


def _rule(gate: Gate, angle: int) -> dict[float, float]:
    factors = gate.definition.factors
    first, *others = (f for f in factors if isinstance(f, Rotation) and f.angle == angle)
    if others:
        raise ValueError(f"no shift rule holds for the angle that sets the axis of {gate.name}")
    return _FOUR_TERMS if gate.control_values or len(first.strings) > 1 else _TWO_TERMS


class ShiftRule:
    """A circuit in which each angle that varies is a parameter of its own, ready to be shifted."""

    def __init__(self, circuit: Circuit) -> None:
        angles: list[Angle] = []
        terms: list[tuple[int, float, float]] = []

        def freed(gate: Gate, which: int) -> Angle:
            if not gate.angles[which].parts:
                return gate.angles[which]
            for shift, weight in _rule(gate, which).items():
                terms.extend((len(angles), sign * shift, sign * weight) for sign in (1, -1))
            angles.append(gate.angles[which])
            return Angle.symbol("params", len(angles) - 1)

        def rewrite(old: Simple) -> Iterator[Instruction]:
            if isinstance(old, Gate):
                old = replace(old, angles=tuple(freed(old, i) for i in range(len(old.angles))))
            yield old

        instructions = rewritten(circuit.instructions, rewrite)
        if not angles:
            raise ValueError("the shift rule needs a circuit with a parameter or an input")
        self.circuit = replace(circuit, instructions=instructions, n_params=len(angles), n_inputs=0)
        self.shifts, self.weights = np.zeros((2, len(terms), len(angles)))
        for row, (column, shift, weight) in enumerate(terms):
            self.shifts[row, column], self.weights[row, column] = shift, weight
        atoms = Atoms({"params": circuit.n_params, "inputs": circuit.n_inputs}, angles)
        self._formulas = atoms.formulas()
        self._angles = atoms.sparse((((i,), a) for i, a in enumerate(angles)), (len(angles),))

    def angles(self, params: Array, inputs: Array) -> Array:
        """The new circuit's parameters (..., angles), for inputs (..., n_inputs)."""
        batch = inputs.shape[:-1]
        columns = inputs.reshape(math.prod(batch), inputs.shape[-1]).T.astype(params.dtype)
        atoms = self._formulas(jnp.repeat(params[:, None], columns.shape[1], 1), columns)
        return self._angles(atoms).T.reshape(*batch, -1).astype(params.dtype)


shift_rule = functools.lru_cache(maxsize=64)(ShiftRule)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def with_shifted_slope(rule: ShiftRule, shots: int, key: Array, angles: Array, x: Array) -> Array:
    """The log-frequencies x, with a derivative by `angles` from the shots of shifted circuits."""
    return x


@with_shifted_slope.defjvp
def _shifted_jvp(rule: ShiftRule, shots: int, primals: tuple, tangents: tuple) -> tuple:
    key, angles, x = primals
    shifted = angles[..., None, :] + rule.shifts.astype(angles.dtype)
    seen = frequencies(key, probs(rule.circuit, shifted), shots)
    slopes = einsum("...sc,sa->...ac", seen, rule.weights.astype(seen.dtype))
    # d log p = dp / p. An outcome that no shot gave counts as one shot, to keep this bounded.
    return x, einsum("...ac,...a->...c", slopes, tangents[1]) / jnp.exp(x).clip(1 / shots)
