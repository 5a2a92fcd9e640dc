"""Thermal states and low-lying eigenstates of Pauli sums."""

from qjax.thermal.eigen import eigenstates
from qjax.thermal.paths import thermal_method
from qjax.thermal.states import (
    thermal_expval,
    thermal_log_probs,
    thermal_probs,
    thermal_sample,
    thermal_state,
)
from qjax.thermal.thermodynamics import entropy, free_energy, relative_entropy

__all__ = [
    "eigenstates",
    "entropy",
    "free_energy",
    "relative_entropy",
    "thermal_expval",
    "thermal_log_probs",
    "thermal_method",
    "thermal_probs",
    "thermal_sample",
    "thermal_state",
]
