"""Pictures. Each function returns a figure, and none touches pyplot's global state."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MOST_CODES = 1024
"""A picture of more codes than this shows the most used."""


def learning_curve(
    steps: Sequence[float], errors: Sequence[float], test_error: float, mean_image_error: float
) -> Figure:
    """Training error by step, beside the final test error and that of the mean image."""
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    axes.axhline(mean_image_error, color="grey", ls=":", label="mean image, test")
    axes.plot(steps, errors, ".-", markersize=3, label="training batches, over the layer's codes")
    label = f"most likely code, test: {test_error:.4g}"
    axes.plot(steps[-1], test_error, "o", color="C3", label=label)
    axes.set(xlabel="step", ylabel="mean squared error per pixel", title="Learning curve")
    axes.set_xlim(left=0)
    axes.legend(loc="center right")
    return figure


def _tiles(axes: Axes, images: np.ndarray, columns: int, gap: int) -> None:
    """Draw (count, height, width) in a grid, with `gap` blank pixel rows above each."""
    images = np.pad(
        images.astype(float),
        ((0, -len(images) % columns), (gap, 0), (1, 1)),
        constant_values=np.nan,
    )
    _, height, width = images.shape
    sheet = images.reshape(-1, columns, height, width).swapaxes(1, 2).reshape(-1, columns * width)
    axes.imshow(sheet, cmap="gray", vmin=0, interpolation="nearest")
    axes.set_axis_off()


def reconstructions(originals: np.ndarray, decoded: np.ndarray) -> Figure:
    """Each image (count, height, width) with its reconstruction to its right."""
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    axes = figure.subplots()
    pairs = np.pad(
        np.dstack([originals, decoded]), ((0, 0), (0, 0), (2, 2)), constant_values=np.nan
    )
    _tiles(axes, pairs, min(len(pairs), 5), gap=3)
    axes.set_title("Test images (left) and their most likely codes, decoded (right)")
    return figure


def codes(decoded: np.ndarray, counts: Sequence[int]) -> Figure:
    """Every code's image (2**n, height, width), under its bits and how many test images it gets."""
    bits = len(decoded).bit_length() - 1
    shown = np.sort(np.argsort(counts, kind="stable")[-MOST_CODES:])
    columns = 2 ** math.ceil(math.log2(len(shown)) / 2)
    _, height, width = decoded.shape
    gap = max(1, height // 4)
    size = (max(columns, 6), max(columns, 6) * 1.2 * len(shown) / columns**2 + 0.4)
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    _tiles(axes, decoded[shown], columns, gap)
    for place, code in enumerate(shown.tolist()):
        row, column = divmod(place, columns)
        x, y = (column + 0.5) * (width + 2) - 0.5, row * (height + gap) + gap - 0.5
        axes.text(x, y, f"{code:0{bits}b} ({counts[code]})", ha="center", va="bottom", size=7)
    which = "codes" if len(shown) == len(decoded) else "the most used codes"
    axes.set_title(f"Decoded {which}: bits, qubit 0 last (test images)")
    return figure
