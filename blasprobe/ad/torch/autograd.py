"""What kernels.cpp leaves to Python: forward mode, higher orders and `torch.func`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from blasprobe.ad.frameworks.formulas import tangents
from blasprobe.ad.frameworks.host import Array, Framework
from blasprobe.ad.frameworks.ties import without_unread
from blasprobe.ad.runtime.operation import NativeCall, Operation, call_of
from blasprobe.ad.torch.bindings import Binding, Place, seen, unseen
from blasprobe.ad.torch.old_vmap import through_new_vmap
from blasprobe.ad.torch.operators import LIBRARY, parsed, run, text_of

Arrays = Sequence[Array]
Named = dict[str, Array]

_is_transformed = torch._C._are_functorch_transforms_active


def has_tangent(x: Array) -> bool:
    return forward_ad.unpack_dual(x).tangent is not None


def is_differentiated(arrays: Arrays) -> bool:
    if _is_transformed() or forward_ad._current_level >= 0:
        return True
    return bool(torch.is_grad_enabled() and torch._C._any_requires_grad(*arrays))


def _value(raises: bool, operation: Operation, *inputs: Array) -> Any:
    return run(call_of(operation), inputs, raises)


def _linear(call: NativeCall, arrays: Arrays) -> Arrays:
    results: Arrays = (
        _Linear.apply(call, *arrays) if is_differentiated(arrays) else run(call, arrays)
    )
    return results


def _by_name(call: NativeCall, saved: Arrays, seeds: Named) -> Named:
    return dict(zip(call.wanted, _linear(call, (*saved, *seeds.values())), strict=True))


def _solve(a: Array, b: Array) -> Array:
    rank = max(a.ndim, b.ndim)  # else PyTorch, or its vmap, may take b for a stack of vectors
    return torch.linalg.solve_ex(*(x[(None,) * (rank - x.ndim)] for x in (a, b))).result


HOST = Framework(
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


def _mapped_value(info: Any, axes: Any, text: str, raises: bool, inputs: Arrays) -> Any:
    host = HOST if raises else _QUIET_HOST
    return tuple(map(list, host.mapped(parsed(text).operation, inputs, axes[2])))


torch.library.register_vmap("blasprobe::call", _mapped_value, lib=LIBRARY)


def pullback(binding: Binding, needs: int, cotangents: Arrays) -> tuple[NativeCall, list[Place]]:
    """The call that a node makes, and the arguments that get its results."""
    given = _present((x.name for x in binding.outputs), cotangents)
    wanted = [x for at, x in enumerate(binding.inputs) if needs >> at & 1]
    names = tuple(x.name for x in wanted)
    return call_of(binding.operation, "vjp", tuple(given), names), wanted


def pull(binding: Binding, needs: int, tensors: Arrays) -> tuple[Array, ...]:
    """The arguments' cotangents, from the saved tensors and then the results' cotangents."""
    count = len(binding.saved)

    def rule(_: None, *seeds: Array) -> tuple[Array, ...]:
        call, _wanted = pullback(binding, needs, seeds)
        places = binding.saved + binding.outputs
        return _through(_linear, call, places, (*tensors[:count], *seeds), binding.inputs)

    return through_new_vmap(rule)(None, *tensors[count:])


def push(binding: Binding, tensors: Arrays) -> tuple[Array, ...]:
    """The results' tangents, from the saved tensors and then the arguments' tangents."""
    count = len(binding.saved)

    def rule(_: None, *seeds: Array) -> tuple[Array, ...]:
        given = tuple(_present((x.name for x in binding.inputs), seeds))
        call = call_of(binding.operation, "jvp", given, binding.operation.varying_outputs)
        places = binding.saved + binding.inputs
        return _through(_lowered, call, places, (*tensors[:count], *seeds), binding.outputs)

    return through_new_vmap(rule)(None, *tensors[count:])


def _through(
    apply: Callable[[NativeCall, Arrays], Arrays],
    call: NativeCall,
    places: Sequence[Place],
    tensors: Arrays,
    targets: Sequence[Place],
) -> tuple[Array, ...]:
    """A linear map on an operator's own tensors. A seed or a result that is missing is None."""
    if not call.given or not call.wanted:
        return (None,) * len(targets)
    arrays = [seen(x, at.view) for at, x in zip(places, tensors, strict=True) if x is not None]
    ranks = [x.ndim - len(port.shape) for x, port in zip(arrays, call.arguments, strict=True)]
    if min(ranks) < max(ranks):
        arrays = [x[(None,) * (max(ranks) - own)] for x, own in zip(arrays, ranks, strict=True)]
    found = dict(zip(call.wanted, apply(call, arrays), strict=True))
    return tuple(unseen(found[x.name], x.view) if x.name in found else None for x in targets)


