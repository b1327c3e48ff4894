"""C functions that convert a call's integers from one width to the other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog
from blasprobe.catalog import Argument, Call
from blasprobe.shim.routes import Route
from blasprobe.templating import render
from blasprobe.threads import thread_pool
from blasprobe.toolchain import Toolchain

_C_TYPES = {
    "v": "void",
    "n": "int",
    "i": "theirs",
    "l": "theirs",
    "s": "float",
    "d": "double",
    "c": "float _Complex",
    "z": "double _Complex",
}
_WORKSPACE_LENGTHS = ("lwork", "liwork", "lrwork", "lcwork", "ltb")
_PACKED = ("ap", "arf")
_ROUTINES_IN_A_FILE = 1000


class _Adapter(NamedTuple):
    route: Route
    home: int
    returns: str
    parameters: list[tuple[str, str]]  # the caller's: C type and name
    passed: list[tuple[str, str]]  # to the backend: C type and expression
    scalars: list[Argument]
    arrays: list[tuple[Argument, str]]  # each with the condition under which it is read
    conditions: list[str]  # for the backend to take the call
    callback: str | None


def can_adapt(routine: str) -> bool:
    call = catalog.call_of(routine)
    return call is not None and all(argument.length != "?" for argument in call.arguments)


def has_integers(routine: str) -> bool:
    call = catalog.call_of(routine)
    return call is None or call.result in "il" or any(a.has_width for a in call.arguments)


def width_adapters(
    routes: Sequence[Route], homes: Sequence[Path | None], toolchain: Toolchain
) -> dict[str, bytes]:
    """Objects with a function for each route, named `symbol`, that calls the hidden `target`."""
    if not routes:
        return {}
    lapack = [route for route in routes if catalog.api_of(route.routine) == "lapack"]
    # Optimising LAPACK's adapters would take far longer than it could ever save.
    jobs = [("-O2", [route for route in routes if catalog.api_of(route.routine) != "lapack"])]
    starts = range(0, len(lapack), _ROUTINES_IN_A_FILE)
    jobs += (("-O0", lapack[start : start + _ROUTINES_IN_A_FILE]) for start in starts)

    def compiled(job: tuple[str, list[Route]]) -> bytes:
        adapters = [_adapter(route, homes.index(route.home)) for route in job[1]]
        source = render("shim/widths.c", adapters=adapters, narrows=routes[0].width == "ilp64")
        # A tail call may write the strings' lengths where a C caller left no room for them.
        return toolchain.compile(source, job[0], "-fwrapv", "-fno-optimize-sibling-calls")

    with thread_pool() as pool:
        return {f"widths{at}.o": code for at, code in enumerate(pool.map(compiled, jobs))}


def _adapter(route: Route, home: int) -> _Adapter:
    call = catalog.call_of(route.routine)
    assert call
    integers = [argument for argument in call.arguments if argument.type in "il"]
    scalars = [argument for argument in integers if not argument.length]
    arrays = [argument for argument in integers if argument.length]
    parameters, passed = [], []
    returns = "double" if route.expected == "double" else _C_TYPES[call.result]
    if route.expected == "argument":
        returns, parameters, passed = "void", [("void *", "into")], [("void *", "into")]
    for argument in call.arguments:
        declared = "void *" if argument.access else _C_TYPES[argument.type]
        parameters.append((declared, f"{argument.name}_"))
        if argument in arrays:
            passed.append((declared, f"arrays[{arrays.index(argument)}].copy"))
        elif argument in scalars:
            place = f"scalars[{scalars.index(argument)}]"
            passed.append((declared, f"&{place}") if argument.access else ("ours", place))
        else:
            passed.append((declared, "selected") if argument.type == "f" else parameters[-1])
    lengths = [("size_t", f"length{at}") for at in range(call.strings)]
    return _Adapter(
        route,
        home,
        returns,
        parameters + lengths,
        passed + lengths,
        scalars,
        [(array, _when_read(array, scalars)) for array in arrays],
        list(_conditions(call, scalars)) if route.width == "ilp64" else [],
        next((argument.name for argument in call.arguments if argument.type == "f"), None),
    )


def _when_read(array: Argument, scalars: Sequence[Argument]) -> str:
    """An array that the routine ignores may be a dummy, and far shorter than documented."""
    if array.access == "*":
        return "0"
    terms = [f"is_letter({array.flag}_, '{array.letter}')"] if array.flag else []
    if array.type == "i":  # a workspace query does count the selected eigenvalues
        terms += (f"{scalar.name} != -1" for scalar in scalars if scalar.name in _WORKSPACE_LENGTHS)
    return " && ".join(terms) or "1"


def _conditions(call: Call, scalars: Sequence[Argument]) -> Iterator[str]:
    """Each number fits in 32 bits, and so do the offsets and sizes that the routine works out."""
    inputs = [scalar.name for scalar in scalars if scalar.type == "i" and scalar.access != "*"]
    yield from (f"fits({name})" for name in inputs)
    if "n" not in inputs:
        return
    rows = "m" if "m" in inputs else "n"
    yield from (f"fits(max({rows}, n) * {name})" for name in inputs if name.startswith("inc"))
    if any(argument.name in (*_WORKSPACE_LENGTHS, *_PACKED) for argument in call.arguments):
        yield f"is_modest({rows}, n)"
        if "nrhs" in inputs:
            yield f"is_modest(max({rows}, n), nrhs)"
