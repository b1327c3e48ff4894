"""The calls that prove a backend, written so that none can go wrong under an unknown ABI.

Integers are passed as 8 little-endian bytes, which both widths read alike. Two programs make
the calls: call_server.py needs no compiler, and call_driver.c is linked as a user's program is.
"""

from __future__ import annotations

import functools
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from blasprobe import catalog
from blasprobe.binary import Binary
from blasprobe.core import Backend
from blasprobe.detect.search import own_symbol
from blasprobe.harness import Ending
from blasprobe.platforms import system_of

PROVABLE_MACHINES = ("x86_64", "aarch64", "ppc64le", "riscv64", "loongarch64")
DOTC = (1 - 2j) * (2 + 1j) + (3 - 4j) * (5 + 5j)
SDOT = 0.375 * 3 + 2.5 * 4
SCASUM = 3 * sum(range(1, 12))
_BYTES_SHOWN = 256
UNTOUCHED = b"\xff" * 16
# As 32 bits this is 3. As 64 it is negative, and nothing is copied.
_THREE_OR_NEGATIVE = 0xFFFFFFFF00000003
_QUERY_SHAPES: dict[str, tuple[str, list[bytes | int]]] = {
    "int": ("i", []),
    "text": ("t", []),
    "buffer": ("v", [b"", 200]),
    "ints": ("v", [b""] * 8),
}


Purpose = Literal[
    "copy",
    "width",
    "complex argument",
    "complex value",
    "float",
    "double",
    "test",
    "tail float",
    "tail double",
    "query",
]


class Answer(NamedTuple):
    result: bytes
    owner: str  # the file that holds the function, if the loader knows
    buffers: tuple[bytes, ...]  # the start of each argument afterwards; empty for one by value


class ProbeCall(NamedTuple):
    purpose: Purpose
    symbol: str  # the routine, until `plan` has mangled it
    returns: str  # v, i, t (text), f, d, or c and z (complex)
    arguments: Sequence[bytes | int]  # bytes start a zeroed buffer; an int goes by value
    is_right: Callable[[Answer], bool] | None = None
    info: int | None = None  # the position of LAPACK's info
    routine: str = ""
    query: catalog.Query | None = None  # a vendor's own function, which may fail freely


def encode(calls: Sequence[ProbeCall]) -> str:
    return "".join(f"{c.symbol} {c.returns} {_encoded(*c.arguments)}\n" for c in calls)


@functools.cache  # every backend gets the same arguments
def _encoded(*arguments: bytes | int) -> str:
    return " ".join(f"#{a}" if isinstance(a, int) else f"x{a.hex()}" for a in arguments)


class Transcript(NamedTuple):
    loaded: bool
    answers: list[Answer | None]  # None for a missing symbol
    cut_short: bool  # the next answer began, and did not arrive whole


def decode(calls: Sequence[ProbeCall], ending: Ending) -> Transcript:
    answers: list[Answer | None] = []
    loaded = cut_short = False
    for kind, *words in ending.reports:
        if kind == "loaded":
            loaded = True
        elif cut_short or len(answers) == len(calls):
            continue
        elif kind == "missing":
            answers.append(None)
        elif answer := _answer(calls[len(answers)], words):
            answers.append(answer)
        else:
            cut_short = True
    return Transcript(loaded, answers, cut_short)


def _answer(call: ProbeCall, words: Sequence[str]) -> Answer | None:
    try:
        result, owner, *buffers = map(bytes.fromhex, words)
    except ValueError:
        return None
    sizes = [0 if isinstance(argument, int) else _BYTES_SHOWN for argument in call.arguments]
    whole = list(map(len, buffers)) == sizes
    return Answer(result, os.fsdecode(owner), tuple(buffers)) if whole else None


def pack(kind: str, *numbers: complex) -> bytes:
    parts = [p for n in numbers for p in ((n.real, n.imag) if kind in "cz" else (n.real,))]
    return struct.pack(f"<{len(parts)}{'f' if kind in 'sc' else 'd'}", *parts)


@functools.cache  # most backends give the same bytes
def holds(data: bytes, kind: str, *expected: complex) -> bool:
    """Whether the buffer starts with these numbers, to within rounding."""
    wanted = pack(kind, *expected)
    code, tolerance = ("<f", 1e-4) if kind in "sc" else ("<d", 1e-11)
    if len(data) < len(wanted):
        return False
    pairs = zip(*(struct.iter_unpack(code, d) for d in (data[: len(wanted)], wanted)), strict=True)
    return all(abs(got - want) <= tolerance * (1 + abs(want)) for (got,), (want,) in pairs)


def _int(value: int) -> bytes:
    return value.to_bytes(8, "little")


def _writes(position: int, kind: str, *expected: complex) -> Callable[[Answer], bool]:
    return lambda answer: holds(answer.buffers[position], kind, *expected)


