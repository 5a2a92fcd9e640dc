"""A Hamiltonian layer whose transverse field depends on the input."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from qjax.layers.hamiltonian import HamiltonianLayer


class TransverseInputLayer(HamiltonianLayer):
    """The input shifts the X fields, in place of the Z fields, as in Rudolph's section 5.2.5.

    An X field can only blur its qubit, so here a larger input doesn't favour bit 1.
    """

    mixing: Array | None = None
    """With this (n, n) matrix, the input shifts the Z fields, and input @ mixing the X fields."""

    def __check_init__(self) -> None:
        model, shape = self.hamiltonian, (self.n_qubits,) * 2
        if model.kind != "x" or model.held is not None:
            raise ValueError(
                "the Hamiltonian must have learned X fields, got "
                f"kind={model.kind!r} and held={model.held}"
            )
        if self.mixing is not None and jnp.shape(self.mixing) != shape:
            raise ValueError(f"mixing must have shape {shape}, got {jnp.shape(self.mixing)}")

    def __call__(
        self, inputs: Array | None = None, state: Any = None, key: Array | None = None
    ) -> tuple[Array, Any]:
        n = self.n_qubits
        inputs = jnp.zeros_like(self.hamiltonian.fields) if inputs is None else inputs
        if jnp.shape(inputs)[-1:] != (n,):
            raise ValueError(f"inputs must have shape (..., {n}), got {jnp.shape(inputs)}")
        z, x = (None, inputs) if self.mixing is None else (inputs, inputs @ self.mixing)
        model = eqx.tree_at(lambda m: m.learned, self.hamiltonian, replace_fn=lambda h: h + x)
        return self.solver(model(z), state, key)
