"""Fetching the grey MNIST, once."""

import gzip
import io
import os
import zlib
from pathlib import Path
from typing import Any

MIRROR = "https://storage.googleapis.com/cvdf-datasets/mnist/"
CHECKSUMS = {
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "t10k-images-idx3-ubyte": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels-idx1-ubyte": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}
"""SHA-256 of the unzipped files, which is the same however a mirror has compressed them."""


def download_mnist() -> Path:
    """The cache folder of MNIST's four IDX files. Any that is missing or damaged is fetched.

    The environment variables QJAX_MNIST_URL and QJAX_CACHE choose another mirror and another cache.
    """
    import pooch

    def unzipping(url: str, target: str, owner: Any) -> None:
        zipped = io.BytesIO()
        pooch.HTTPDownloader(chunk_size=2**16)(url, zipped, owner)
        Path(target).write_bytes(gzip.decompress(zipped.getvalue()))

    mirror = (os.environ.get("QJAX_MNIST_URL") or MIRROR).rstrip("/")
    cache = os.environ.get("QJAX_CACHE") or pooch.os_cache("qjax")
    folder = Path(cache).expanduser() / "grey-mnist"
    for name, checksum in CHECKSUMS.items():
        url = f"{mirror}/{name}.gz"
        try:
            pooch.retrieve(url, checksum, name, folder, downloader=unzipping)
        except (OSError, ValueError, EOFError, zlib.error) as error:
            raise OSError(
                f"could not download {url} to {folder}: {error}. Set QJAX_MNIST_URL to another "
                "mirror, or name a folder of IDX files"
            ) from None
    return folder
