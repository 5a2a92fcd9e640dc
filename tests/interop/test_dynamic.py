import operator

import jax
import numpy as np
import pytest

pytest.importorskip("qiskit")

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit.classical import expr
from qiskit_reference import aer_histogram, assert_same_counts, histogram, scrambled

from qjax.circuits import sample, statevector
from qjax.interop import from_qiskit
from qjax.interop.conditions import holds

SHOTS = 4000


def assert_counts_match_aer(source):
    bits = sample(from_qiskit(source), shots=SHOTS, key=jax.random.key(0))
    assert_same_counts(histogram(bits), aer_histogram(source, SHOTS))


def measured():
    """Qubits 0 and 1 are measured into the register `m`, which does not start at bit 0."""
    out, m = ClassicalRegister(2, "out"), ClassicalRegister(2, "m")
    source = QuantumCircuit(QuantumRegister(3), out, m).compose(scrambled(3))
    source.measure([0, 1], m)
    return source, out, m


def test_if_else_and_switch():
    source, out, m = measured()
    with source.if_test((m, 2)) as otherwise:
        source.x(2)
    with otherwise:
        source.reset(0)
        with source.if_test((m[0], True)):
            source.ry(1.0, 2)
    # The branch overwrites a bit that chose it.
    with source.if_test(expr.logic_or(expr.equal(m, 0), expr.equal(m, 1))):
        source.h(1)
        source.measure(1, m[0])
        source.rx(0.9, 0)
    with source.switch(m) as case:
        with case(0, 3):
            source.x(2)
        with case(1):
            source.h(0)
        with case(case.DEFAULT):
            source.initialize([0.6, 0.8], 2)
    source.measure([2, 0], out)
    assert_counts_match_aer(source)


@pytest.mark.slow
def test_while():
    source, out, m = measured()
    with source.while_loop((m[1], 1)):
        source.rx(0.7, 2)
        source.h(1)
        source.measure(1, m[1])
    source.measure([2, 0], out)
    assert_counts_match_aer(source)

    bits = sample(from_qiskit(source, max_iterations=1), shots=SHOTS, key=jax.random.key(0))
    entered = np.sin(source.data[1].params[0] / 2) ** 2
    assert np.all(bits == -1, axis=1).mean() == pytest.approx(entered / 2, abs=0.03)


def test_a_measurement_midway_has_no_statevector():
    source, _, _ = measured()
    source.h(0)
    with pytest.raises(ValueError, match="measure"):
        statevector(from_qiskit(source))


R = ClassicalRegister(3)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ((R, 6), lambda r: r == 6),
        ((R, 9), lambda r: False),
        ((R[1], False), lambda r: not r & 2),
        (expr.lift(R[2]), lambda r: r >= 4),
        (expr.not_equal(3, R), lambda r: r != 3),
        (expr.logic_not(R), operator.not_),
        (expr.less(R, 3), lambda r: r < 3),
        (expr.greater_equal(R, 0), lambda r: True),
        (expr.bit_xor(R[0], R[2]), lambda r: r in (1, 3, 4, 6)),
        (expr.equal(expr.bit_and(expr.bit_not(R), 5), 4), lambda r: r in (1, 3)),
        (expr.not_equal(expr.shift_left(R, 1), 2), lambda r: r not in (1, 5)),
        (expr.logic_and(expr.index(R, 1), expr.logic_not(R[0])), lambda r: r in (2, 6)),
    ],
)
def test_conditions_for_every_value(condition, expected):
    match = holds(condition, {bit: i for i, bit in enumerate(R)})
    for r in range(8):
        value = sum((r >> bit & 1) << i for i, bit in enumerate(match.bits))
        assert ((value in match.values) != match.negated) == expected(r)


def test_a_loop_on_a_general_condition_is_refused():
    source, _, m = measured()
    with source.while_loop(expr.bit_xor(m[0], m[1])):
        source.measure([0, 1], m)
    with pytest.raises(ValueError, match=r"while_loop.*exactly one value"):
        from_qiskit(source)
