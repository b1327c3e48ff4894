"""What the answers to the probing calls prove, or disprove."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from blasprobe import catalog
from blasprobe.core import Backend, Code, Finding, Interface, MachineFailed
from blasprobe.detect.probe.calls import (
    DOTC,
    SCASUM,
    SDOT,
    UNTOUCHED,
    Answer,
    ProbeCall,
    decode,
    holds,
)
from blasprobe.detect.search import apply_text_rules
from blasprobe.harness import Ending
from blasprobe.host import inputs
from blasprobe.host.limits import Trouble
from blasprobe.platforms import system_of


class _Disproved(Exception):
    def __init__(self, code: str, message: str) -> None:
        self.code, self.message = code, message


def judge(backend: Backend, calls: Sequence[ProbeCall], ending: Ending, root: str = "") -> Backend:
    """The backend proven, failed or undetermined, with the cause. `root` is an emulator's."""
    loaded, answers, cut_short = decode(calls, ending)
    evidence, unanswered = ending.last_lines, calls[len(answers) :]
    trouble = ending.trouble if unanswered or not loaded else None
    if cut_short and not trouble:
        trouble = Trouble("gave an answer that was cut short", "try again")
    if trouble or ending.trouble or (ending.status or 0) < 0:  # a crash may not happen again
        inputs.doubt(f"the probe of {backend.id} {ending.description}")
    if catalog.vendor(backend.vendor).configurable:
        inputs.doubt(f"{backend.id} reads settings from files of its own")
    if trouble:
        where = f"in {unanswered[0].symbol}" if loaded else "while loading it"
        message = f"its probe {trouble.cause}, {where}"
        return backend.undetermined(
            MachineFailed(message, fix=trouble.fix, evidence=evidence).finding
        )
    try:
        if not loaded:
            if system_of(backend).load_failures:  # its loader does not name what it misses
                missing = (f for f in backend.findings if f.code == Code.DEPENDENCY_MISSING)
                evidence = (*(finding.message for finding in missing), *evidence)
            raise _Disproved(Code.LOAD_FAILED, _while_loading(backend, ending))
        answered = list(zip(calls, answers, strict=False))
        is_own = functools.cache(lambda owner: _is_own(backend, owner, root))
        for call, answer in answered:
            if not call.query:
                _check(call, answer, is_own)
        if unanswered and not (call := unanswered[0]).query:
            raise _Disproved(Code.CALL_FAILED, f"it {ending.description} in {call.symbol}")
        results = [(call, answer) for call, answer in answered if answer]
        by_purpose: dict[str, tuple[ProbeCall, Answer]] = {
            call.purpose: (call, answer) for call, answer in reversed(results)
        }
        backend = _returns(_width(backend, results), by_purpose)
    except _Disproved as failure:
        return backend.noting(
            Finding(failure.code, "error", failure.message, _fix(backend), evidence)
        )
    tested = [call for call, _ in results if call.is_right]
    if not tested:
        return replace(backend, status="linked")
    backend = _tail(_queried(backend, results), by_purpose)
    detail = f"right results from {', '.join(call.symbol for call in tested)}"
    backend = replace(backend, tested=tuple(call.routine for call in tested))
    return backend.knowing("proven", detail, status="proven")


def _while_loading(backend: Backend, ending: Ending) -> str:
    if ending.status in system_of(backend).load_failures:
        return "it cannot be loaded"
    if ending.status in (3, 127) and ending.printed:  # the loader's own refusal
        return "it cannot be loaded"
    return f"it {ending.description} while it was being loaded"


def _fix(backend: Backend) -> str:
    settings = {setting.name: setting for setting in catalog.vendor(backend.vendor).settings}
    suspects = [v for v in backend.environment if v.value or not v.default]
    if suspects and (setting := settings.get(suspects[0].name)):
        return f"check {setting.name}: {setting.advice}"
    return "reinstall it with its dependencies, or choose another backend"


def _check(call: ProbeCall, answer: Answer | None, is_own: Callable[[str], bool]) -> None:
    if answer is None:
        raise _Disproved(Code.CALL_FAILED, f"the loader does not find its {call.symbol}")
    if not is_own(answer.owner):
        raise _Disproved(Code.WRONG_LIBRARY_LOADED, f"{answer.owner} serves {call.symbol} instead")
    if call.info is not None and answer.buffers[call.info][:4] != bytes(4):
        info = answer.buffers[call.info]
        outcome = "sets no info" if info.startswith(UNTOUCHED) else "reports a failure"
        raise _Disproved(Code.WRONG_RESULT, f"{call.symbol} {outcome} on a valid 2x2 problem")
    if call.is_right and not call.is_right(answer):
        raise _Disproved(Code.WRONG_RESULT, f"{call.symbol} gives a wrong result")


def _is_own(backend: Backend, owner: str, root: str) -> bool:
    """False if the loader took a function from a library that is not the backend's."""
    system = system_of(backend)
    files = system.local_files(owner, root)
    if backend.linkage != "shared" or system.shared_suffix not in owner.lower() or files is None:
        return True
    own = list(backend.libraries)
    if not system.has_one_namespace:  # one of its libraries may forward to another
        own += (needed.file for needed in backend.link_line.needed)
    return not _inodes(*map(str, own)).isdisjoint(_inodes(*files))


