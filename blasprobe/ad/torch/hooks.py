"""What kernels.cpp asks of Python: a verdict on each new kind of call, and rarer derivatives."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch._C._dynamo import eval_frame
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from blasprobe.ad.frameworks.host import Array
from blasprobe.ad.frameworks.stand_ins import Declined, require
from blasprobe.ad.runtime.operation import call_of
from blasprobe.ad.torch import autograd, bindings, choice, failures, operators, plans
from blasprobe.ad.torch.bindings import EMPTY, INFO, SAME, Binding
from blasprobe.ad.torch.compositions import COMPOSERS

OWN = "blasprobe::call"
# The circumstances of a call: it is a stand-in's; it has ties="invariant"; something traces or
# transforms it; forward mode may be at work.
ASKED, INVARIANT, UNUSUAL, FORWARD = 1, 2, 4, 8

_TYPES = (torch.Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)
_DTYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)
_Transform = torch._C._functorch.TransformType


class Way(enum.IntEnum):
    HOST = 0
    HOST_ALONE = 1  # and the operators that it calls are not taken over either
    NATIVE = 2
    FIRST_ORDER = 3  # the host's node serves a backward pass that is itself differentiated
    SHARED = 4  # the host's node serves the backward passes that `plan_pull` declines
    COMPOSED = 5


class Verdict(NamedTuple):
    way: int = Way.HOST
    binding: str = ""
    plan: tuple[int, ...] = ()
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()
    saved: tuple[int, ...] = ()
    lasts: bool = True  # it holds for every call with these shapes, strides, flags and keys


def is_served(x: Any) -> bool:
    """Whether it is a dense tensor on the CPU, in one of the four types of BLAS."""
    is_dense = isinstance(x, torch.Tensor) and x.layout is torch.strided and not x.is_nested
    return bool(is_dense and x.is_cpu and x.dtype in _DTYPES)


def is_ordinary(x: Array) -> bool:
    """Whether it can take an operator of ours. A subclass that dispatches may know only ATen's."""
    while torch._C._functorch.is_functorch_wrapped_tensor(x):
        x = torch._C._functorch.get_unwrapped(x)
    if isinstance(x, FunctionalTensor):
        x = torch._from_functional_tensor(x.elem)
    return type(x) in _TYPES or not _dispatches(x)


def _dispatches(x: Array) -> bool:
    return bool(torch._C._dispatch_keys(x).has(torch._C.DispatchKey.Python))


def _tensors(arguments: Sequence[Any]) -> list[Array]:
    return [x for x in arguments if isinstance(x, torch.Tensor)]


def _binding(name: str, flags: int, arguments: Sequence[Any]) -> Binding:
    ties = ["invariant" if flags & INVARIANT else None] if name in bindings.WITH_TIES else []
    return bindings.BINDERS[name](*arguments, *ties)


def plan_value(name: str, flags: int, arguments: Sequence[Any]) -> Verdict:
    if name == OWN:
        call, tensors = operators.parsed(arguments[0]), arguments[2]
        given, results = ([(at, SAME) for at in range(len(x))] for x in (tensors, call.results))
        return Verdict(Way.NATIVE, plan=plans.plan(call, tensors, given, results))
    tensors = _tensors(arguments)
    require(all(map(is_served, tensors)) and not any(map(_dispatches, tensors)))
    require(not any(x.is_conj() or x.is_neg() for x in tensors))
    require(choice.computes(name, arguments))
    binding = _binding(name, flags, arguments)
    require(len({x.shape[:-2] for x in tensors}) == 1)
    operation, places = binding.operation, {x.name: x for x in binding.places}
    given = [places[each][1:] for each in operation.inputs]
    outputs = list(operation.outputs)
    returned = [
        (x.name if x.name in (INFO, EMPTY) else outputs.index(x.name), x.view)
        for x in binding.places[len(tensors) :]
    ]
    return Verdict(Way.NATIVE, plan=plans.plan(call_of(operation), tensors, given, returned))


def _attached(way: Way, binding: Binding) -> Verdict:
    groups = binding.inputs, binding.outputs, binding.saved
    inputs, outputs, saved = (tuple(x.position for x in group) for group in groups)
    if binding.operation.family == "eig":  # the host lets this argument be changed afterwards
        saved = tuple(~at if at in inputs else at for at in saved)
    return Verdict(way, binding.text, (), inputs, outputs, saved)


