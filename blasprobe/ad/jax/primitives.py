"""Native calls as two JAX primitives, with their rules for `jit`, `vmap` and derivatives."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.scipy.linalg import solve_triangular

from blasprobe.ad.frameworks.formulas import tangents
from blasprobe.ad.frameworks.host import Array, Framework
from blasprobe.ad.frameworks.ties import without_unread
from blasprobe.ad.jax import ffi, portable
from blasprobe.ad.runtime.operation import NativeCall, Operation, call_of

Arrays = Sequence[Array]

_value = Primitive("blasprobe")
_linear = Primitive("blasprobe_linear")


@contextlib.contextmanager
def usual_promotion() -> Iterator[None]:
    """Restores JAX's default promotion. A user's stricter settings are for their own code."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def _values_only(cheap: Callable[..., Array], full: Callable[..., Array], a: Array) -> Array:
    function = jax.custom_jvp(cheap)
    function.defjvp(lambda primals, seeds: jax.jvp(full, primals, seeds))
    return function(a)


def _solve_triangular(a: Array, b: Array, lower: bool, unit: bool = False) -> Array:
    solve = functools.partial(solve_triangular, lower=lower, unit_diagonal=unit)
    return jnp.vectorize(solve, signature="(n,n),(n,k)->(n,k)")(a, b)


def _transposed_frechet(derivative: Callable[..., Array], a: Array, da: Array) -> Array:
    """A matrix function's derivative, which JAX transposes by evaluating it at A^T."""
    function = jax.custom_vjp(derivative)
    function.defvjp(lambda a, da: (derivative(a, da), a), lambda a, c: (None, derivative(a.mT, c)))
    return function(a, da)


def _bind(operation: Operation, *inputs: Array, keeps_signs: bool = False) -> Any:
    by_jax = keeps_signs and operation.family in ("heevd", "gesdd", "eig")
    return _value.bind(*inputs, call=call_of(operation), by_jax=by_jax)


HOST = Framework(
    xp=jnp,
    bind=_bind,
    constant=jax.lax.stop_gradient,
    cast=jnp.astype,
    is_row_major=lambda _: True,  # XLA chooses, and this is what it prefers
    values_only=_values_only,
    solve=jnp.linalg.solve,
    solve_triangular=_solve_triangular,
)
# JAX itself finds each decomposition whose signs and phases a backend may choose.
KEEPING_SIGNS = dataclasses.replace(HOST, bind=functools.partial(_bind, keeps_signs=True))
_TRANSPOSING_HOST = dataclasses.replace(HOST, frechet=_transposed_frechet)


def _abstract(*arrays: Array, call: NativeCall, by_jax: bool = False) -> list[Any]:
    stack = call.stack_shape(x.shape for x in arrays)
    return [ffi.abstract(port, stack) for port in call.results]


def runs_natively(context: Any) -> bool:
    """Whether the program that is being lowered is for one CPU device of this process."""
    module = context.module_context
    if module.lowering_parameters.for_export or tuple(module.platforms) != ("cpu",):
        return False
    return getattr(module.axis_context, "num_devices", None) == 1  # XLA cannot divide our calls


def _lower(context: Any, *operands: Any, call: NativeCall, by_jax: bool = False) -> Any:
    is_native = runs_natively(context) and not by_jax
    lowered = _natively if is_native or call.operation.family not in portable.VALUES else _portably
    return mlir.lower_fun(lowered)(context, *operands, call=call)


def _portably(*arrays: Array, call: NativeCall) -> Arrays:
    names = call.operation.saved
    with usual_promotion():
        if call.mode == "primal":
            return portable.value(call, arrays)
        saved = dict(zip(names, arrays, strict=False))
        return by_formula(call, saved, arrays[len(names) :], judges_ties=False)


def _natively(*arrays: Array, call: NativeCall) -> Arrays:
    if call.mode != "vjp":
        return ffi.call_natively(*arrays, call=call)
    # JAX transposes a complex map, where the runtime takes its adjoint.
    count = len(call.operation.saved)
    results = ffi.call_natively(*arrays[:count], *(x.conj() for x in arrays[count:]), call=call)
    return [x.conj() for x in results]


