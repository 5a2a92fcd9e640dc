"""Whether two sets of shots come from one distribution.

A chi-squared test is blind once most outcomes are seen only once, and its tail is approximate.
So this takes many events, each a set of outcomes, and compares how often each happens on the two
sides by Fisher's exact test. No event depends on which side the shots that test it came from, so
the least p-value times the number of events bounds the chance of a false alarm.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

_COMMON = 20
"""An outcome seen fewer times than this could hardly be significant by itself."""


class Comparison(NamedTuple):
    p_value: float
    """Corrected for the number of events."""
    n_events: int
    event: str
    """The event whose two frequencies differ most significantly."""
    frequencies: tuple[float, float]


def compare(
    first: np.ndarray,
    second: np.ndarray,
    rng: np.random.Generator,
    likelihood: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Comparison:
    """Compare two arrays of bits, each of shape (shots, columns).

    `likelihood` gives each shot's expected probability. It only adds power: a wrong one raises no
    false alarm.
    """
    bits = np.stack([rng.permutation(first), rng.permutation(second)]).astype(bool)
    names, counts, shots = [], [], []
    for labels, found, among in _events(bits, likelihood):
        names += labels
        counts.append(found.reshape(2, -1))
        shots += [among] * len(labels)
    hits, sizes = np.concatenate(counts, axis=1).astype(int), np.array(shots)
    # With as many shots on each side, the distribution is symmetric.
    p_values = 2 * stats.hypergeom.cdf(hits.min(0), 2 * sizes, sizes, hits.sum(0))
    worst = int(p_values.argmin())
    ours, theirs = (hits[:, worst] / sizes[worst]).tolist()
    p_value = min(1.0, float(p_values[worst]) * len(names))
    return Comparison(p_value, len(names), names[worst], (ours, theirs))


def _events(
    bits: np.ndarray, likelihood: Callable[[np.ndarray], np.ndarray] | None
) -> Iterator[tuple[list[str], np.ndarray, int]]:
    """Families of events: their names, their counts on each side, and out of how many shots."""
    _, shots, width = bits.shape
    pooled = bits.reshape(-1, width)
    _, examples, inverse = np.unique(
        np.packbits(pooled, axis=1), axis=0, return_index=True, return_inverse=True
    )
    kinds = inverse.reshape(2, shots)

    def tally(part: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(side, minlength=len(examples)) for side in part])

    counts = tally(kinds)
    common = counts.sum(0) >= _COMMON
    words = ["".join("01"[int(bit)] for bit in row[::-1]) for row in pooled[examples[common]]]
    yield [f"outcome {word}" for word in words], counts[:, common], shots

    ones = bits.sum(1)
    yield [f"bit {i} is 1" for i in range(width)], ones, shots
    i, j = np.triu_indices(width, 1)
    both = (bits.mT.astype(float) @ bits)[:, i, j]
    pairs = [f"bits {a} and {b} differ" for a, b in zip(i, j, strict=True)]
    yield pairs, ones[:, i] + ones[:, j] - 2 * both, shots
    yield ["odd parity"], (bits.sum(2) % 2).sum(1), shots

    if likelihood is not None:
        chances = likelihood(pooled).reshape(2, shots)
        for level in np.quantile(chances, [0.01, 0.1, 0.25, 0.5, 0.75, 0.9]):
            yield (
                [f"an outcome of probability {level:.2g} or more"],
                (chances >= level).sum(1),
                shots,
            )

    # Half of the shots suggest where the sides differ, and the other half put that to the test.
    half = shots // 2
    seen, held = tally(kinds[:, :half]), kinds[:, half:]
    for side, name in enumerate(("first", "second")):
        favoured = (seen[side] > seen[1 - side])[held]
        yield [f"an outcome that the {name} side favours"], favoured.sum(1), shots - half
        kept = _keep_parities(bits[side, :half], bits[:, half:])
        yield [f"every parity that the {name} side keeps"], kept.sum(1), shots - half


def _keep_parities(known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which rows have every parity that is constant over `known`, by elimination modulo 2."""
    known, rows = known ^ known[0], rows ^ known[0]
    for column in range(known.shape[1]):
        if known[:, column].any():
            pivot = known[known[:, column].argmax()]
            known, rows = (part ^ (part[..., column, None] & pivot) for part in (known, rows))
    return ~rows.any(-1)
