"""Tests of a sequence of samples, which see how well a sampler mixes (Rudolph's 3.1.3)."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from qjax.models.batches import checked_rows, require_values
from qjax.numerics.checks import as_numbers


class Walk(NamedTuple):
    """Two walkers in a plane. For fair Bars-and-Stripes, the means below hold at large t."""

    positions: Array
    """(..., steps, walker, axis), after each step."""
    drift: Array
    """(..., steps): how far their midpoint is from the origin. Its mean is √(2t/π)."""
    distance: Array
    """(..., steps): how far apart they are. Its mean is √(8t/π)."""


def random_walk(samples: Any) -> Walk:
    """Read each row of (..., steps, 4) as moves x1, y1, x2, y2, where a 1 is +1 and a 0 is -1.

    >>> random_walk([[1, 1, 0, 0], [1, 0, 1, 0]]).positions.tolist()
    [[[1, 1], [-1, -1]], [[2, 0], [0, -2]]]
    """
    samples = as_numbers("samples", samples)
    if samples.ndim < 2 or samples.shape[-1] != 4:
        raise ValueError(f"samples must have shape (..., steps, 4), got {samples.shape}")
    require_values("samples", samples, binary=True)
    moves = 2 * jnp.asarray(samples, int) - 1
    positions = moves.cumsum(-2).reshape(*samples.shape[:-1], 2, 2)
    first, second = jnp.moveaxis(positions.astype(float), -2, 0)
    drift, distance = (jnp.linalg.norm(v, axis=-1) for v in ((first + second) / 2, first - second))
    return Walk(positions, drift, distance)


class QBAS(NamedTuple):
    score: float
    """The harmonic mean of the other two."""
    precision: float
    """The share of samples that are patterns."""
    recall: float
    """The mean share of the patterns that a run of consecutive reads finds."""


def qbas(samples: Any, patterns: Any) -> QBAS:
    """The qBAS score of samples (count, width), in the order in which they were drawn.

    For N patterns, a run is N · (1 + 1/2 + … + 1/N) reads, rounded up: what a perfect sampler needs
    on average to find them all. It often needs more, so even that sampler scores below 1.
    """
    patterns = np.unique(checked_rows(patterns, None, binary=True).astype(np.uint8), axis=0)
    samples = checked_rows(samples, patterns.shape[1], binary=True).astype(np.uint8)
    count = len(patterns)
    reads = math.ceil(sum(count / k for k in range(1, count + 1)))
    if len(samples) < reads:
        raise ValueError(f"{count} patterns need at least {reads} samples, got {len(samples)}")
    kinds = np.unique(np.concatenate([patterns, samples]), axis=0, return_inverse=True)[1]
    wanted, drawn = np.split(kinds, [count])
    runs = drawn[: len(drawn) // reads * reads].reshape(-1, reads)
    precision = float(np.isin(drawn, wanted).mean())
    recall = float(np.mean([np.isin(wanted, run).mean() for run in runs]))
    return QBAS(2 * precision * recall / (precision + recall or 1), precision, recall)
