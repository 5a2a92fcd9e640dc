"""What a model may ask of a qubit layer."""

import abc
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from qjax.numerics.sampling import bits_of


class QubitLayer(eqx.Module):
    """Turns an optional input into log-probabilities of 2**n codes. Its arrays are parameters."""

    @property
    @abc.abstractmethod
    def n_qubits(self) -> int: ...

    @property
    @abc.abstractmethod
    def differentiable(self) -> bool:
        """Whether gradients through the layer can train what feeds it."""

    def initial_state(self) -> Any:
        """What the layer carries from one call to the next."""
        return None

    def without_shots(self) -> "QubitLayer":
        """The layer whose probabilities this one estimates, if it counts shots; or else itself."""
        return self

    @abc.abstractmethod
    def __call__(
        self, inputs: Array | None = None, state: Any = None, key: Array | None = None
    ) -> tuple[Array, Any]:
        """Log-probabilities (..., 2**n) for inputs (..., n), and the new state.

        A larger input i favours bit 1 on qubit i. The key is for layers with shots or noise.
        """


def code_spins(codes: Array, n_qubits: int) -> Array:
    """Codes (...) as a decoder reads them: 2·bit - 1, which is -Z, of shape (..., n)."""
    return 2 * bits_of(jnp.asarray(codes), n_qubits) - 1
