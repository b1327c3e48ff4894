"""Whether a built program will work at all, whichever backend it runs on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe.check.records import Result, failed, passed
from blasprobe.core import BITS, Code, Finding, counted
from blasprobe.program import Program, Survey, abi, hazards, static_trace

_REQUIREMENTS: dict[str, str] = {
    Code.ROUTINE_UNRESOLVED: "imports",
    Code.CALLER_WIDTH: "abi",
    Code.CALLER_RETURNS: "abi",
}


def soundness(program: Program, is_demanding: bool) -> tuple[list[Result], list[Finding]]:
    """The results, and the warnings and notes. `is_demanding`: some backend is required of it."""
    results, remarks = list(_unverifiable(program, is_demanding)), []
    refused = {path for result in results for path in result.files}
    for finding in hazards(program):
        if finding.severity == "error" or finding.code == Code.NO_BLAS_CALLS:
            name = _REQUIREMENTS.get(finding.code, "program")
            results.append(failed(name, replace(finding, severity="error")))
        elif finding.code == Code.BLAS_STATIC:
            results += () if refused else [_static(program.binary.path, finding.evidence)]
        elif finding.code != Code.ROUTINES_COMPILED_IN or refused.isdisjoint(finding.files):
            remarks.append(finding)
    if not program.is_presumed:
        doubted = {path for r in results if r.name == "abi" for path in r.files}
        doubted |= {p for f in remarks if f.code in _REQUIREMENTS for p in f.files}
        doubted |= {p for r in results if r.finding and "mixed" in r.finding.code for p in r.files}
        results += (result for result in _own_abis(program) if doubted.isdisjoint(result.files))
    return results, remarks


def _unverifiable(program: Program, is_demanding: bool) -> Iterator[Result]:
    callers = program.claims.keys()
    for file in () if program.is_presumed else program.holders:
        evidence = (static_trace(file.binary) or "",)
        if file.path not in callers and (is_demanding or file.path in program.chosen):
            yield _static(file.path, evidence)
        elif is_demanding:
            message = f"some calls of {file.path.name} never reach the backend: {evidence[0]}"
            fix = "take the archive or the sources that hold them out of its build"
            finding = Finding(Code.ROUTINES_COMPILED_IN, "error", message, fix, files=(file.path,))
            yield failed("loads", finding)


def _static(path: Path, evidence: tuple[str, ...]) -> Result:
    message = f"{path.name} is linked statically, so its BLAS cannot be verified"
    fix = "link it to a shared BLAS, or check the archive that it was linked to, without --program"
    finding = Finding(Code.BLAS_STATIC, "error", message, fix, evidence, (path,), cause="static")
    return failed("program", finding)


def _own_abis(program: Program) -> Iterator[Result]:
    for path, claims in program.claims.items():
        if width := abi.width_of(claims):
            detail = f"{BITS[width.value]} integers ({width.basis}: {width.detail})"
            summary = f"{BITS[width.value]} integers ({width.basis})"
        else:
            detail = summary = "not seen: nothing tells its integer width, as a build with -g would"
        yield Result("abi", "passed", detail, files=(path,), summary=summary)


def coverage(survey: Survey, results: Sequence[Result], remarks: Sequence[Finding]) -> list[Result]:
    """What was looked at, and what was not. A check that saw no BLAS at work does not pass."""
    inventory = survey.inventory
    made = [Result("files", "error", f.message, f, files=f.files) for f in survey.problems]
    libraries = inventory.listed_libraries()
    held = tuple(library.path for library in libraries if library.compiled_in)
    idle = tuple(x.path for x in libraries if not x.callers and not x.compiled_in)
    is_failed = any(result.state == "failed" for result in results)
    if not inventory.callers and not is_failed and not made:
        made.append(_static(held[0], ()) if held else failed("program", survey.no_calls()))
    elif not any(result.name == "program" for result in results) and not is_failed:
        detail = "its libraries load, and every symbol is defined"
        if not survey.is_of_one_file:
            detail = (
                f"{counted(len(inventory.examined), 'file')} examined; the "
                f"{len(inventory.callers)} that call a BLAS load, with every symbol defined"
            )
        made.append(passed("program", detail))
    for runtime in inventory.runtimes.values():
        made.append(Result("openmp", "passed", str(runtime.path), files=tuple(runtime.users)))
    unloadable = tuple(p for f in remarks if f.code == Code.DEPENDENCY_MISSING for p in f.files)
    for detail, files in (
        ("routines that are compiled in", () if is_failed else held),
        ("a BLAS that no file imports from, though one may open it", idle),
        ("what a missing library would call", unloadable),
        ("files for another system", tuple(inventory.foreign)),
        ("links to folders outside", tuple(survey.unfollowed)),
    ):
        if files:
            made.append(Result("unseen", "passed", detail, files=files))
    return made
