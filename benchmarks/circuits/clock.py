"""One way to time every simulator."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Trial(NamedTuple):
    """A call that is ready to time."""

    run: Callable[[], Any]
    read: Callable[[Any], Any]
    """From its result, the numbers to compare: a value, then any gradient; or each bit's mean."""
    repeats: float = 1
    """How many such calls make up the batch."""
    compile_seconds: float | None = None
    peak_bytes: float | None = None


class Result(NamedTuple):
    seconds: float
    values: list[float]
    compile_seconds: float | None
    peak_bytes: float | None


def measure(trial: Trial) -> Result:
    """The warm median of 0.3 s of calls: three at least, unless they take over 1.5 s."""
    values = np.hstack(trial.read(trial.run())).tolist()
    times: list[float] = []
    while sum(times) < (1.5 if len(times) < 3 else 0.3):
        began = time.perf_counter()
        trial.run()
        times.append(time.perf_counter() - began)
    seconds = statistics.median(times) * trial.repeats
    return Result(seconds, values, trial.compile_seconds, trial.peak_bytes)
