"""Image data sets."""

from qjax.data.idx import read_idx_folder
from qjax.data.images import Images, Split
from qjax.data.mnist import packed_mnist

__all__ = ["Images", "Split", "packed_mnist", "read_idx_folder"]
