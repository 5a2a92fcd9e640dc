"""A circuit as tables. XLA sees only their shapes, so similar circuits share its work."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from qjax.circuits.formulas import Sparse


class Move(NamedTuple):
    """What a step does before its block."""

    keeps_rows: bool
    has_phases: bool


class Segment(NamedTuple):
    """Steps that run as one loop, on a state of one size."""

    n_qubits: int
    first: int
    last: int
    moves: tuple[Move, ...]


class Row(NamedTuple):
    """One step's integers."""

    move: Any
    """An index into its segment's `moves`."""
    sources: tuple[Any, ...]
    """Where the permutation reads from, for each value of the low, middle and top bits.

    It is linear, so the source of any index is the XOR of three entries.
    """
    destinations: tuple[Any, ...]
    """The same for the inverse permutation."""
    high_terms: Any
    """(3, A): the phases' terms on the high bits, as masks of signs, controls and values."""
    low_terms: Any
    """(3, B)."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Program:
    integers: Any
    """Each step's `Row`, end to end."""
    phases: Sparse
    """(steps, A, B): the turns of each product of a high and a low term."""
    blocks: Any
    """(steps, 2K, 2K) in real form; or (steps, K, K) where all are `real`."""
    layers: Any
    """(layers, steps, 2K, 2K). A block with parameters goes on: phases, then a layer, and so on."""
    block_phases: Sparse
    """(layers, steps, K): the turns of each set of signs."""
    segments: tuple[Segment, ...] = field(metadata={"static": True})
    spans: tuple[int, int, int] = field(metadata={"static": True})
    """How many low, middle and top bits there are."""
    real: bool = field(metadata={"static": True})

    @property
    def n_qubits(self) -> int:
        return sum(self.spans)

    @property
    def low(self) -> int:
        return self.spans[0]

    @property
    def builds(self) -> bool:
        return len(self.layers) > 0

    def row(self, index: Any) -> Row:
        sizes = [1, *(2**bits for bits in 2 * self.spans), 3 * self.phases.shape[1]]
        move, *spans, high, low = jnp.split(self.integers[index], np.cumsum(sizes))
        return Row(
            move[0], tuple(spans[:3]), tuple(spans[3:]), high.reshape(3, -1), low.reshape(3, -1)
        )


def on_device[T](tree: T, dtype: np.dtype) -> T:
    """Host tables as device arrays of this precision, even when called under a transformation."""
    types = {"f": dtype, "c": np.result_type(dtype, np.complex64), "i": np.int32, "b": bool}
    with jax.ensure_compile_time_eval():
        return jax.device_put(jax.tree.map(lambda a: a.astype(types[a.dtype.kind]), tree))
