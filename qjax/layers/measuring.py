"""What a device would measure of a circuit's state: exactly, or from a number of shots."""

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np
from jax import Array

from qjax import circuits
from qjax.circuits import Circuit
from qjax.layers.shots import frequencies
from qjax.numerics import linalg
from qjax.operators import Action, PauliSum, Terms


def observed(probs: Array, shots: int | None, key: Array) -> Array:
    """The outcomes' frequencies among `shots`; or with none, their chances."""
    return probs if shots is None else frequencies(key, probs, shots)


@functools.lru_cache(maxsize=256)
def _settings(terms: Terms) -> tuple[np.ndarray, np.ndarray]:
    """Group the strings that agree on every qubit that they share, and so share their shots.

    Returns the angles about Z and then Y that turn each group's letters into Zs, as (groups, 2n),
    and which strings each group holds, as (terms, groups).
    """
    groups: list[dict[int, str]] = []
    places = []
    for label in terms.labels:
        letters = {wire: letter for wire, letter in enumerate(label[::-1]) if letter != "I"}
        fitting = (i for i, group in enumerate(groups) if group | letters == letters | group)
        places.append(next(fitting, len(groups)))
        if places[-1] == len(groups):
            groups.append({})
        groups[places[-1]] |= letters
    bases = np.array([[group.get(wire, "Z") for wire in range(terms.n_qubits)] for group in groups])
    angles = -np.pi / 2 * np.hstack([bases == "Y", bases != "Z"])
    return angles, np.array(places)[:, None] == np.arange(len(groups))


@functools.lru_cache(maxsize=256)
def _turned(circuit: Circuit) -> Circuit:
    """The circuit, followed by the turns of `_settings` as its inputs."""
    n = circuit.n_qubits
    for place, angle in enumerate(circuits.inputs(2 * n)):
        circuit = circuit.add("rz" if place < n else "ry", place % n, angle)
    return circuit


def energy(circuit: Circuit, h: PauliSum, params: Array, shots: int | None, key: Array) -> Array:
    """<h> for one operator and (..., n_params), readout error included. Each basis gets `shots`."""
    if shots is None and not any(circuit.readout_error):
        return circuits.expval(circuit, h, params)
    angles, members = _settings(h.terms)
    read = tuple(x | z for x, z in zip(h.terms.flips, h.terms.signs, strict=True))
    diagonal = dataclasses.replace(h.terms, flips=(0,) * len(read), signs=read)
    values = Action.of(diagonal, h.coefficients[:, None] * members).diagonal.T
    probs = circuits.probs(
        _turned(circuit), params[..., None, :], inputs=angles.astype(params.dtype)
    )
    return (observed(probs, shots, key) * values).sum((-2, -1))


def state_of(circuit: Circuit, params: Array) -> Array:
    """What `fidelities` compares: the amplitudes, or the flattened density matrix if noisy."""
    if circuits.is_pure(circuit):
        return circuits.statevector(circuit, params)
    return circuits.density_matrix(circuit, params).reshape(*params.shape[:-1], -1)


def fidelities(
    circuit: Circuit, others: Array, params: Array, shots: int | None, key: Array
) -> Array:
    """tr(ρσ) of the circuit's state with each of `others`.

    For pure states, that is the chance of all zeros once the other's circuit is undone.
    """
    products = linalg.matmul(others.conj(), state_of(circuit, params))
    chances = linalg.squared(products) if circuits.is_pure(circuit) else products.real
    return observed(jnp.stack([chances, 1 - chances], -1), shots, key)[..., 0]
