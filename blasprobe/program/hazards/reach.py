"""Calls that no choice of library reaches, and programs that make none."""

from __future__ import annotations

from collections.abc import Iterator

from blasprobe.core import Code, Finding, listed
from blasprobe.platforms import is_privileged
from blasprobe.program import launch, python, symbols
from blasprobe.program.records import Program, found


def compiled_in(program: Program) -> Iterator[Finding]:
    """Routines in a file that is no BLAS. Those in an installed package are its authors' choice."""
    if program.is_named and _is_wholly_static(program):
        return  # `unseen` says that, and the routines may well be a backend's
    for file in program.holders:
        names = symbols.compiled_in(file.binary)
        is_packaged = python.is_installed(file.path) or file.entry.reason.is_systems
        routines = listed(sorted(names), 3) or "BLAS"
        fix = "take the archive or the sources that hold them out of its build, and link a backend"
        if _is_wholly_static(program):
            fix = _relinking(program)
        yield Finding(
            Code.ROUTINES_COMPILED_IN,
            "note" if is_packaged else "warning",
            f"{file.path.name} has its own {routines} compiled in, which no library can replace",
            "install a build of it that links a shared BLAS" if is_packaged else fix,
            () if names else (symbols.static_trace(file.binary) or "",),
            files=(file.path,),
        )


def _is_wholly_static(program: Program) -> bool:
    return program.has_host and not program.binary.interpreter and not program.binary.needed


def _relinking(program: Program) -> str:
    flag = " ".join(program.system.linker.static)
    return f"for another BLAS, link it again; for one that can be swapped, leave out {flag}"


def out_of_reach(program: Program) -> Iterator[Finding]:
    """Why a preload would not reach the program's BLAS, or may not."""
    if not program.system.offers("gen-preload"):
        yield Finding(
            Code.LOADER_UNKNOWN,
            "warning",
            f"{program.path.name} is for {program.system.title}, whose loader a swap cannot steer",
            "link it to the backend instead; blasprobe gen-cmake writes the modules",
        )
    yield from unseen(program)


def unseen(program: Program) -> Iterator[Finding]:
    """Why no choice of library shows in the program, or may not."""
    name, has_preloads = program.path.name, program.system.has_one_namespace
    if has_preloads and is_privileged(program.binary.path):
        yield Finding(
            Code.PROGRAM_PRIVILEGED,
            "note",
            f"{name} gains privileges as it starts, so the loader ignores LD_PRELOAD",
            "link it to the backend instead; blasprobe gen-cmake writes the modules",
        )
    static = _is_wholly_static(program)
    if program.calls:
        return
    files = found(program.loaded)
    traces = ((file, symbols.static_trace(file.binary)) for file in files)
    holder, trace = next(((file, trace) for file, trace in traces if trace), (None, None))
    if trace or static:
        outcome = "a preload cannot take effect" if has_preloads else "no library can replace that"
        what = f"{holder.path.name} is linked statically to its BLAS" if holder else None
        fix = "link it again, to the backend or to a shared BLAS; see blasprobe gen-cmake"
        yield Finding(
            Code.BLAS_STATIC,
            "note",
            f"{what or f'{name} is linked statically'}, so {outcome}",
            _relinking(program) if static else fix,
            (trace,) if trace else (),
        )
    else:
        yield _no_calls(program)


def _no_calls(program: Program) -> Finding:
    name = program.path.name
    if program.kind == "python":
        return Finding(
            Code.NO_BLAS_CALLS,
            "note",
            f"neither {name} nor its extension modules import a BLAS or LAPACK routine",
            "name the interpreter of the environment that holds the packages",
            tuple(f"looked in {folder}" for folder in program.module_folders),
        )
    script = program.named != program.path
    subject = f"{program.named.name} is a script for {name}, which" if script else name
    fix = "check that it is the right program; if it opens a library later, name that"
    if script and launch.is_named_python(program.named):
        question = f"{program.named.name} -c 'import sys; print(sys.executable)'"
        fix = f"name the file that this prints: {question}"
    elif script or launch.starts_others(program.binary):
        fix = "name the program that it starts, or the library that it opens"
    message = f"{subject} imports no BLAS or LAPACK routine"
    caveat = "if a BLAS is linked into it statically, a preload cannot take effect"
    if not program.system.has_one_namespace:
        caveat = "a BLAS may still be linked into it statically"
    return Finding(Code.NO_BLAS_CALLS, "note", message, fix, () if script else (caveat,))
