"""What the experiments' pictures share: panels, and means with their 95% intervals."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qjax.experiments.figures.experiment import Finding

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
GREY = "#777777"


def panels(
    rows: int = 1, columns: int = 1, *, height: float = 3.4, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure as wide as a page, and its axes row by row. `height` is each row's, in inches."""
    figure = Figure(figsize=(8, rows * height), layout="constrained")
    every = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axes in every:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, every


def legend(figure: Figure, columns: int = 4) -> None:
    """One legend under all the panels, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
    )


def intervals(groups: Iterable[Any]) -> np.ndarray:
    """The means of these groups of runs, then their lower bounds, then their upper: (3, groups)."""
    return np.array([Finding.of("", values)[1:4] for values in groups]).T


def band(axes: Axes, x: Any, groups: Iterable[Any], label: str | None = None, **style: Any) -> None:
    """A line through the mean of the group of runs at each x, with its interval shaded."""
    mean, low, high = intervals(groups)
    (line,) = axes.plot(x, mean, label=label, **style)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def curve(
    axes: Axes, runs: pd.DataFrame, metric: str, label: str | None = None, **style: Any
) -> None:
    """The mean learning curve of these rows of a sweep with `curves=True`."""
    steps = np.fmax.reduce(np.stack(list(runs["step_curve"])))
    band(axes, steps, np.stack(list(runs[f"{metric}_curve"])).T, label, **style)


def bars(axes: Axes, x: Any, groups: Iterable[Any], label: str | None = None, **style: Any) -> None:
    """A bar for the mean of the group of runs at each x, with its interval as a whisker."""
    mean, _, high = intervals(groups)
    axes.bar(x, mean, yerr=high - mean, error_kw={"linewidth": 0.8}, label=label, **style)


def paired(table: pd.DataFrame, setting: str, value: str, by: Any = "repeat") -> pd.DataFrame:
    """`value` with a column for each of a setting's values, so that columns can be subtracted."""
    return table.pivot(index=by, columns=setting, values=value)


def pattern_ticks(axes: Axes, width: int) -> None:
    """Label each outcome on the x axis with its row of bits, qubit 0 first."""
    labels = [f"{outcome:0{width}b}"[::-1] for outcome in range(2**width)]
    axes.set_xticks(range(2**width), labels, rotation=90)
