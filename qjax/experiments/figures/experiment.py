"""What an experiment is, what it is given, and how it states a result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from qjax import sweeps
from qjax.sweeps.grid import Grid


@dataclass(frozen=True)
class Study:
    """One running of an experiment."""

    repeats: int
    steps: int
    seed: int
    folder: Path
    small: bool
    """Whether to keep only a few points of each grid, as the tests do."""

    def sweep(self, function: Callable[..., Any], grid: Grid, **options: Any) -> pd.DataFrame:
        """A sweep that is saved under the function's name, and resumes from there."""
        options = {"repeats": self.repeats, "seed": self.seed} | options
        out = self.folder / "sweeps" / getattr(function, "func", function).__name__.strip("_")
        return sweeps.sweep(function, grid, out=out, resume=True, **options)

    def some[T](self, values: Sequence[T]) -> list[T]:
        """All of a grid's values, or in a small study the first."""
        return list(values[:1] if self.small else values)


class Finding(NamedTuple):
    """A mean, with its 95% confidence interval."""

    what: str
    mean: float
    low: float
    high: float
    runs: int

    @staticmethod
    def of(what: str, values: Any) -> "Finding":
        """By Student's t, over independent runs. Those that diverged are NaN, and don't count."""
        values = np.asarray(values, float)
        values = values[np.isfinite(values)]
        mean = values.mean() if len(values) else np.nan
        half = (
            stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else np.nan
        )
        return Finding(what, mean, mean - half, mean + half, len(values))

    def __str__(self) -> str:
        interval = f"{self.low:.4g} to {self.high:.4g}, " if self.runs > 1 else ""
        return f"{self.what}: {self.mean:.4g} ({interval}{self.runs:,} run{'s' * (self.runs != 1)})"


@dataclass(frozen=True)
class Experiment:
    name: str
    figure: str
    """Its number in the thesis, or "control"."""
    shows: str
    cost: str
    """Roughly, with the defaults, on two CPU cores."""
    repeats: int
    steps: int
    measure: Callable[[Study], pd.DataFrame]
    """A row for each run. Columns that hold arrays are drawn, and are left out of results.csv."""
    draw: Callable[[pd.DataFrame], Figure]
    findings: Callable[[pd.DataFrame], list[Finding]]
