"""Native calls as two autograd functions, for both modes, every order and `torch.func`."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from blasprobe.ad.frameworks import Array, Call, Host, Operation, call_of, tangents
from blasprobe.ad.torch.old_vmap import through_new_vmap
from blasprobe.ad.torch.operators import is_plain, run

Arrays = Sequence[Array]
Named = dict[str, Array]

_is_transformed = torch._C._are_functorch_transforms_active


def is_differentiated(arrays: Arrays) -> bool:
    if _is_transformed() or forward_ad._current_level >= 0:
        return True
    return torch.is_grad_enabled() and any(x.requires_grad for x in arrays)


def has_values(*arrays: Array) -> bool:
    """Whether they can be looked at: no transformation or compiler is at work."""
    return is_plain([x.resolve_conj().resolve_neg() for x in arrays])


def _apply(function: Any, settings: tuple[Any, ...], arrays: Arrays) -> Any:
    if is_plain(arrays):  # `apply` inspects a signature each time, and has nothing else to do
        return super(torch.autograd.Function, function).apply(*settings, *arrays)
    return function.apply(*settings, *arrays)


def _value(raises: bool, operation: Operation, *inputs: Array) -> Any:
    if is_differentiated(inputs):
        return _apply(_Value, (operation, raises), inputs)
    return run(call_of(operation), inputs, raises)


def _linear(call: Call, saved: Arrays, seeds: Named) -> Named:
    arrays = (*saved, *seeds.values())
    results = _apply(_Linear, (call,), arrays) if is_differentiated(arrays) else run(call, arrays)
    return dict(zip(call.wanted, results, strict=True))


def _solve(a: Array, b: Array) -> Array:
    rank = max(a.ndim, b.ndim)  # else PyTorch may take b for a stack of vectors
    return torch.linalg.solve_ex(a, b[(None,) * (rank - b.ndim)]).result


HOST = Host(
    xp=torch,
    bind=functools.partial(_value, True),
    constant=torch.Tensor.detach,
    cast=torch.Tensor.to,
    is_row_major=lambda a: a.stride(-1) < a.stride(-2),
    values_only=lambda cheap, full, a: full(a) if is_differentiated([a]) else cheap(a),
    solve=_solve,
    solve_triangular=lambda a, b, lower, unit=False: torch.linalg.solve_triangular(
        a, b, upper=not lower, unitriangular=unit
    ),
)
# Within a derivative, a failure gives NaN.
_QUIET_HOST = dataclasses.replace(HOST, bind=functools.partial(_value, False))


def _present(names: Any, arrays: Arrays) -> Named:
    return {name: x for name, x in zip(names, arrays, strict=True) if x is not None}


def _needed(names: Any, needs: Sequence[bool]) -> tuple[str, ...]:
    return tuple(name for name, is_needed in zip(names, needs, strict=True) if is_needed)


def _save(ctx: Any, arrays: Arrays) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*arrays)
    ctx.save_for_forward(*arrays)


def _stacked(arrays: Arrays, axes: Sequence[int | None]) -> list[Array]:
    pairs = zip(arrays, axes, strict=True)
    return [x[None] if axis is None else x.movedim(axis, 0) for x, axis in pairs]


def _check_phases(operation: Operation, saved: Arrays, seeds: Named) -> None:
    """PyTorch's own test, with its tolerance. It too checks only ordinary tensors."""
    if operation.precision in "sd" or operation.family not in ("heevd", "gesdd"):
        return
    if not has_values(*seeds.values()):
        return
    known = dict(zip(operation.saved, saved, strict=True))
    count = known["w" if "w" in known else "s"].shape[-1]
    turn: Any = torch.zeros(())
    for name in seeds.keys() & {"a_out", "u", "vt"}:
        rates = (known[name].conj() * seeds[name]).imag
        turn = turn + (-rates.sum(-1) if name == "vt" else rates.sum(-2))[..., :count]
    if (turn.abs() > 1e-2).any():
        raise RuntimeError(
            "The vectors of a complex decomposition are specified up to multiplication by "
            "e^{i phi}. The specified loss function depends on this quantity, so it is ill-defined."
        )


