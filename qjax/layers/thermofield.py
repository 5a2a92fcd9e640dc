"""Two pure states of twice the qubits that stand in for a thermal one (Rudolph's Appendix C).

The system is qubits 0 to n - 1, and its copy, the environment, is qubits n to 2n - 1.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from qjax.layers.hamiltonian import ExactSolver, Kind, Solver, floored_log, require_beta
from qjax.numerics import linalg
from qjax.numerics.checks import as_numbers, batch_shape, require
from qjax.operators import PauliSum, Terms, pauli_sum
from qjax.thermal import thermal_state
from qjax.thermal.problem import check_operator, checked


def thermofield_double(h: PauliSum, beta: Any = 1.0) -> Array:
    """Σ exp(-βE/2) |E>|E*> / √Z, as (..., 4**n) (Eq. C.1). Its system is in `thermal_state`.

    The environment's states are conjugated, so that no choice of eigenbasis or phases matters.

    >>> thermofield_double(pauli_sum(["Z"], [1.0]), beta=0.0).round(3).tolist()  # a Bell pair
    [0.707..., 0.0, 0.0, 0.707...]
    """
    root = thermal_state(h, checked(h, beta, None)[0] / 2)
    state = root.mT.reshape(*root.shape[:-2], h.terms.size**2)
    return state / jnp.sqrt(linalg.squared(state).sum(-1, keepdims=True))


def coupled_copies(h: PauliSum, coupling: Any = 1.0) -> PauliSum:
    """H on the system, H on the environment, and -coupling · Σ Z_i Z_{n+i} (Eqs. C.2 and C.3).

    >>> coupled_copies(pauli_sum(["X"], [1.0])).labels
    ('IX', 'XI', 'ZZ')
    """
    check_operator("h", h)
    n, coupling = h.n_qubits, as_numbers("coupling", coupling)
    require("coupling", coupling, lambda g: np.isfinite(g) & np.isreal(g), "finite and real")
    shape, blank = batch_shape(h=h.batch_shape, coupling=coupling.shape), "I" * n
    links = Terms(n, (0,) * n, tuple(1 << wire for wire in range(n))).labels
    labels = [blank + p for p in h.labels] + [p + blank for p in h.labels] + [z + z for z in links]
    own = jnp.broadcast_to(h.coefficients, (*shape, len(h.terms)))
    between = -jnp.broadcast_to(coupling[..., None], (*shape, n)).astype(own.dtype)
    return pauli_sum(labels, jnp.concatenate([own, own, between], -1))


class ThermofieldSolver(eqx.Module):
    """Measures the system of the true thermofield double, which gives the Gibbs state's codes."""

    beta: float = eqx.field(static=True, default=1.0)

    def __check_init__(self) -> None:
        require_beta(self.beta)

    def differentiable(self, kind: Kind) -> bool:
        return True

    def initial_state(self, n_qubits: int) -> None:
        return None

    def __call__(self, h: PauliSum, state: None, key: Array | None) -> tuple[Array, None]:
        probs = linalg.squared(thermofield_double(h, self.beta))
        return floored_log(_by_environment(probs, h).sum(-2)), state


class CoupledSolver(eqx.Module):
    """Measures the system in the ground state of `coupled_copies`. That is not a thermal state."""

    coupling: float = eqx.field(static=True, default=1.0)
    solver: Solver = eqx.field(default_factory=lambda: ExactSolver(n_states=1))
    """Solves the Hamiltonian of 2n qubits. A `VQESolver` prepares its state as a device would."""

    def __check_init__(self) -> None:
        require("coupling", self.coupling, np.isfinite, "finite")

    def differentiable(self, kind: Kind) -> bool:
        return self.solver.differentiable(kind)

    def initial_state(self, n_qubits: int) -> Any:
        return self.solver.initial_state(2 * n_qubits)

    def __call__(self, h: PauliSum, state: Any, key: Array | None) -> tuple[Array, Any]:
        log_probs, state = self.solver(coupled_copies(h, self.coupling), state, key)
        return jax.nn.logsumexp(_by_environment(log_probs, h), -2), state


def _by_environment(values: Array, h: PauliSum) -> Array:
    """(..., 4**n) as (..., environment, system)."""
    return values.reshape(*values.shape[:-1], h.terms.size, h.terms.size)
