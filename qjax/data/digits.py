"""MNIST, of which a binarised copy ships in the package. See MNIST.md for its authors."""

from importlib import resources
from pathlib import Path

import numpy as np

from qjax.data.download import download_mnist
from qjax.data.idx import read_idx_folder
from qjax.data.images import Images, Split
from qjax.numerics.checks import whole_number


def packed_mnist() -> Images:
    """All 60,000 training and 10,000 test digits, thresholded at one half."""
    with resources.files("qjax.data").joinpath("mnist.npz").open("rb") as file:
        arrays = np.load(file)
        train, test = (
            Split(
                np.unpackbits(arrays[f"{name}_bits"], 1) * np.uint8(255), arrays[f"{name}_labels"]
            )
            for name in ("train", "test")
        )
    return Images(train, test, (28, 28))


def mnist(size: int = 28, *, grey: bool = False, folder: str | Path | None = None) -> Images:
    """The digits at size x size, thresholded at one half after shrinking unless `grey`.

    They are read from the IDX files in `folder`. With no folder, binary digits come from the
    package, and grey ones from `download_mnist`.

    >>> mnist(10).test.floats().shape
    (10000, 100)
    """
    size = whole_number("size", size, 1, 28)
    if folder is None and grey:
        folder = download_mnist()
    images = (packed_mnist() if folder is None else read_idx_folder(folder)).resized(size)
    return images if grey else images.binarised()