def _lowered(call: NativeCall, arrays: Arrays) -> Arrays:
    """A linear map from within a kernel, where only an operator can reach the outer transforms."""
    if not _is_transformed():
        return _linear(call, arrays)
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*arrays):
        raise NotImplementedError("blasprobe.ad: within torch.func.grad, use torch.func.jvp")
    with torch._C._AutoDispatchBelowAutograd():
        results: Arrays = torch.ops.blasprobe.linear.default(text_of(call), arrays)
    return results


LIBRARY.define("linear(str call, Tensor[] arrays) -> Tensor[]")
for _key in ("FuncTorchDynamicLayerFrontMode", "CompositeImplicitAutograd"):
    LIBRARY.impl("linear", lambda text, arrays: list(_linear(parsed(text), arrays)), _key)


def pairing(call: NativeCall, saved: Named, seeds: Named, cotangents: Named) -> Array:
    """Re <cotangents, the call's results>, in operations that PyTorch can differentiate."""
    moves, weights = (seeds, cotangents) if call.mode == "jvp" else (cotangents, seeds)
    like = next(iter(moves.values()))
    still = {name: like.new_zeros(port.shape) for name, port in call.operation.inputs.items()}
    of_loss = weights if call.mode == "vjp" else None
    found = tangents(_QUIET_HOST, call.operation, saved, still | moves, of_loss)
    return _inner_product(weights, found)


def _inner_product(first: Named, second: Named) -> Array:
    return sum((x.conj() * second[name]).real.sum() for name, x in first.items())


@contextlib.contextmanager
def _without_saved_tensor_hooks() -> Iterator[None]:
    """`torch.func` refuses to work under them, as within `save_on_cpu` or `checkpoint`."""
    engine = torch._C._autograd
    with contextlib.ExitStack() as undo:
        while hooks := engine._top_saved_tensors_default_hooks(True):
            engine._pop_saved_tensors_default_hooks()
            undo.callback(engine._push_saved_tensors_default_hooks, *hooks)
        yield


def _gradient(function: Callable[[Named], Array], at: Named) -> Named:
    # Autocast would round a formula's products to a type that the runtime lacks.
    with _without_saved_tensor_hooks(), torch.autocast("cpu", enabled=False):
        gradient: Named = torch.func.grad(function)(at)
    return gradient


def _pull_to_saved(call: NativeCall, arrays: Arrays, names: Any, cotangents: Named) -> Named:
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
            of_seeds = _by_name(transposed, arrays[:count], cotangents)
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
            seeds = _present(call.given, moves[count + 1 :])
            if moving := _present(names, moves[1 : count + 1]):
                saved, moving = without_unread(HOST, call, arrays, moving, seeds_move=bool(seeds))
                spread = [*saved.values(), *arrays[count:]]
                # Forward mode does not nest outside torch.func, so reverse is transposed instead.
                total = _gradient(
                    lambda c: _inner_product(moving, _pull_to_saved(call, spread, moving, c)), total
                )
            if seeds:
                found = _by_name(call.on_moved_seeds(tuple(seeds)), arrays[:count], seeds)
                total = {name: x + found[name] for name, x in total.items()}
        return tuple(total.values())

    @staticmethod
    def vmap(info: Any, axes: Any, call: NativeCall, *arrays: Array) -> Any:
        return _Linear.apply(call, *HOST.stacked(arrays, axes[1:])), (0,) * len(call.wanted)