def plan(backend: Backend, binaries: Sequence[Binary], self_test: bool = True) -> list[ProbeCall]:
    """A backend's calls: the ABI first, then the self-test, then the vendor's own functions."""
    calls = [
        call._replace(symbol=catalog.mangle(call.symbol, backend.spelling), routine=call.symbol)
        for call in _routine_calls(system_of(backend).complex_witness)
        if call.symbol in backend.routines
        if self_test or call.purpose not in ("test", "tail float", "tail double")
    ]
    for query in catalog.vendor(backend.vendor).queries:
        symbol = own_symbol(query.function, backend.spelling, binaries) or query.function
        calls.append(ProbeCall("query", symbol, *_QUERY_SHAPES[query.returns], query=query))
    return calls


@functools.cache
def _routine_calls(witness: str) -> tuple[ProbeCall, ...]:
    tests = (call for kind in "sdcz" for call in _self_test(kind))
    return (*_abi(witness), *tests, *_c_apis(), *_loop_tail())


def self_tested_routines() -> list[str]:
    """The routines whose results are checked in a backend that has all of BLAS and LAPACK."""
    return [call.symbol for kind in "sdcz" for call in _self_test(kind)]


def _abi(kind: str) -> Iterator[ProbeCall]:
    one, source = _int(1), pack("d", 1, 2, 3)
    yield ProbeCall(
        "copy", "dcopy", "v", [_int(3), source, one, b"", one], _writes(3, "d", 1, 2, 3)
    )
    yield ProbeCall("width", "dcopy", "v", [_int(_THREE_OR_NEGATIVE), source, one, b"", one])
    # Under the other convention, each call shifts its arguments so that n is -1 or 0.
    product = [_int(3), pack(kind, 0, 1 + 2j, 3 + 4j), one, pack(kind, 9, 2 + 1j, 5 + 5j), one]
    yield ProbeCall("complex argument", f"{kind}dotc", "v", [UNTOUCHED, *product])
    yield ProbeCall("complex value", f"{kind}dotc", kind, [*product, b""])
    dot = [_int(2), pack("s", 0.375, 2.5), one, pack("s", 3, 4), one]
    yield ProbeCall("float", "sdot", "f", dot)
    yield ProbeCall("double", "sdot", "d", dot)


def _self_test(kind: str) -> Iterator[ProbeCall]:
    real = "s" if kind in "sc" else "d"
    unit = 1j if kind in "cz" else 1
    two, work, size = _int(2), b"", _int(400)
    a, b = pack(kind, 1, 3 * unit, 2, 4), pack(kind, 5, 7, 6 * unit, 8)
    product = (19, 15 * unit + 28, 6 * unit + 16, 18 * unit * unit + 32)
    gemm = [b"N", b"N", two, two, two, pack(kind, 1), a, two, b, two, pack(kind, 0), b"", two]
    yield ProbeCall("test", f"{kind}gemm", "v", [*gemm, 1, 1], _writes(11, kind, *product))

    real_work = [work] if kind in "cz" else []
    hermitian = pack(kind, 2, -unit if kind in "cz" else 1, unit, 2)
    eigen = [b"V", b"U", two, hermitian, two, b"", work, size, *real_work, UNTOUCHED]
    name = f"{kind}{'he' if kind in 'cz' else 'sy'}ev"
    yield ProbeCall("test", name, "v", [*eigen, 1, 1], _writes(5, real, 1, 3), len(eigen) - 1)

    general = pack(kind, 3, 4 * unit, 0, 5 * unit)
    svd = [b"A", two, two, general, two, b"", b"", two, b"", two, work, size, *real_work, work]
    values = _writes(5, real, 45**0.5, 5**0.5)
    yield ProbeCall("test", f"{kind}gesdd", "v", [*svd, UNTOUCHED, 1], values, len(svd))

    system = [two, _int(1), a, two, work, pack(kind, 5, 3 * unit + 8), two, UNTOUCHED]
    yield ProbeCall("test", f"{kind}gesv", "v", system, _writes(5, kind, 1, 2), 7)


def _c_apis() -> Iterator[ProbeCall]:
    column_major, source = 102, pack("d", 1, 2, 3)
    yield ProbeCall("test", "cblas_dcopy", "v", [3, source, 1, b"", 1], _writes(3, "d", 1, 2, 3))
    yield ProbeCall("width", "cblas_dcopy", "v", [_THREE_OR_NEGATIVE, source, 1, b"", 1])
    factor: list[bytes | int] = [column_major, ord("U"), 2, pack("d", 4, 2, 2, 10), 2]
    yield ProbeCall("test", "LAPACKE_dpotrf", "i", factor, _writes(3, "d", 2, 2, 1, 3))


def _loop_tail() -> Iterator[ProbeCall]:
    """Sums that end just past an unrolled loop, where a common kernel rereads the start."""
    arguments = [_int(11), pack("c", *(k - 2j * k for k in range(1, 12))), _int(1)]
    yield ProbeCall("tail float", "scasum", "f", arguments)
    yield ProbeCall("tail double", "scasum", "d", arguments)
