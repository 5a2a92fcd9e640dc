"""Gives a tuned kernel every JAX derivative.

`custom_vjp` refuses forward mode, and a loop of data-dependent length refuses reverse mode. So
the tangent of a kernel is a primitive of its own: a linear map that is `push` one way and `pull`
when transposed. Differentiating that map again falls to the kernel's `smooth` form.
"""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from qjax.numerics.batching import call_folded, folding


class Kernel(Protocol):
    """A hashable function of one array, applied to each entry along the first axis.

    If `evaluate` is given shared arguments, each method gets them after its own.
    """

    @property
    def forward(self) -> Callable[..., tuple[Array, Any]]:
        """(x) to the value, and a pytree of floating-point arrays saved for the derivatives."""

    @property
    def push(self) -> Callable[..., Array]:
        """(x, saved, tangent) to the Jacobian times the tangent."""

    @property
    def pull(self) -> Callable[..., Array]:
        """(x, saved, cotangent) to the cotangent times the Jacobian."""

    @property
    def smooth(self) -> Callable[..., Array]:
        """(x) to the same value, by operations that JAX differentiates correctly to any order."""


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def evaluate(kernel: Kernel, x: Array, *shared: Any) -> tuple[Array, Any]:
    """The kernel's value, and what it saved. Only the value carries derivatives, and only by x.

    `shared` are pytrees of constants, the same for the whole batch.
    """
    return folding(kernel.forward, *shared)(x)


@evaluate.defjvp
def _evaluate_jvp(kernel: Kernel, primals: tuple, tangents: tuple) -> Any:
    x, *shared = primals
    y, saved = evaluate(kernel, x, *shared)
    leaves, tree = jax.tree.flatten((saved, tuple(shared)))
    params = {"kernel": kernel, "tree": tree, "y": (y.shape[1:], y.dtype)}
    y_dot = _jacobian.bind(tangents[0], x, *leaves, transposed=False, **params)
    return (y, saved), (y_dot, jax.tree.map(jnp.zeros_like, saved))


_jacobian = Primitive("qjax_jacobian")


def _apply(
    vector: Array, x: Array, *leaves: Array, kernel: Kernel, tree: Any, y: Any, transposed: bool
) -> Array:
    saved, shared = tree.unflatten(leaves)
    return (kernel.pull if transposed else kernel.push)(x, saved, vector, *shared)


def _result_type(vector: Any, x: Any, *leaves: Any, y: Any, transposed: bool, **_: Any) -> Any:
    shape, dtype = (x.shape[1:], x.dtype) if transposed else y
    return jax.core.ShapedArray((x.shape[0], *shape), dtype)


def _transpose(cotangent: Any, vector: Any, *fixed: Array, transposed: bool, **params: Any) -> Any:
    cotangent = ad.instantiate_zeros(cotangent)
    result = _jacobian.bind(cotangent, *fixed, transposed=not transposed, **params)
    return [result] + [None] * len(fixed)


def _differentiate(primals: Any, tangents: Any, **params: Any) -> tuple[Array, Array]:
    (vector, x, *leaves), (vector_dot, x_dot, *_) = primals, tangents
    _, shared = params["tree"].unflatten(leaves)

    def smooth(x: Array) -> Array:
        return params["kernel"].smooth(x, *shared)

    def smooth_product(x: Array) -> Array:
        if params["transposed"]:
            return jax.vjp(smooth, x)[1](vector)[0]
        return jax.jvp(smooth, (x,), (vector,))[1]

    result = _jacobian.bind(*primals, **params)
    result_dot = jnp.zeros_like(result)
    if not isinstance(vector_dot, ad.Zero):
        result_dot = _jacobian.bind(vector_dot, x, *leaves, **params)
    if not isinstance(x_dot, ad.Zero):
        result_dot += jax.jvp(smooth_product, (x,), (x_dot,))[1]
    return result, result_dot


def _batch(args: Any, axes: Any, **params: Any) -> tuple[Array, int]:
    mapped = [axis is not None for axis in axes]
    args = [a if i is None else jnp.moveaxis(a, i, 0) for a, i in zip(args, axes, strict=True)]
    size = len(args[mapped.index(True)])

    def grouped(vector: Any, x: Any, *leaves: Any) -> tuple:
        saved, shared = params["tree"].unflatten(leaves)
        return shared, vector, x, saved

    def bind(shared: Any, *batched: Any) -> Array:
        return _jacobian.bind(*jax.tree.leaves((batched, shared)), **params)

    return call_folded(bind, size, grouped(*mapped), *grouped(*args)), 0


_jacobian.def_impl(jax.jit(_apply, static_argnames=("kernel", "tree", "y", "transposed")))
_jacobian.def_abstract_eval(_result_type)
mlir.register_lowering(_jacobian, mlir.lower_fun(_apply, multiple_results=False))
ad.primitive_transposes[_jacobian] = _transpose
ad.primitive_jvps[_jacobian] = _differentiate
batching.primitive_batchers[_jacobian] = _batch
