"""Makes a stand-in from JAX's own function, by applying our rules to what that traces to.

Signatures, promotion, conventions and errors are then JAX's, whatever its version.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend.core import Literal
from jax.extend.core.primitives import jit_p
from jax.lax import linalg as lax

from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.frameworks.stand_ins import Declined
from blasprobe.ad.jax import choice, recognition
from blasprobe.ad.jax.primitives import usual_promotion
from blasprobe.ad.jax.rules import PRIMITIVES, Caller
from blasprobe.ad.runtime.operation import checked_ties, without_ties

Function = Callable[..., Any]

_TRACED = ("a", "A", "b", "c", "x", "rtol", "rcond")
_TIES = inspect.Parameter("ties", inspect.Parameter.KEYWORD_ONLY, default=None)


def stands_in_for(original: Function) -> Callable[[Function], Function]:
    """A decorator for our version of `original`, which may raise `Declined` to hand a call back."""

    def decorate(ours: Function) -> Function:
        def in_usual_promotion(*args: Any, **kwargs: Any) -> Any:
            with usual_promotion():
                return ours(*args, **kwargs)

        return _compiled(original, in_usual_promotion, inspect.signature(ours))

    return decorate


def on_our_rules(original: Function, takes_ties: bool = False) -> Function:
    """JAX's function, with our rule for each primitive and function in it that has one."""

    def ours(*args: Any, ties: str | None = None, **kwargs: Any) -> Any:
        caller = Caller(has_asked=True, ties=checked_ties(ties))
        with jax.disable_jit(False):  # a function is known by its call of `jit`
            trace = jax.make_jaxpr(lambda: original(*args, **kwargs), return_shape=True)
            program, shapes = trace()
            results = _evaluate(caller, program, (), [True] * len(program.out_avals))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    signature = inspect.signature(original)
    parameters = [*signature.parameters.values(), *[_TIES] * takes_ties]
    return _compiled(original, ours, signature.replace(parameters=parameters))


def _compiled(original: Function, ours: Function, signature: inspect.Signature) -> Function:
    def choose(*args: Any, **kwargs: Any) -> Any:
        def theirs() -> Any:
            return original(*args, **without_ties(kwargs))

        def on_cpu() -> Any:
            try:
                return ours(*args, **kwargs)
            except Declined:
                return theirs()

        signature.bind(*args, **kwargs)
        if not jax.sharding.get_abstract_mesh().empty:
            return theirs()
        if choice.is_bound_for_cpu():
            return on_cpu()
        return jax.lax.platform_dependent(cpu=on_cpu, default=theirs)

    functools.update_wrapper(choose, original, ("__name__", "__qualname__", "__doc__"), ())
    vars(choose)["__signature__"] = signature
    static = [name for name in signature.parameters if name not in _TRACED]
    compiled: Function = jax.jit(choose, static_argnames=static)
    return compiled


def _evaluate(
    caller: Caller, program: Any, operands: Sequence[Array], wanted: Sequence[bool]
) -> list[Array]:
    """A traced program's results. Those that are not `wanted` may be zeros."""
    jaxpr = program.jaxpr
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*program.consts, *operands), strict=True))

    def read(atom: Any) -> Array:
        return atom.val if isinstance(atom, Literal) else known[atom]

    atoms = [x for x, is_wanted in zip(jaxpr.outvars, wanted, strict=True) if is_wanted]
    atoms += [x for step in jaxpr.eqns for x in step.invars]
    used = set(map(id, atoms))
    for step in jaxpr.eqns:
        needed = [id(x) in used for x in step.outvars]
        results = _apply(caller, step, list(map(read, step.invars)), needed)
        known.update(zip(step.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _apply(caller: Caller, step: Any, operands: list[Array], wanted: list[bool]) -> Sequence[Array]:
    primitive, params = step.primitive, step.params
    if primitive is jit_p:
        if not (rule := recognition.rule_for(caller, params["name"], params["jaxpr"])):
            return _evaluate(caller, params["jaxpr"], operands, wanted)
        with usual_promotion():
            return rule(caller, *operands)
    if primitive in PRIMITIVES:
        reader = dataclasses.replace(caller, reads_vectors=primitive is not lax.eigh_p or wanted[0])
        with contextlib.suppress(Declined), usual_promotion():
            return PRIMITIVES[primitive](reader, *operands, **params)
    params = primitive.get_bind_params(params)
    bodies, params = params if isinstance(params, tuple) else ((), params)  # a pair until JAX 0.9
    with step.ctx.manager:
        results = primitive.bind(*bodies, *operands, **params)
    return results if primitive.multiple_results else [results]
