"""Proving a link line: a C program is linked with it, and run if it can be."""

from __future__ import annotations

import re
import tempfile
from dataclasses import replace
from pathlib import Path

from blasprobe import process
from blasprobe.binary import read_binary
from blasprobe.detect.calls import PROVABLE_MACHINES, encode, plan
from blasprobe.detect.linking import with_link_line
from blasprobe.detect.verdict import judge, quiet_environment, time_limit
from blasprobe.model import Backend, Finding
from blasprobe.toolchain import Toolchain

_DRIVER = Path(__file__).with_name("call_driver.c")
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([\w.$]+)")
_NOT_RELOCATABLE = re.compile(r"recompile with -fPI[CE]|read-only se|making a (PIE|shared) object")
_LINES_SHOWN = 6


def prove_by_linking(backend: Backend, toolchain: Toolchain, for_library: bool = False) -> Backend:
    """The backend with its proven link line, or failed with the cause.

    With `for_library`, archives must also go into a shared library.
    """
    bare = backend
    backend = backend if backend.link_flags else with_link_line(bare, toolchain)
    binaries = [read_binary(path) for path in backend.libraries]
    calls = plan(backend, binaries)
    symbols = {call.symbol for call in calls if any(call.symbol in b.defined for b in binaries)}
    with tempfile.TemporaryDirectory(prefix="blasprobe-") as scratch:
        lines = (f'SYMBOL({number}, "{name}")\n' for number, name in enumerate(sorted(symbols)))
        Path(scratch, "symbols.h").write_text("".join(lines))
        driver, program = Path(scratch, "driver.o"), Path(scratch, "trial")
        process.run(
            [*toolchain.cc, "-w", "-fPIC", "-I", scratch, "-c", _DRIVER, "-o", driver]
        ).check("compiling a C program", "install the C library's headers (apt install libc6-dev)")

        def link(*flags: str, output: Path = program) -> process.Outcome:
            command = [*toolchain.cc, "-s", str(driver), "-o", str(output), *flags]
            return process.run(command, env={"LC_ALL": "C"})

        linked = link(*backend.link_flags)
        if linked.status and (reported := set(_UNDEFINED.findall(linked.stderr))):
            # Compiler bytecode shows its needs only to the linker.
            backend = with_link_line(replace(backend, findings=bare.findings), toolchain, reported)
            linked = link(*backend.link_flags)
        if linked.status and _NOT_RELOCATABLE.search(linked.stderr):
            backend = _executables_only(
                replace(backend, link_flags=("-no-pie", *backend.link_flags))
            )
            linked = link(*backend.link_flags)
        if linked.status != 0:
            return backend.noting(_link_failure(backend, linked))
        if for_library and backend.linkage == "static" and backend.position_independent is None:
            shared = link("-shared", "-Wl,-z,text", *backend.link_flags, output=Path(scratch, "so"))
            detail = "it links into a shared library"
            proven = backend.knowing("proven", detail, position_independent=True)
            backend = _executables_only(backend) if shared.status else proven

        why = backend.evidence["link_flags"].detail
        backend = backend.knowing(
            "proven", f"a C program links; {why}", link_flags=backend.link_flags
        )
        if toolchain.runner is None or backend.machine not in PROVABLE_MACHINES:
            return replace(backend, status="linked")
        ran = process.run(
            [*toolchain.runner, program],
            stdin=encode(calls),
            env=quiet_environment([backend]),
            timeout=time_limit(emulated=bool(toolchain.runner)),
            cwd=Path(scratch),
        )
    output = f"{ran.stdout}\n{ran.stderr}".replace(str(program), "trial")
    return judge(backend, calls, output, ran.status, str(toolchain.target.sysroot or ""))


def _executables_only(backend: Backend) -> Backend:
    finding = Finding(
        "not-position-independent",
        "warning",
        f"{backend.libraries[0].name} was built without -fPIC, so it suits executables only",
        "for a shared library, choose a shared backend or rebuild this one with -fPIC",
    )
    detail = "the linker asks for -fPIC"
    return backend.knowing("proven", detail, position_independent=False).noting(finding)


def _link_failure(backend: Backend, linked: process.Outcome) -> Finding:
    causes = [finding for finding in backend.findings if finding.severity == "warning"]
    said = [line.strip()[:300] for line in dict.fromkeys(linked.stderr.splitlines())]
    return Finding(
        "link-failed",
        "error",
        f"a C program cannot be linked to {backend.libraries[0].name}",
        causes[0].fix if causes else "reinstall it, or use the compiler that built it with --cc",
        (
            *(finding.message for finding in causes),
            *said[:_LINES_SHOWN],
            f"link line: {' '.join(backend.link_flags)}",
        ),
    )