def _inodes(*paths: str) -> set[tuple[int, int]]:
    return {(s.st_dev, s.st_ino) for s in map(os.stat, filter(os.path.exists, paths))}


def _width(backend: Backend, results: Sequence[tuple[ProbeCall, Answer]]) -> Backend:
    witnesses: dict[Interface, str] = {}
    for call, answer in results:
        if call.purpose == "width":
            narrow = holds(answer.buffers[3], "d", 1, 2, 3)
            detail = f"{call.symbol} reads {32 if narrow else 64} bits of n"
        elif call.info is not None:
            narrow = answer.buffers[call.info][4:8] != bytes(4)
            detail = f"{call.symbol} writes {32 if narrow else 64} bits of info"
        else:
            continue
        in_one_file = answer.owner == results[0][1].owner and (
            backend.linkage == "shared" or len(backend.libraries) == 1
        )
        if narrow and "ilp64" in witnesses and in_one_file and call.routine.startswith("cblas_"):
            backend = _without_narrow_cblas(backend, detail)
        else:
            witnesses.setdefault("lp64" if narrow else "ilp64", detail)
    if len(witnesses) > 1:
        raise _Disproved(
            Code.MIXED_WIDTHS, "its parts disagree: " + ", but ".join(witnesses.values())
        )
    for interface, detail in witnesses.items():
        backend = backend.knowing("proven", detail, interface=interface)
    return backend


def _without_narrow_cblas(backend: Backend, detail: str) -> Backend:
    """Some ILP64 builds keep `int` in CBLAS. Nothing that we generate may offer that as ILP64."""
    backend = replace(
        backend.knowing("proven", detail, cblas_interface="lp64"),
        apis=tuple(api for api in backend.apis if api != "cblas"),
        routines=backend.routines - catalog.routines_of("cblas"),
    )
    message = "its CBLAS takes 32-bit integers, unlike the rest, and is not offered"
    fix = "for CBLAS, choose its LP64 build"
    return backend.noting(Finding(Code.CBLAS_NARROW, "note", message, fix, (detail,)))


def _returns(backend: Backend, by_purpose: Mapping[str, tuple[ProbeCall, Answer]]) -> Backend:
    if "complex value" in by_purpose:
        call, by_value = by_purpose["complex value"]
        if holds(by_purpose["complex argument"][1].buffers[0], call.returns, DOTC):
            detail = f"{call.symbol} stores the right product through its first argument"
            backend = backend.knowing("proven", detail, complex_return="argument")
        elif holds(by_value.result, call.returns, DOTC):
            detail = f"{call.symbol} returns the right product"
            backend = backend.knowing("proven", detail, complex_return="value")
        else:
            raise _Disproved(Code.WRONG_RESULT, f"{call.symbol} is wrong under either convention")
    if "float" in by_purpose:
        symbol = by_purpose["float"][0].symbol
        kinds = [k for k in ("float", "double") if holds(by_purpose[k][1].result, "d", SDOT)]
        if not kinds:
            raise _Disproved(Code.WRONG_RESULT, f"{symbol} is wrong as a float and as a double")
        backend = backend.knowing("proven", f"{symbol} returns a {kinds[0]}", float_return=kinds[0])
        if kinds[0] == "double":
            message = f"{symbol} and the other REAL functions return a double, as f2c's do"
            fix = "link through gen-cmake or gen-pkgconfig, whose adapters convert them"
            backend = backend.noting(Finding(Code.FLOAT_RETURNS_DOUBLE, "note", message, fix))
    return backend


def _tail(backend: Backend, by_purpose: Mapping[str, tuple[ProbeCall, Answer]]) -> Backend:
    """A wrong tail only warns: it is one kernel's, on this processor, and few programs meet it."""
    if (label := f"tail {backend.float_return}") not in by_purpose:
        return backend
    call, answer = by_purpose[label]
    if holds(answer.result, "d", SCASUM):
        return backend
    vendor = catalog.vendor(backend.vendor)
    where = f" with the {backend.kernel} kernel" if backend.kernel else ""
    message = f"{call.symbol} gives a wrong sum{where}, which its callers in LAPACK inherit"
    fix = "upgrade it, or choose another backend"
    if vendor.kernel_variable:
        fix = f"upgrade {vendor.title}, or name another kernel in {vendor.kernel_variable}"
    return backend.noting(Finding(Code.KERNEL_WRONG, "warning", message, fix))


def _queried(backend: Backend, results: Sequence[tuple[ProbeCall, Answer]]) -> Backend:
    for call, answer in results:
        if not (query := call.query):
            continue
        sources = answer.buffers if query.returns in ("buffer", "ints") else (answer.result,)
        if query.returns in ("int", "ints"):
            text = " ".join(str(int.from_bytes(b[:4], "little", signed=True)) for b in sources)
        else:
            text = sources[0].partition(b"\0")[0].decode(errors="replace").strip()
        detail = f"{call.symbol} answers {' '.join(text.split())}"
        backend = apply_text_rules(backend, query.rules, text, "proven", detail)
    return backend