@functools.partial(jax.jit, static_argnums=0, static_argnames=("call", "by_jax"))
def _compiled(primitive: Primitive, *arrays: Array, **params: Any) -> Any:
    return primitive.bind(*arrays, **params)


def _eager(primitive: Primitive, *arrays: Array, **params: Any) -> Any:
    with jax.disable_jit(False):
        return _compiled(primitive, *arrays, **params)


def _zero(x: Array) -> Any:
    return ad.Zero(jax.typeof(x).to_tangent_aval())


def _nonzero(names: Sequence[str], arrays: Arrays) -> dict[str, Array]:
    return {name: x for name, x in zip(names, arrays, strict=True) if type(x) is not ad.Zero}


def _value_jvp(
    inputs: Arrays, seeds: Arrays, *, call: NativeCall, by_jax: bool
) -> tuple[Arrays, Arrays]:
    operation = call.operation
    outputs = _value.bind(*inputs, call=call, by_jax=by_jax)
    known = dict(zip((*operation.inputs, *operation.outputs), (*inputs, *outputs), strict=True))
    given = _nonzero(tuple(operation.inputs), seeds)
    linear = call_of(operation, "jvp", tuple(given), operation.varying_outputs)
    results = _linear.bind(*(known[name] for name in operation.saved), *given.values(), call=linear)
    found = dict(zip(linear.wanted, results, strict=True))
    return outputs, [found.get(name, _zero(known[name])) for name in operation.outputs]


def _transpose_by_vjp(
    primitive: Primitive, cotangents: Arrays, *arrays: Array, **params: Any
) -> Arrays:
    """For a solve, which is also linear in its right-hand side, and so in its saved solution."""
    unknown = {at: x for at, x in enumerate(arrays) if ad.is_undefined_primal(x)}

    def linear(given: dict[int, Array]) -> Any:
        return list(primitive.bind(*(given.get(at, x) for at, x in enumerate(arrays)), **params))

    zeros = {at: jnp.zeros(x.aval.shape, x.aval.dtype) for at, x in unknown.items()}
    (found,) = jax.vjp(linear, zeros)[1](list(map(ad.instantiate_zeros, cotangents)))
    return [found.get(at) for at in range(len(arrays))]


def _value_transpose(cotangents: Arrays, *arrays: Array, call: NativeCall, by_jax: bool) -> Arrays:
    if ad.is_undefined_primal(arrays[0]):
        raise NotImplementedError(f"{call.operation.family} is not linear in its matrix")
    return _transpose_by_vjp(_value, cotangents, *arrays, call=call, by_jax=by_jax)


def _linear_transpose(cotangents: Arrays, *arrays: Array, call: NativeCall) -> Arrays:
    count = len(call.operation.saved)
    if any(map(ad.is_undefined_primal, arrays[:count])):
        return _transpose_by_vjp(_linear, cotangents, *arrays, call=call)
    given = _nonzero(call.wanted, cotangents)
    seeds = zip(call.given, arrays[count:], strict=True)
    wanted = {name: x.aval.shape for name, x in seeds if ad.is_undefined_primal(x)}
    if not given:
        return [None] * len(arrays)
    transposed = call.transposed(tuple(given), tuple(wanted))
    results = _linear.bind(*arrays[:count], *given.values(), call=transposed)
    found = {name: _sum_to(x, wanted[name]) for name, x in zip(wanted, results, strict=True)}
    return [None] * count + [found.get(name) for name in call.given]


def _sum_to(x: Array, shape: tuple[int, ...]) -> Array:
    axes = [axis for axis, length in enumerate(shape) if length != x.shape[axis]]
    return x.sum(axes, keepdims=True) if axes else x


