import jax
import pytest

from qjax.cli import device, main

CARD = {"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x030200\n"}
DRIVER = {"dev/nvidiactl": ""}


@pytest.mark.parametrize(
    "command",
    [
        ["train", "--qubits=0"],
        ["validate", "missing.qasm"],
        ["sample", "none"],
        ["reproduce", "none"],
    ],
)
def test_every_command_names_its_device(command, capsys):
    main(command)
    assert capsys.readouterr().out.startswith(f"Device: {jax.devices()[0].device_kind}")


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="JAX uses this machine's card")
@pytest.mark.parametrize(
    ("files", "settings", "cause"),
    [
        ({}, {}, None),
        (CARD | {"sys/bus/pci/devices/0/class": "0x060400\n"}, {}, None),
        (CARD, {}, "driver is not loaded"),
        (CARD | DRIVER, {}, "[cuda]"),
        (DRIVER, {"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES"),
        (DRIVER, {"JAX_PLATFORMS": "cpu"}, "JAX_PLATFORMS"),
    ],
)
def test_an_idle_card_is_explained(files, settings, cause, tmp_path, monkeypatch, capsys):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(device, "ROOT", tmp_path)
    monkeypatch.setattr(device.os, "environ", settings)
    monkeypatch.setattr(device.importlib.metadata, "entry_points", lambda group: [])
    device.announce()
    error = capsys.readouterr().err
    assert cause in error if cause else not error
