"""Circuits to and from Qiskit, and Qiskit's primitives. Each name loads Qiskit on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qjax.interop.estimator import Estimator
    from qjax.interop.exporting import to_qiskit
    from qjax.interop.importing import from_qiskit
    from qjax.interop.qasm import from_qasm
    from qjax.interop.sampler import Sampler
    from qjax.interop.validation import validate

__all__ = ["Estimator", "Sampler", "from_qasm", "from_qiskit", "to_qiskit", "validate"]

_MODULES = {
    "Estimator": "estimator",
    "Sampler": "sampler",
    "from_qasm": "qasm",
    "from_qiskit": "importing",
    "to_qiskit": "exporting",
    "validate": "validation",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'qjax.interop' has no attribute {name!r}")
    try:
        module = importlib.import_module(f"qjax.interop.{_MODULES[name]}")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{name} needs the Qiskit extra ({error}); "
            'in a clone of qjax, run: pip install ".[qiskit]"',
            name=error.name,
        ) from None
    globals()[name] = getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