class _Value(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> Any:
        operation, raises, *inputs = arguments
        return run(call_of(operation), inputs, raises)

    @staticmethod
    def setup_context(ctx: Any, arguments: Any, outputs: Any) -> None:
        operation = ctx.operation = arguments[0]
        names = (*operation.inputs, *operation.outputs)
        known = dict(zip(names, (*arguments[2:], *outputs), strict=True))
        _save(ctx, [known[name] for name in operation.saved])
        kept = (name for name in operation.outputs if name not in operation.varying_outputs)
        ctx.mark_non_differentiable(*(known[name] for name in kept))

    @staticmethod
    @through_new_vmap
    def backward(ctx: Any, *cotangents: Array) -> Any:
        operation, saved, found = ctx.operation, ctx.saved_tensors, {}
        seeds = _present(operation.outputs, cotangents)
        if seeds := {name: x for name, x in seeds.items() if name in operation.varying_outputs}:
            _check_phases(operation, saved, seeds)
            wanted = _needed(operation.inputs, ctx.needs_input_grad[2:])
            found = _linear(call_of(operation, "vjp", tuple(seeds), wanted), saved, seeds)
        return None, None, *map(found.get, operation.inputs)

    @staticmethod
    @through_new_vmap
    def jvp(ctx: Any, *moves: Array) -> Any:
        operation = ctx.operation
        seeds = _present(operation.inputs, moves[2:])
        call = call_of(operation, "jvp", tuple(seeds), operation.varying_outputs)
        return tuple(map(_linear(call, ctx.saved_tensors, seeds).get, operation.outputs))

    @staticmethod
    def vmap(info: Any, axes: Any, operation: Operation, raises: bool, *inputs: Array) -> Any:
        outputs = (HOST if raises else _QUIET_HOST).again(operation, *_stacked(inputs, axes[2:]))
        varies = [len(x) == info.batch_size for x in outputs]
        mapped = (x if does else x[0] for x, does in zip(outputs, varies, strict=True))
        return tuple(mapped), tuple(0 if does else None for does in varies)


def pairing(call: Call, saved: Named, seeds: Named, cotangents: Named) -> Array:
    """Re <cotangents, the call's results>, in operations that PyTorch can differentiate."""
    moves, weights = (seeds, cotangents) if call.mode == "jvp" else (cotangents, seeds)
    like = next(iter(moves.values()))
    still = {name: like.new_zeros(layout.shape) for name, layout in call.operation.inputs.items()}
    found = tangents(_QUIET_HOST, call.operation, saved, still | moves)
    return _inner_product(weights, found)


def _inner_product(first: Named, second: Named) -> Array:
    return sum((x.conj() * second[name]).real.sum() for name, x in first.items())


def _gradient(function: Callable[[Named], Array], at: Named) -> Named:
    gradient: Named = torch.func.grad(function)(at)
    return gradient


def _pull_to_saved(call: Call, arrays: Arrays, names: Any, cotangents: Named) -> Named:
    count = len(call.operation.saved)
    saved = dict(zip(call.operation.saved, arrays[:count], strict=True))
    seeds = dict(zip(call.given, arrays[count:], strict=True))
    varied = {name: saved[name] for name in names}
    return _gradient(lambda varied: pairing(call, saved | varied, seeds, cotangents), varied)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> Any:
        return run(arguments[0], arguments[1:])

    @staticmethod
    def setup_context(ctx: Any, arguments: Any, results: Any) -> None:
        ctx.call, ctx.shapes = arguments[0], [(x.shape, x.dtype) for x in results]
        _save(ctx, arguments[1:])

    @staticmethod
    @through_new_vmap
    def backward(ctx: Any, *moves: Array) -> Any:
        call, arrays, needs = ctx.call, ctx.saved_tensors, ctx.needs_input_grad[1:]
        names = call.operation.saved
        count = len(names)
        cotangents, of_saved, of_seeds = _present(call.wanted, moves), {}, {}
        if cotangents and (wanted := _needed(call.given, needs[count:])):
            transposed = call.transposed(tuple(cotangents), wanted)
            of_seeds = _linear(transposed, arrays[:count], cotangents)
        if cotangents and (wanted := _needed(names, needs[:count])):
            of_saved = _pull_to_saved(call, arrays, wanted, cotangents)
        return None, *map(of_saved.get, names), *map(of_seeds.get, call.given)

    @staticmethod
    @through_new_vmap
    def jvp(ctx: Any, *moves: Array) -> Any:
        call, names = ctx.call, ctx.call.operation.saved
        count = len(names)
        # PyTorch turns forward mode off here, and an outer level of it would then see zeros.
        with forward_ad._set_fwd_grad_enabled(True):
            arrays = [forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors]
            zeros = (torch.zeros(shape, dtype=dtype, device="cpu") for shape, dtype in ctx.shapes)
            total = dict(zip(call.wanted, zeros, strict=True))
            if moving := _present(names, moves[1 : count + 1]):
                # Forward mode does not nest outside torch.func, so reverse is transposed instead.
                total = _gradient(
                    lambda c: _inner_product(moving, _pull_to_saved(call, arrays, moving, c)), total
                )
            if seeds := _present(call.given, moves[count + 1 :]):
                again = call_of(call.operation, call.mode, tuple(seeds), call.wanted)
                found = _linear(again, arrays[:count], seeds)
                total = {name: x + found[name] for name, x in total.items()}
        return tuple(total.values())

    @staticmethod
    def vmap(info: Any, axes: Any, call: Call, *arrays: Array) -> Any:
        return _Linear.apply(call, *_stacked(arrays, axes[1:])), (0,) * len(call.wanted)
