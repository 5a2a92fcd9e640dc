"""Qiskit's parameter expressions as angles, and back."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qiskit.circuit import Parameter, ParameterExpression
from qiskit.circuit.parameterexpression import op_code_to_method

from qjax.circuits.angles import Angle, Symbol

_BINARY = {f"__{r}{name}__" for name in ("add", "sub", "mul", "truediv", "pow") for r in ("", "r")}
_UNARY = {"sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "abs", "sign"}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: operator.methodcaller(name) for name in _UNARY},
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "sqrt": lambda x: x**0.5,
    "tanh": lambda x: 1 - 2 / ((2 * x).exp() + 1),
}


def steps(expression: ParameterExpression) -> list[tuple[str, Any, Any]]:
    """The expression as a stack program: push each operand that isn't None, then call the method.

    This is the form in which Qiskit serialises it, and its only exact one that needs no sympy.
    """
    return [(op_code_to_method(s.op), s.lhs, s.rhs) for s in expression._qpy_replay]


def to_angle(value: Any, symbols: Mapping[Parameter, Angle]) -> Angle:
    """A gate's parameter, with each of Qiskit's symbols replaced by its angle."""
    if isinstance(value, Parameter):
        if (angle := symbols.get(value)) is None:
            raise ValueError(f"parameter {value} is not among the circuit's parameters")
        return angle
    if not isinstance(value, ParameterExpression):
        return Angle.of(value.real if isinstance(value, complex) and not value.imag else value)
    stack: list[Angle] = []
    for method, *operands in steps(value):
        stack.extend(to_angle(operand, symbols) for operand in operands if operand is not None)
        if method in _BINARY:
            right = stack.pop()
            stack.append(getattr(stack.pop(), method)(right))
        elif method in _UNARY:
            stack.append(stack.pop().apply(method))
        elif method != "conjugate":
            raise ValueError(f"the operation {method} in {value} is not supported")
    return stack.pop()


def to_expression(angle: Angle, vectors: Mapping[str, Sequence[Parameter]]) -> Any:
    """An angle as a number or an expression. `vectors` holds the symbols of each source."""
    total: Any = angle.constant
    for atom, weight in angle.parts:
        if isinstance(atom, Symbol):
            term = vectors[atom.source][atom.position]
        elif atom.function in _FUNCTIONS:
            term = _FUNCTIONS[atom.function](*(to_expression(arg, vectors) for arg in atom.args))
        else:
            raise ValueError(f"Qiskit's expressions have no function {atom.function}")
        term = term if weight == 1 else weight * term
        total = term if isinstance(total, float) and total == 0 else total + term
    return total