def bind(name: str, flags: int, arguments: Sequence[Any]) -> Verdict:
    """How to differentiate a call."""
    if name == OWN:
        return _attached(Way.NATIVE, bindings.of_own_call(operators.parsed(arguments[0]).operation))
    tensors = _tensors(arguments)
    require(all(map(is_served, tensors)))
    if not flags & ASKED:  # else a compiled function would be tied to one size
        require(all(type(n) is int for x in tensors for n in x.shape[-2:]))
    is_composed = _is_composed(name, flags, arguments)
    is_exact = choice.is_more_exact(name, arguments, bool(flags & FORWARD))
    through_python = is_composed or bool(flags & (UNUSUAL | FORWARD))
    if not is_exact and not choice.differentiates(name, arguments, through_python):
        return Verdict(Way.HOST_ALONE if name.endswith("atol_rtol_float") else Way.HOST)
    if flags & UNUSUAL and not _can_follow(tensors):
        return Verdict(lasts=False)
    if is_composed:
        COMPOSERS[name](*arguments)
        verdict = Verdict(Way.COMPOSED)
    else:
        binding = _binding(name, flags, arguments)
        require(all(x.name != EMPTY for x in binding.places))
        way = Way.NATIVE if is_exact or through_python else Way.FIRST_ORDER
        is_shared = binding.operation.family == "heevd" and not through_python
        verdict = _attached(Way.SHARED if is_shared else way, binding)
    return verdict._replace(lasts=not flags & UNUSUAL)


def _is_composed(name: str, flags: int, arguments: Sequence[Any]) -> bool:
    if name in bindings.with_other_factors():
        return True
    if name == "aten::_linalg_solve_ex":
        return not arguments[2]
    if name == "aten::cholesky_solve":
        return bool(arguments[0].shape[:-2] != arguments[1].shape[:-2])
    return name in COMPOSERS and (name not in bindings.BINDERS or bool(flags & UNUSUAL))


def _can_follow(tensors: Sequence[Array]) -> bool:
    """Whether our derivatives can go wherever these tensors are going."""
    layers = [x.key() for x in torch._C._functorch.get_interpreter_stack() or ()]
    if _Transform.Functionalize in layers or torch.compiler.is_exporting():
        return False
    if layers[-1:] == [_Transform.Grad] and any(map(autograd.has_tangent, tensors)):
        return False
    return all(map(is_ordinary, tensors))


def compose(name: str, arguments: Sequence[Any]) -> tuple[Array, ...]:
    # In forward mode, PyTorch cannot take a view of a tensor that is conjugated only by a flag.
    plain = [x.resolve_conj().resolve_neg() if torch.is_tensor(x) else x for x in arguments]
    # The host's results are no views, and a view refuses some changes in place.
    return tuple(x.clone() if x._is_view() else x for x in COMPOSERS[name](*plain)())


def plan_pull(text: str, needs: int, tensors: Sequence[Array]) -> Verdict:
    """`tensors` has the saved ones, then the cotangents. `needs` has a bit for each argument."""
    binding = bindings.parsed(text)
    places = binding.saved + binding.outputs
    given = [(at, x.view) for at, x in enumerate(places) if tensors[at] is not None]
    call, wanted = autograd.pullback(binding, needs, tensors[len(binding.saved) :])
    require(call.given and wanted)
    if call.operation.family == "heevd" and call.reads_values_only:
        require(choice.pulls_eigenvalues(tensors[call.operation.saved.index("a_out")]))
    results = [(at, x.view) for at, x in enumerate(wanted)]
    return Verdict(Way.NATIVE, plan=plans.plan(call, tensors, given, results, binding.by_rows))


def pull(text: str, needs: int, tensors: Sequence[Array]) -> tuple[Array, ...]:
    return autograd.pull(bindings.parsed(text), needs, tensors)


def push(text: str, tensors: Sequence[Array]) -> tuple[Array, ...]:
    return autograd.push(bindings.parsed(text), tensors)


def report(status: int, arguments: Sequence[Any]) -> None:
    text, raises, tensors = arguments
    failures.report(operators.parsed(text), raises, tensors, status)


_JUDGES: dict[str, Callable[..., Verdict]] = {f.__name__: f for f in (plan_value, bind, plan_pull)}
_TASKS: dict[str, Callable[..., Any]] = {f.__name__: f for f in (compose, pull, push, report)}


def _judge(question: str, arguments: Sequence[Any]) -> Verdict:
    with torch._C.DisableTorchFunction():
        try:
            return _JUDGES[question](*arguments)
        except Declined:
            return Verdict()


def _work(task: str, arguments: Sequence[Any]) -> list[Array]:
    with torch._C.DisableTorchFunction():
        return list(_TASKS[task](*arguments) or ())


_SKIP = eval_frame._FrameAction.SKIP
for _name, _hook, _results in (
    ("judge", _judge, "(int, str, int[], int[], int[], int[], bool)"),
    ("work", _work, "Tensor?[]"),
):
    operators.LIBRARY.define(f"{_name}(str name, Any arguments) -> {_results}")
    operators.LIBRARY.impl(_name, _hook, "CPU")
    # Between two graphs of a compiled function, torch.compile would otherwise trace these frames.
    eval_frame.set_code_exec_strategy(_hook.__code__, eval_frame._FrameExecStrategy(_SKIP, _SKIP))
