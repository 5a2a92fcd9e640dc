"""Says which device a command runs on, and why an NVIDIA card is left idle."""

import importlib.metadata
import os
import sys
from pathlib import Path

ROOT = Path("/")
_DRIVERS = ("dev/nvidiactl", "usr/lib/wsl/lib/libcuda.so")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"


def announce() -> None:
    import jax

    device = jax.devices()[0]
    print(f"Device: {device.device_kind}, with JAX {jax.__version__}", flush=True)
    if device.platform == "cpu" and (_has_driver() or _has_card()):
        print(f"qjax: there is an NVIDIA card, but JAX can't use it: {_cause()}", file=sys.stderr)


def _has_driver() -> bool:
    return any((ROOT / path).exists() for path in _DRIVERS)


def _has_card() -> bool:
    return any(
        vendor.read_text().strip() == _NVIDIA
        and vendor.with_name("class").read_text().startswith(_DISPLAY_CLASS)
        for vendor in ROOT.glob("sys/bus/pci/devices/*/vendor")
    )


def _cause() -> str:
    if os.environ.get("JAX_PLATFORMS", "").startswith("cpu"):
        return "JAX_PLATFORMS chooses the CPU"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides it"
    if not _has_driver():
        return "its driver is not loaded"
    if not any(
        "cuda" in entry.name for entry in importlib.metadata.entry_points(group="jax_plugins")
    ):
        return 'this JAX has no CUDA support. In a clone of qjax, run: pip install ".[cuda]"'
    return "CUDA did not start. The cuda extra needs driver 580 or later: see nvidia-smi"
