"""Every download here is from a server that the test starts on this machine."""

import gzip
import hashlib
import http.server
import threading
from pathlib import Path

import numpy as np
import pytest
from files import write_bars
from PIL import Image

from qjax.cli import main
from qjax.data import Images, Split, download, download_mnist, mnist, packed_mnist, read_idx_folder
from qjax.experiments import AutoencoderRun

MNIST = Path(__file__).parents[3] / "shared/data/mnist"
TRAIN = "train-images-idx3-ubyte"


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """Serves a small data set. A test may queue `faults`: (status, content, promised length)."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            whole = (server.folder / self.path[1:]).read_bytes()
            status, content, length = server.faults.pop() if server.faults else (200, whole, None)
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.asked, server.faults = write_bars(tmp_path / "site", ".gz"), [], []
        server.checksums, files = download.CHECKSUMS, sorted(server.folder.iterdir(), reverse=True)
        sums = {f.stem: hashlib.sha256(gzip.decompress(f.read_bytes())).hexdigest() for f in files}
        monkeypatch.setattr(download, "CHECKSUMS", {TRAIN: None} | sums)
        monkeypatch.setenv("QJAX_MNIST_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("QJAX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_each_file_is_fetched_once_and_again_if_damaged(mirror):
    folder = download_mnist()
    assert download_mnist() == folder == Path("cache/grey-mnist").resolve()
    assert len(mirror.asked) == 4
    (folder / TRAIN).write_bytes(b"damaged")
    assert mnist(grey=True).checksum() == read_idx_folder("site").resized(28).checksum()
    assert mirror.asked[4:] == [f"/{TRAIN}.gz"]


def test_a_bad_answer_is_a_clear_error_and_is_not_cached(mirror):
    whole = Path(f"site/{TRAIN}.gz").read_bytes()
    for fault, cause in (
        ((403, b"no", None), "403"),
        ((200, b"<html>Sign in</html>", None), "Not a gzipped file"),
        ((200, whole[:500], len(whole)), "IncompleteRead"),
        ((200, whole[:500], None), "ended before"),
        ((200, gzip.compress(b"other images"), None), "SHA256"),
    ):
        mirror.faults.append(fault)
        with pytest.raises(OSError, match=f"could not download .*{TRAIN}.gz.*{cause}"):
            download_mnist()
        assert not list(Path("cache/grey-mnist").iterdir())
    assert len(list(download_mnist().iterdir())) == 4


def test_grey_training_downloads_and_a_failure_leaves_no_run(mirror, capsys):
    mirror.faults.append((403, b"no", None))
    assert main(["train", "--grey"]) == 1
    assert "QJAX_MNIST_URL" in capsys.readouterr().err
    assert not Path("runs").exists()
    run = AutoencoderRun(grey=True, qubits=2, hidden=(8,), steps=200)
    assert run.images.checksum() == read_idx_folder("site").resized(28).checksum()


@pytest.mark.slow
@pytest.mark.skipif(not MNIST.is_dir(), reason="needs the original MNIST beside the checkout")
def test_the_checksums_are_those_of_the_real_files(mirror, monkeypatch):
    mirror.folder = MNIST
    monkeypatch.setattr(download, "CHECKSUMS", mirror.checksums)
    assert mnist(grey=True).binarised().checksum() == packed_mnist().checksum()


@pytest.mark.parametrize("size", [10, 14])
def test_shrinking_is_pillows_bilinear_filter(size):
    pixels = np.random.default_rng(0).integers(256, size=(5, 28, 28), dtype=np.uint8)
    split = Split(pixels.reshape(5, -1), None)
    small = Images(split, split, (28, 28)).resized(size)
    floats = (Image.fromarray(image.astype(np.float32)) for image in pixels)
    exact = [np.ravel(image.resize((size, size), Image.BILINEAR)) for image in floats]
    assert small.shape == (size, size)
    np.testing.assert_allclose(small.test.pixels, exact, atol=0.501)


def test_a_folder_is_shrunk_and_then_thresholded_with_no_download(mirror):
    grey, binary = (mnist(4, grey=grey, folder="site").test for grey in (True, False))
    assert len(np.unique(grey.pixels)) > 2
    assert np.array_equal(binary.floats(), grey.floats() >= 0.5)
    assert not mirror.asked
