from pathlib import Path

import numpy as np
import pytest
from files import bars, write_bars, write_idx

from qjax.data import packed_mnist, read_idx_folder

MNIST = Path(__file__).parents[3] / "shared/data/mnist"
TRAIN = "train-images-idx3-ubyte"


def test_packed_mnist():
    train, test, shape = packed_mnist()
    assert (train.pixels.shape, test.pixels.shape, shape) == ((60000, 784), (10000, 784), (28, 28))
    assert test.labels[:5].tolist() == [7, 2, 1, 0, 4]
    assert np.square(test.floats() - train.pixels.mean(0) / 255).mean() == pytest.approx(
        0.0862, abs=5e-5
    )


@pytest.mark.skipif(not MNIST.is_dir(), reason="needs the original MNIST beside the checkout")
def test_packed_mnist_is_the_original_thresholded():
    for packed, original in zip(packed_mnist()[:2], read_idx_folder(MNIST)[:2], strict=True):
        assert np.array_equal(packed.pixels == 255, original.floats() >= 0.5)
        assert np.array_equal(packed.labels, original.labels)


@pytest.mark.parametrize("suffixes", [[""], [".gz"], ["", ".gz"]])
def test_gzipped_or_not_or_both(tmp_path, suffixes):
    for suffix in suffixes:
        write_bars(tmp_path, suffix)
    (tmp_path / f"._{TRAIN}").write_bytes(b"a resource fork")
    images = read_idx_folder(tmp_path)
    assert images.shape == (4, 6)
    assert np.array_equal(images.train.pixels.reshape(-1, 4, 6), bars(300, 300)[0])
    assert np.array_equal(images.test.labels, bars(60, 60)[1])


def test_other_names_and_no_labels(tmp_path):
    write_idx(tmp_path / "emnist-train-images.idx3-ubyte", bars(5)[0])
    write_idx(tmp_path / "emnist-test-images.idx3-ubyte", bars(2)[0])
    train, test, _ = read_idx_folder(tmp_path)
    assert (len(train.pixels), len(test.pixels), train.labels) == (5, 2, None)


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        ("", lambda path: path.unlink(), f"has no {TRAIN}"),
        ("", lambda path: path.write_bytes(b""), f"{TRAIN} is not an IDX file"),
        ("", lambda path: path.write_bytes(path.read_bytes()[:-1]), "header promises 7,200"),
        (".gz", lambda path: path.write_bytes(path.read_bytes()[:99]), "not a whole gzip file"),
        (".gz", lambda path: path.write_bytes(b"<html>"), "not a whole gzip file"),
        ("", lambda path: write_idx(path, bars(0)[0]), "is empty"),
        ("", lambda path: write_idx(path, bars(7)[0]), "300 labels for 7 images"),
        ("", lambda path: write_idx(path, bars(300)[0][:, :3]), r"\(3, 6\), but test images"),
        ("", lambda path: write_idx(path.with_name("b-" + TRAIN), bars(1)[0]), "more than one"),
    ],
)
def test_bad_folders(tmp_path, suffix, damage, message):
    damage(write_bars(tmp_path, suffix) / (TRAIN + suffix))
    with pytest.raises((ValueError, OSError), match=message):
        read_idx_folder(tmp_path)
