"""The contract between a loss, a trainer and the loop."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from jax import Array

Metrics = dict[str, Array]

Loss = Callable[[Any, Any, Any, Array, Array], tuple[Array, Any, Metrics]]
"""loss(params, state, batch, key, step) -> (value, state, metrics).

`params` is a pytree of the arrays to train, and `state` whatever else the loss carries from step
to step. The value and every metric are scalars.
"""


class Carry(NamedTuple):
    """All that changes from one step to the next."""

    params: Any
    state: Any
    optimiser: Any


class Trainer(Protocol):
    """An `init`/`step` pair over a pytree and a loss."""

    def init(self, params: Any) -> Any:
        """The optimiser's own state."""
        ...

    def step(
        self, loss: Loss, carry: Carry, batch: Any, key: Array, step: Array
    ) -> tuple[Carry, Metrics]:
        """One update. The metrics are the loss's own, and its value as "loss"."""
        ...
