"""Qubit layers: each turns an optional input into log-probabilities of its 2**n codes."""

from qjax.layers.base import QubitLayer, code_spins
from qjax.layers.circuit import CircuitLayer
from qjax.layers.hamiltonian import ExactSolver, HamiltonianLayer, IsingModel, Solver

__all__ = [
    "CircuitLayer",
    "ExactSolver",
    "HamiltonianLayer",
    "IsingModel",
    "QubitLayer",
    "Solver",
    "code_spins",
]
