"""Tells which of JAX's functions, if any, a call of the primitive `jit` is."""

from __future__ import annotations

import functools
from typing import Any

import jax

from blasprobe.ad.frameworks.stand_ins import Declined
from blasprobe.ad.jax.primitives import usual_promotion
from blasprobe.ad.jax.rules import COMPOSITES, Caller, Composite, Rule


def rule_for(caller: Caller, name: str, program: Any) -> Rule | None:
    """Our rule for a jitted program, if that is just what JAX's function of this name traces to.

    A name proves nothing: anyone may call a function `solve`, and `vmap` and `jvp` keep the name.
    """
    for composite in COMPOSITES.get(name, ()):
        if _accepts(caller, composite, program) and _is_same(program, _traced(composite, program)):
            return composite.ours
    return None


def _accepts(caller: Caller, composite: Composite, program: Any) -> bool:
    operands = program.in_avals
    if len(operands) != composite.operands:
        return False
    if not all(isinstance(x, jax.core.ShapedArray) and _is_numeric(x.dtype) for x in operands):
        return False
    try:
        with usual_promotion():
            jax.make_jaxpr(functools.partial(composite.ours, caller))(*operands)
    except Declined:
        return False
    return True


def _is_numeric(dtype: Any) -> bool:
    return any(jax.dtypes.issubdtype(dtype, kind) for kind in (jax.numpy.number, bool))


def _traced(composite: Composite, program: Any) -> Any:
    try:
        # JAX keeps the trace of each function object, so this one must be new.
        calls = jax.make_jaxpr(functools.partial(composite.theirs))(*program.in_avals).eqns
    except (TypeError, ValueError):  # the program takes operands that JAX's function refuses
        return None
    except RecursionError:  # that function is being traced, and the program is a part of it
        return None
    return calls[0].params.get("jaxpr") if len(calls) == 1 else None


def _is_same(program: Any, theirs: Any) -> bool:
    if theirs is None or theirs is program:
        return theirs is program
    # The same call is traced twice if its arguments are spelled in two ways.
    sources = {each.jaxpr.debug_info.func_src_info for each in (program, theirs)}
    return len(sources) == 1 and str(program) == str(theirs)