def by_formula(
    call: NativeCall, saved: dict[str, Array], seeds: Arrays, judges_ties: bool = True
) -> list[Array]:
    """What a linear call gives, in operations that JAX can differentiate."""
    operation = call.operation
    stack = call.stack_shape(x.shape for x in (*(saved[name] for name in operation.saved), *seeds))
    sources, targets = (call.given, call.wanted)[:: 1 if call.mode == "jvp" else -1]

    host = HOST if call.mode == "jvp" else _TRANSPOSING_HOST

    weights = dict(zip(call.given, seeds, strict=True)) if call.mode == "vjp" else None

    def zeros(name: str) -> Array:
        return jnp.zeros_like(ffi.abstract(operation.inputs[name], stack))

    def push(*moves: Array) -> list[Array]:
        still = {name: zeros(name) for name in operation.inputs}
        moved = still | dict(zip(sources, moves, strict=True))
        found = tangents(host, operation, saved, moved, weights, judges_ties)
        return [_spread(found[name], operation, name, stack) for name in targets]

    with usual_promotion(), jax.default_matmul_precision("highest"):
        if call.mode == "jvp":
            return push(*seeds)
        pull = jax.vjp(push, *map(zeros, sources))[1]
        pairs = zip(seeds, targets, strict=True)
        return list(pull([_spread(x, operation, name, stack) for x, name in pairs]))


def _spread(x: Array, operation: Operation, name: str, stack: tuple[int, ...]) -> Array:
    return jnp.broadcast_to(x, stack + operation.outputs[name].shape)


def _linear_jvp(arrays: Arrays, moves: Arrays, *, call: NativeCall) -> tuple[Arrays, Arrays]:
    names = call.operation.saved
    count = len(names)
    results = _linear.bind(*arrays, call=call)
    terms = []
    if given := _nonzero(call.given, moves[count:]):
        again = call.on_moved_seeds(tuple(given))
        terms.append(_linear.bind(*arrays[:count], *given.values(), call=again))
    if moving := _nonzero(names, moves[:count]):
        with usual_promotion():
            saved, moving = without_unread(HOST, call, arrays, moving, seeds_move=bool(given))

        def formula(varied: dict[str, Array]) -> list[Array]:
            return by_formula(call, saved | varied, arrays[count:])

        terms.append(jax.jvp(formula, ({name: saved[name] for name in moving},), (moving,))[1])
    sums = (functools.reduce(jnp.add, parts) for parts in zip(*terms, strict=True))
    return results, [jnp.broadcast_to(x, y.shape) for x, y in zip(sums, results, strict=True)]


def _value_batch(
    arrays: Arrays, axes: Sequence[int | None], *, call: NativeCall, by_jax: bool
) -> Any:
    results, places = (KEEPING_SIGNS if by_jax else HOST).mapped(call.operation, arrays, axes)
    if axes[0] is None:
        return _sharing_singular_values(call.operation.outputs, results, places)
    return results, places


def _linear_batch(arrays: Arrays, axes: Sequence[int | None], *, call: NativeCall) -> Any:
    results, places = _linear.bind(*HOST.stacked(arrays, axes), call=call), [0] * len(call.wanted)
    arguments = zip((*call.operation.saved, *call.given), axes, strict=True)
    if call.operation.family == "lstsq" and all(at is None for x, at in arguments if x == "a"):
        return _sharing_singular_values(call.wanted, results, places)
    return results, places


def _sharing_singular_values(
    names: Iterable[str], results: Arrays, axes: Sequence[int | None]
) -> tuple[Arrays, Sequence[int | None]]:
    """Unmaps the singular values of a matrix that is not mapped, or their tangent.

    JAX assumes that a custom derivative maps no tangent whose value its function leaves unmapped.
    """
    found, places = list(results), list(axes)
    for at, name in enumerate(names):
        if name == "s" and places[at] is not None and len(found[at]):
            found[at], places[at] = found[at][0], None
    return found, places


for _primitive in (_value, _linear):
    _primitive.multiple_results = True
    _primitive.def_abstract_eval(_abstract)
    _primitive.def_impl(functools.partial(_eager, _primitive))
    mlir.register_lowering(_primitive, _lower)
ad.primitive_jvps[_value] = _value_jvp
ad.primitive_jvps[_linear] = _linear_jvp
ad.primitive_transposes[_value] = _value_transpose
ad.primitive_transposes[_linear] = _linear_transpose
batching.primitive_batchers[_value] = _value_batch
batching.primitive_batchers[_linear] = _linear_batch
