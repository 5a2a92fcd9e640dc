"""The binarised MNIST that ships in the package. See MNIST.md for its authors."""

from importlib import resources

import numpy as np

from qjax.data.images import Images, Split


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
