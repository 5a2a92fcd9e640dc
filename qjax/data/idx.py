"""Folders of IDX files, as MNIST and its relatives are published."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np

from qjax.data.images import Images, Split


def read_idx(path: Path, dimensions: int) -> np.ndarray:
    """An IDX array of unsigned bytes. A name that ends in .gz is unzipped."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None
    start = 4 + 4 * dimensions
    if content[:4] != bytes([0, 0, 8, dimensions]) or len(content) < start:
        raise ValueError(f"{path} is not an IDX file of unsigned bytes in {dimensions} dimensions")
    shape = np.frombuffer(content, ">u4", dimensions, 4).tolist()
    if len(content) - start != math.prod(shape):
        raise ValueError(
            f"{path} holds {len(content) - start:,} bytes of data, "
            f"but its header promises {math.prod(shape):,}"
        )
    if 0 in shape:
        raise ValueError(f"{path} is empty")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def _find(folder: Path, prefixes: tuple[str, ...], kind: str) -> Path | None:
    found = {
        path.name.removesuffix(".gz").replace(".idx", "-idx"): path
        for prefix in prefixes
        for ending in (".gz", "")
        for path in folder.glob(f"*{prefix}-{kind}[-.]idx[13]-ubyte{ending}")
        if path.is_file() and not path.name.startswith(".")
    }
    if len(found) > 1:
        raise ValueError(f"{folder} holds more than one set of {kind}: {', '.join(sorted(found))}")
    return next(iter(found.values()), None)


def _read_split(folder: Path, *prefixes: str) -> tuple[Split, tuple[int, int]]:
    images_file, labels_file = (_find(folder, prefixes, kind) for kind in ("images", "labels"))
    if images_file is None:
        raise FileNotFoundError(f"{folder} has no {prefixes[0]}-images-idx3-ubyte, gzipped or not")
    images = read_idx(images_file, 3)
    labels = read_idx(labels_file, 1) if labels_file else None
    if labels is not None and len(labels) != len(images):
        raise ValueError(f"{labels_file} has {len(labels):,} labels for {len(images):,} images")
    return Split(images.reshape(len(images), -1), labels), (images.shape[1], images.shape[2])


def read_idx_folder(folder: str | Path) -> Images:
    """Read train-images-idx3-ubyte and t10k-images-idx3-ubyte, with their labels if present."""
    folder = Path(folder)
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder; data must be a folder of IDX files")
    (train, shape), (test, test_shape) = (
        _read_split(folder, "train"),
        _read_split(folder, "t10k", "test"),
    )
    if shape != test_shape:
        raise ValueError(
            f"{folder} has training images of {shape}, but test images of {test_shape}"
        )
    return Images(train, test, shape)
