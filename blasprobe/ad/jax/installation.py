"""Puts our rules under all JAX code in the process, and takes them out again.

A traced program keeps JAX's primitives, so other interpreters still understand it. What changes
is how those primitives are differentiated.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import importlib
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun
from jax.extend.core.primitives import jit_p
from jax.interpreters import ad, mlir
from jax.lax import linalg as lax

from blasprobe.ad.frameworks import versions
from blasprobe.ad.frameworks.host import Array, adjoint
from blasprobe.ad.frameworks.stand_ins import Declined, require
from blasprobe.ad.jax import choice, handler, recognition
from blasprobe.ad.jax.mapped_axes import aligned
from blasprobe.ad.jax.primitives import runs_natively, usual_promotion
from blasprobe.ad.jax.rules import COMPOSITES, PRIMITIVES, Caller, Rule
from blasprobe.ad.runtime.native import PRECISION_OF
from blasprobe.core import BlasprobeError

Arrays = Sequence[Array]

_ANYONE = Caller(has_asked=False)
_LOWERINGS = ("jax._src.interpreters.mlir", "_platform_specific_lowerings")  # only it can be read
_installing = threading.Lock()
_is_installed = threading.Event()


def install() -> contextlib.ExitStack[bool | None]:
    """Gives all JAX code in this process our derivatives, where they are faster or more exact.

    The result undoes this call when it is closed, or at the end of a `with` block. If the runtime
    cannot be had, JAX is left as it is and a `RuntimeWarning` says why.
    """
    with _installing, contextlib.ExitStack() as undo:
        if _is_installed.is_set():
            return contextlib.ExitStack()
        try:
            versions.require("jax", (0, 8), ":".join(_LOWERINGS))
            handler.target()
        except BlasprobeError as error:
            warnings.warn(f"blasprobe leaves JAX as it is: {error}", RuntimeWarning, stacklevel=2)
            return contextlib.ExitStack()
        _is_installed.set()
        undo.callback(_is_installed.clear)
        undo.callback(jax.clear_caches)
        for table, key, ours in _replacements():
            undo.callback(_restore, table, key, table.get(key))
            table[key] = ours
        jax.clear_caches()  # of what was traced or compiled with JAX's rules
        return undo.pop_all()


def _replacements() -> Iterator[tuple[MutableMapping[Any, Any], Any, Any]]:
    jvps = ad.primitive_jvps
    for primitive in PRIMITIVES:
        yield jvps, primitive, functools.partial(_primitive_jvp, primitive, jvps[primitive])
    lowerings = getattr(importlib.import_module(_LOWERINGS[0]), _LOWERINGS[1])["cpu"]
    for primitive in (lax.eigh_p, lax.svd_p):
        entry = lowerings[primitive]
        rule = functools.partial(_lower_tiny, primitive, entry.rule)
        yield lowerings, primitive, dataclasses.replace(entry, rule=rule)
    yield vars(jit_p), "bind", _Calls(jit_p.bind).bind


def _restore(table: MutableMapping[Any, Any], key: Any, theirs: Any) -> None:
    if theirs is None:
        del table[key]
    else:
        table[key] = theirs


def _moving(seeds: Arrays) -> list[int]:
    return [at for at, seed in enumerate(seeds) if not isinstance(seed, ad.Zero | SymbolicZero)]


def _jvp(function: Callable[..., Arrays], operands: Arrays, seeds: Arrays) -> Any:
    """`jax.jvp`, for seeds of which some are symbolic zeros."""
    moving = _moving(seeds)

    def of_moving(*moved: Array) -> Arrays:
        given = dict(zip(moving, moved, strict=True))
        return function(*(given.get(at, x) for at, x in enumerate(operands)))

    return jax.jvp(of_moving, [operands[at] for at in moving], [seeds[at] for at in moving])


def _our_jvp(
    rule: Rule, original: Callable[..., Arrays], operands: Arrays, seeds: Arrays, **params: Any
) -> Any:
    # With the matrix fixed, a derivative is one more solve, and JAX's is as good.
    require(choice.is_bound_for_cpu() and 0 in _moving(seeds))
    with usual_promotion():
        results, tangents = _jvp(functools.partial(rule, _ANYONE, **params), operands, seeds)
    return aligned(results, original, operands), tangents


def _primitive_jvp(
    primitive: Any, theirs: Callable[..., Any], operands: Arrays, seeds: Arrays, **params: Any
) -> Any:
    def original(*arrays: Array) -> Arrays:
        return list(jax.tree.leaves(primitive.bind(*arrays, **params)))

    try:
        results, tangents = _our_jvp(PRIMITIVES[primitive], original, operands, seeds, **params)
    except Declined:
        if primitive in (lax.cholesky_p, lax.eigh_p) and _has_our_convention(operands[0]):
            # JAX's rule suits only a Hermitian seed. Sharding must not change a gradient.
            operands, seeds = (
                [_unfolded(x, params.get("lower", True))] for (x,) in (operands, seeds)
            )
        return theirs(operands, seeds, **params)
    return (results, tangents) if primitive.multiple_results else (results[0], tangents[0])


def _has_our_convention(a: Array) -> bool:
    return choice.is_bound_for_cpu() and a.dtype in PRECISION_OF


def _unfolded(a: Array, lower: bool) -> Array:
    """The Hermitian matrix that has one triangle of `a`."""
    with usual_promotion():
        half = jnp.tril(a) + jnp.tril(a, -1) if lower else jnp.triu(a) + jnp.triu(a, 1)
        return (half + adjoint(half)) / 2


def _lower_tiny(
    primitive: Any, theirs: Callable[..., Any], context: Any, a: Any, **params: Any
) -> Any:
    """The one value that is ours with no derivative, so that its signs are the same with one."""
    has_vectors = params.get("compute_uv", True)
    if has_vectors and runs_natively(context) and choice.is_tiny_stack(context.avals_in[0].shape):
        with contextlib.suppress(Declined), usual_promotion():
            ours = functools.partial(PRIMITIVES[primitive], Caller(has_asked=True), **params)
            return mlir.lower_fun(ours)(context, a)
    return theirs(context, a, **params)


class _Calls:
    """Binds the primitive `jit`, giving our derivative to each call that is one of COMPOSITES."""

    def __init__(self, theirs: Callable[..., Any]) -> None:
        self._theirs = theirs
        self._programs: MutableMapping[Any, Any] = weakref.WeakKeyDictionary()
        self._recognizing = threading.local()  # an attribute for each name

    def bind(self, *operands: Any, **params: Any) -> Any:
        name = params.get("name")
        if name in COMPOSITES and not hasattr(self._recognizing, name):
            params["jaxpr"] = self._replacement(name, params["jaxpr"]) or params["jaxpr"]
        return self._theirs(*operands, **params)

    def _replacement(self, name: str, program: Any) -> Any:
        if program.jaxpr.debug_info.func_name == "blasprobe_call":  # bound anew, by `vmap`
            return None
        if program not in self._programs:
            setattr(self._recognizing, name, True)  # to recognize a call, we make it again
            try:
                rule = choice.is_bound_for_cpu() and recognition.rule_for(_ANYONE, name, program)
            finally:
                delattr(self._recognizing, name)
            self._programs[program] = _with_derivative(program, rule) if rule else None
        return self._programs[program]


def _with_derivative(program: Any, rule: Rule) -> Any:
    theirs = jaxpr_as_fun(ClosedJaxpr(program.jaxpr, program.consts))  # `program` may then die

    def blasprobe_jvp(operands: Arrays, seeds: Arrays) -> Any:
        try:
            return _our_jvp(rule, theirs, operands, seeds)
        except Declined:
            return _jvp(theirs, operands, seeds)

    def blasprobe_call(*operands: Array) -> Any:
        return theirs(*operands)

    function = jax.custom_jvp(blasprobe_call)
    function.defjvp(blasprobe_jvp, symbolic_zeros=True)
    return jax.make_jaxpr(function)(*program.in_avals)
