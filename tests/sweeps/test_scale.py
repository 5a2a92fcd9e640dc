"""Sweeps and training on several devices and processes, and after a kill."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sweeps import subject

import qjax

ENVIRONMENT = os.environ | {
    "JAX_PLATFORMS": "cpu",
    "PYTHONPATH": str(Path(qjax.__file__).parents[1]),
}
COMMAND = [sys.executable, subject.__file__]
on_cpu = pytest.mark.skipif(subject.jax.default_backend() != "cpu", reason="compares with a CPU")


def launch(*command):
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def alone():
    return subject.on_all_devices(None)


def assert_agree(process, count, expected):
    assert process.returncode == 0, process.stderr
    results = [json.loads(line) for line in process.stdout.splitlines() if line.startswith("{")]
    assert len(results) == count
    for result in results:
        for name, values in expected.items():
            np.testing.assert_allclose(result[name], values, atol=1e-5)


@pytest.mark.slow
def test_four_devices_agree_with_one(alone, tmp_path):
    assert_agree(launch(*COMMAND, "on_all_devices", tmp_path, "4"), 1, alone)


@pytest.mark.slow
def test_two_processes_agree_with_one(alone, tmp_path):
    # Gloo picks its own interface, so both run where there is only a loopback.
    isolated = ["unshare", "--map-root-user", "--net", "--uts", "bash", "-c"]
    setup = "hostname localhost && ip link set lo up"
    if not shutil.which("unshare") or launch(*isolated, setup).returncode:
        pytest.skip("needs a network namespace, with unshare and ip")
    script = f'{setup} || exit; "$@" 1 & "$@" 0 && wait $!'
    assert_agree(
        launch(*isolated, script, "-", *COMMAND, "on_all_devices", tmp_path, "2"), 2, alone
    )
    assert len(list(tmp_path.glob("runs-*"))) == 2


@on_cpu
def test_a_killed_sweep_resumes_to_the_same_table(tmp_path):
    assert launch(*COMMAND, "killed", tmp_path, "1").returncode == -signal.SIGKILL
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs-*.safetensors")}
    assert 1 <= len(kept) < 18
    options = {"repeats": 3, "memory": 1, "progress": False}
    resumed = qjax.sweep(subject.study, subject.GRID, out=tmp_path, resume=True, **options)
    whole = qjax.sweep(subject.study, subject.GRID, **options)
    pd.testing.assert_frame_equal(resumed, whole, check_exact=True)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
