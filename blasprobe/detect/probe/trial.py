"""Proving a link line: a C program is linked with it, and run if it can be."""

from __future__ import annotations

import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from blasprobe import process
from blasprobe.binary import read_binary
from blasprobe.detect.link import UNRESOLVED, with_link_line
from blasprobe.detect.probe.calls import PROVABLE_MACHINES, encode, plan
from blasprobe.detect.probe.verdict import judge, quiet_environment, time_limit
from blasprobe.model import Backend, Finding
from blasprobe.toolchain import Toolchain

_DRIVER = Path(__file__).with_name("call_driver.c")
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([\w.$]+)")
_NOT_RELOCATABLE = re.compile(r"recompile with -fPI[CE]|read-only se|making a (PIE|shared) object")
_LINK_TROUBLES = (UNRESOLVED, "dependency-missing", "link-obstacle")
_LINES_SHOWN = 6
_LARGE_ARCHIVES = 32 << 20


def prove_by_linking(backend: Backend, toolchain: Toolchain, for_library: bool = False) -> Backend:
    """The backend with its proven link line, or failed with the cause.

    With `for_library`, archives must also go into a shared library.
    """
    bare = replace(backend, findings=tuple(f for f in backend.findings if f.code != UNRESOLVED))
    hidden: set[str] = set()
    with tempfile.TemporaryDirectory(prefix="blasprobe-") as scratch:
        with ThreadPoolExecutor(1) as pool:  # the driver compiles while the archives are read
            compiling = pool.submit(_Trial, backend, toolchain, Path(scratch))
            backend = backend if backend.link_flags else with_link_line(backend, toolchain)
        trial = compiling.result()
        if not for_library and _is_slow_to_link(backend, toolchain):
            # gold holds a link line to the same order as GNU ld, in under half the time. Only its
            # clean pass is believed; anything else is left to the compiler's own linker.
            result, _ = trial.attempt(backend, for_library, "-fuse-ld=gold")
            if result.status == "proven" and result.position_independent is not False:
                return result
        while True:
            result, output = trial.attempt(backend, for_library)
            # Compiler bytecode shows its needs only to the linker, and a plug-in only when it runs.
            hidden |= set(_UNDEFINED.findall(output))
            retry = (
                with_link_line(bare, toolchain, hidden) if hidden and not result.usable else backend
            )
            if retry.link_flags == backend.link_flags:
                return result
            backend = retry


def _is_slow_to_link(backend: Backend, toolchain: Toolchain) -> bool:
    size = sum(path.stat().st_size for path in backend.libraries)
    chosen = toolchain.cross or any("-fuse-ld" in word for word in toolchain.cc)
    large = backend.linkage == "static" and size > _LARGE_ARCHIVES
    return large and toolchain.runner == () and not chosen and bool(shutil.which("ld.gold"))


class _Trial:
    def __init__(self, backend: Backend, toolchain: Toolchain, scratch: Path) -> None:
        self._toolchain, self._scratch = toolchain, scratch
        binaries = [read_binary(path) for path in backend.libraries]
        self._calls = plan(backend, binaries)
        own = {c.symbol for c in self._calls if any(c.symbol in b.defined for b in binaries)}
        lines = (f'SYMBOL({number}, "{name}")\n' for number, name in enumerate(sorted(own)))
        (scratch / "symbols.h").write_text("".join(lines))
        compiled = self._cc("driver.o", "-w", "-fPIC", f"-I{scratch}", "-c", str(_DRIVER))
        compiled.check("compiling a C program", "install the C library's headers (libc6-dev)")

    def _cc(self, output: str, *words: str) -> process.Outcome:
        command = [*self._toolchain.cc, "-o", str(self._scratch / output), *words]
        return process.run(command, env={"LC_ALL": "C"})

    def _link(self, output: str, *flags: str) -> process.Outcome:
        return self._cc(output, "-s", str(self._scratch / "driver.o"), *flags)

    def _in_shared_library(self, backend: Backend) -> Backend:
        # Code built with -fPIE, as many compilers do by default, serves if nothing can preempt it.
        archives = (
            p.name for p in (*backend.libraries, *backend.support_libraries) if p.suffix == ".a"
        )
        for hidden in ((), tuple(archives)):
            linked = backend.linking(replace(backend.link_line, hidden_archives=hidden))
            if self._link("trial.so", "-shared", "-Wl,-z,text", *linked.link_flags).status == 0:
                return linked.knowing("proven", "a shared library links", position_independent=True)
        return _executables_only(backend)

    def attempt(self, backend: Backend, for_library: bool, *how: str) -> tuple[Backend, str]:
        """The verdict, and what the linker or the program said."""
        linked = self._link("trial", *how, *backend.link_flags)
        if linked.status and _NOT_RELOCATABLE.search(linked.stderr):
            backend = _executables_only(backend.linking(replace(backend.link_line, pie=False)))
            linked = self._link("trial", *how, *backend.link_flags)
        if linked.status != 0:
            return backend.noting(_link_failure(backend, linked)), linked.stderr
        if for_library and backend.position_independent is None:
            backend = self._in_shared_library(backend)
        detail = (
            " ".join(["a C program links", *how]) + f"; {backend.evidence['link_flags'].detail}"
        )
        backend = backend.knowing("proven", detail, link_flags=backend.link_flags)
        runner = self._toolchain.runner
        if runner is None or backend.machine not in PROVABLE_MACHINES:
            return replace(backend, status="linked"), ""
        program = str(self._scratch / "trial")
        ran = process.run(
            [*runner, program],
            stdin=encode(self._calls),
            env=quiet_environment([backend]),
            timeout=time_limit(emulated=bool(runner)),
            cwd=self._scratch,
        )
        output = f"{ran.stdout}\n{ran.stderr}".replace(program, "trial")
        root = str(self._toolchain.target.sysroot or "")
        verdict = judge(backend, self._calls, output, ran.status, root)
        if runner and not verdict.usable:
            self._check_emulator(runner)
        return verdict, ran.stderr

    def _check_emulator(self, runner: tuple[str, ...]) -> None:
        """So that a backend is not blamed for an emulator that can run nothing."""
        (self._scratch / "empty.c").write_text("int main(void) { return 0; }\n")
        self._cc("empty", str(self._scratch / "empty.c")).check("linking an empty C program")
        process.run([*runner, self._scratch / "empty"], timeout=time_limit(emulated=True)).check(
            "running an empty C program under the emulator",
            "correct --emulator: it must suit --cc, and qemu needs -L with the target's root",
        )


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
    causes = [finding for finding in backend.findings if finding.code in _LINK_TROUBLES]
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
