"""Qubit layers: each turns an optional input into log-probabilities of its 2**n codes."""

from qjax.layers.base import QubitLayer, code_spins
from qjax.layers.circuit import CircuitLayer
from qjax.layers.hamiltonian import ExactSolver, HamiltonianLayer, IsingModel, Solver
from qjax.layers.thermofield import (
    CoupledSolver,
    ThermofieldSolver,
    coupled_copies,
    thermofield_double,
)
from qjax.layers.transverse import TransverseInputLayer
from qjax.layers.vqe import VQE, Eigenstates, VQESolver

__all__ = [
    "VQE",
    "CircuitLayer",
    "CoupledSolver",
    "Eigenstates",
    "ExactSolver",
    "HamiltonianLayer",
    "IsingModel",
    "QubitLayer",
    "Solver",
    "ThermofieldSolver",
    "TransverseInputLayer",
    "VQESolver",
    "code_spins",
    "coupled_copies",
    "thermofield_double",
]
