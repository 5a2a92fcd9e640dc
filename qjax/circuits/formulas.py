"""Evaluates every angle of a circuit in a few array operations, however many there are.

The *atoms* are the number 1, each symbol, and each function call. An angle is a sparse linear
combination of them. Arrays of atoms have the batch last.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from qjax.circuits.angles import Angle, Atom, Call, Symbol
from qjax.numerics import linalg

# A small map is quicker as a matrix, both to compile and to run.
_DENSE_ATOMS = 400
_DENSE_SIZE = 2**18


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Sparse:
    """A linear map from the atoms to an array of this shape."""

    weights: np.ndarray
    """One for each of `rows` and `atoms`; or without those, the whole matrix."""
    rows: np.ndarray | None
    atoms: np.ndarray | None
    shape: tuple[int, ...] = field(metadata={"static": True})
    in_turns: bool = field(metadata={"static": True})
    """Whether whole turns are dropped, so that long sums of the results keep their digits."""

    def __call__(self, atoms: Array) -> Array:
        if self.rows is None:
            result = linalg.matmul(self.weights, atoms[: self.weights.shape[1]])
        else:
            parts = atoms.at[self.atoms].get(mode="promise_in_bounds") * self.weights[:, None]
            result = jnp.zeros((math.prod(self.shape), atoms.shape[-1]), atoms.dtype)
            result = result.at[self.rows].add(parts, mode="promise_in_bounds")
        result = result.reshape(*self.shape, atoms.shape[-1])
        return result - jnp.round(result) if self.in_turns else result


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Formulas:
    """Calls of one function at one depth, on the same sources of symbols, form one block."""

    arguments: tuple[tuple[Sparse, ...], ...]
    functions: tuple[str, ...] = field(metadata={"static": True})
    reads: tuple[tuple[frozenset[int], ...], ...] = field(metadata={"static": True})
    """The blocks that each argument reads. The rest are hidden from JAX, or else the infinite slope
    of sqrt(x) at 0 would turn the gradient by every parameter into NaN."""

    def __call__(self, *symbols: Array) -> Array:
        """The atoms, from the values of each source of symbols, (count, batch)."""
        blocks = [jnp.ones((1, symbols[0].shape[1]), symbols[0].dtype), *symbols]

        def value(argument: Sparse, read: frozenset[int]) -> Array:
            shown = [b if i in read else jnp.zeros_like(b) for i, b in enumerate(blocks)]
            return argument(jnp.concatenate(shown))

        for name, arguments, reads in zip(self.functions, self.arguments, self.reads, strict=True):
            blocks.append(getattr(jnp, name)(*map(value, arguments, reads)))
        return jnp.concatenate(blocks)


class Atoms:
    """Numbers the atoms of some angles."""

    def __init__(self, sources: dict[str, int], angles: Iterable[Angle]) -> None:
        self._groups: dict[Call, tuple[int, str, list[list[str]]]] = {}
        for angle in angles:
            self._depth(angle)
        calls = sorted(self._groups, key=self._groups.__getitem__)
        self._calls = [list(group) for _, group in itertools.groupby(calls, self._groups.get)]
        symbols = [[Symbol(source, i) for i in range(count)] for source, count in sources.items()]
        blocks: list[Sequence[Atom]] = [*symbols, *self._calls]
        self._block = {atom: i for i, block in enumerate(blocks, 1) for atom in block}
        self._index = {atom: i for i, atom in enumerate(self._block, 1)}

    def _depth(self, angle: Angle) -> int:
        calls = [atom for atom, _ in angle.parts if isinstance(atom, Call)]
        for call in calls:
            if call not in self._groups:
                sources = [sorted({symbol.source for symbol in a.symbols()}) for a in call.args]
                self._groups[call] = 1 + max(map(self._depth, call.args)), call.function, sources
        return max((self._groups[call][0] for call in calls), default=0)

    def formulas(self) -> Formulas:
        arguments, reads = [], []
        for calls in self._calls:
            columns = list(zip(*(call.args for call in calls), strict=True))
            arguments.append(tuple(map(self._listed, columns)))
            reads.append(tuple(map(self._blocks_read, columns)))
        functions = tuple(calls[0].function for calls in self._calls)
        return Formulas(tuple(arguments), functions, tuple(reads))

    def _listed(self, angles: Sequence[Angle]) -> Sparse:
        return self.sparse((((i,), angle) for i, angle in enumerate(angles)), (len(angles),))

    def _blocks_read(self, angles: Sequence[Angle]) -> frozenset[int]:
        return frozenset([0, *(self._block[atom] for angle in angles for atom, _ in angle.parts)])

    def sparse(
        self,
        entries: Iterable[tuple[tuple[int, ...], Angle]],
        shape: tuple[int, ...],
        in_turns: bool = False,
    ) -> Sparse:
        """The map that adds each angle at its place. A turn is 2π."""
        scale = 1 / (2 * np.pi) if in_turns else 1.0
        weights: dict[tuple[int, ...], float] = {}
        for place, angle in entries:
            parts = [(self._index[atom], weight) for atom, weight in angle.parts]
            for atom, weight in [(0, angle.constant)] * bool(angle.constant) + parts:
                weights[*place, atom] = weights.get((*place, atom), 0.0) + weight * scale
        *places, atoms = np.array(list(weights), np.int32).reshape(-1, len(shape) + 1).T
        values = np.array(list(weights.values()))
        values -= np.round(values) * (in_turns & (atoms == 0))
        rows, size = np.ravel_multi_index(tuple(places), shape), math.prod(shape)
        count = atoms.max(initial=0) + 1
        if count > _DENSE_ATOMS or size * count > _DENSE_SIZE:
            return Sparse(values, rows, atoms, shape, in_turns)
        matrix = np.zeros((size, count))
        matrix[rows, atoms] = values
        return Sparse(matrix, None, None, shape, in_turns)
