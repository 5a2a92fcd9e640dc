"""Pauli sums, and their action on states."""

from qjax.operators.action import Action
from qjax.operators.pauli import PauliSum, ising, pauli_sum
from qjax.operators.terms import Terms

__all__ = ["Action", "PauliSum", "Terms", "ising", "pauli_sum"]
