"""Whole runs of `qjax train`, each beside its controls and k-means, as a Markdown table."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import tyro
from sklearn.cluster import KMeans

from qjax.data import Images, Split, packed_mnist, read_idx_folder

CONTROLS = {
    "field learned": [],
    "diagonal": ["--hamiltonian", "diagonal"],
    "field held at 1": ["--field", "1"],
    "product circuit": ["--layer", "circuit"],
    "entangling circuit": ["--layer", "circuit", "--ansatz", "entangling"],
}
ALTERATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "grey": lambda images: images,
    "inverted": lambda images: 255 - images,
    "dimmed": lambda images: images // 5,
    "rotated": lambda images: np.rot90(images, axes=(1, 2)),
}


def _write(folder: Path, images: Images) -> None:
    for prefix, split in (("train", images.train), ("t10k", images.test)):
        arrays = {"images": split.pixels.reshape(-1, *images.shape), "labels": split.labels}
        for kind, array in arrays.items():
            if array is not None:
                header = np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes()
                path = folder / f"{prefix}-{kind}-idx{array.ndim}-ubyte"
                path.write_bytes(header + array.tobytes())


def _held_out(images: Images) -> Images:
    """Score on the last sixth of the training images, and leave the test images alone."""
    cut = len(images.train.pixels) * 5 // 6
    train, test = (
        Split(*(None if a is None else a[rows] for a in images.train))
        for rows in (slice(cut), slice(cut, None))
    )
    return Images(train, test, images.shape)


def _train(out: Path, options: list[str]) -> tuple[dict, float, float]:
    """The metrics, seconds and peak gigabytes of one command."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "qjax", "train", "--out", str(out), *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    seconds = time.perf_counter() - began
    return json.loads((out / "metrics.json").read_bytes()), seconds, usage.ru_maxrss / 1e6


def _data_sets(data: Path | None) -> Iterator[tuple[str, Images]]:
    yield "binary", packed_mnist()
    if data is not None:
        grey = read_idx_folder(data)
        for name, alter in ALTERATIONS.items():
            train, test = (
                Split(alter(s.pixels.reshape(-1, *grey.shape)).reshape(s.pixels.shape), s.labels)
                for s in (grey.train, grey.test)
            )
            yield name, Images(train, test, grey.shape)


def _rows(name: str, images: Images, seeds: int, only: str, extra: list[str]) -> Iterator[str]:
    runs = {
        f"{name}, {method}, {control}, seed {seed}": [
            "--method",
            method,
            f"--seed={seed}",
            *options,
        ]
        for method in (("gradient", "hybrid") if name == "binary" else ("gradient",))
        for control, options in CONTROLS.items()
        for seed in range(seeds if name == "binary" and not options else 1)
        if name == "binary" or not options
    }
    runs = {run: options for run, options in runs.items() if re.search(only, run)}
    if not runs:
        return
    centres = KMeans(64, n_init=1, random_state=0).fit(images.train.floats())
    yardstick = -centres.score(images.test.floats()) / images.test.pixels.size
    yield f"| {name}, k-means | {yardstick:.4g} | | | | | | |"
    with tempfile.TemporaryDirectory() as scratch:
        _write(Path(scratch), images)
        for run, options in runs.items():
            arguments = ["--data", scratch, "--grey", *options, *extra]
            metrics, seconds, gigabytes = _train(Path(scratch) / run, arguments)
            quantum = metrics.get("transverse_field") or metrics.get("entangling_angles")
            field = np.abs(quantum or 0).mean()
            yield (
                f"| {run} | {metrics['test_mse']:.4g} | {metrics['test_mse'] / yardstick - 1:+.1%} "
                f"| {metrics['codes_in_use']} | {metrics['label_accuracy']:.1%} | {field:.2f} "
                f"| {seconds:.0f} | {gigabytes:.1f} |"
            )


def main(
    data: Path | None = None,
    seeds: int = 3,
    only: str = "",
    validation: bool = False,
    options: str = "",
) -> None:
    """Train autoencoders with default settings, and compare them with k-means.

    Args:
        data: A folder of grey MNIST in IDX files. Adds grey, inverted, dimmed and rotated digits.
        seeds: How many seeds each method gets on binary MNIST.
        only: Make the runs whose names match this regular expression.
        validation: Score on held-out training images. Use this whenever you tune.
        options: More options for `qjax train`.
    """
    print("| run | test MSE | over k-means | codes | label accuracy | field or angle | s | GB |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, images in _data_sets(data):
        scored = _held_out(images) if validation else images
        for row in _rows(name, scored, seeds, only, options.split()):
            print(row, flush=True)


if __name__ == "__main__":
    tyro.cli(main)
