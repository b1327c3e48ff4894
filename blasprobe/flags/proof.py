"""Trying a line as it is printed, with the user's compiler, in a program and in a plug-in."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from blasprobe.core import Backend, Code, Finding, Unsuitable
from blasprobe.harness import Ending, Workshop, quoted_lines
from blasprobe.host import process
from blasprobe.host.scratch import scratch_folder
from blasprobe.host.system import join_words
from blasprobe.host.threads import thread_pool
from blasprobe.platforms.toolchain import Toolchain

_SOURCE = Path(__file__).with_name("proof.c")
_CALLED = ("dcopy", "sdot", "cdotc", "zdotc", "dgetrf", "cblas_dcopy", "LAPACKE_dgetrf")
_LINES_SHOWN = 6


def prove(
    backend: Backend, toolchain: Toolchain, cflags: Sequence[str], libs: Sequence[str]
) -> list[Finding]:
    """Raises unless a caller builds with just these words, and is right where it can be run."""
    with scratch_folder() as scratch, thread_pool(1) as pool:
        trial = _LineTrial(backend, Workshop(toolchain, scratch), libs)
        trial.compile(cflags)
        plugin = pool.submit(trial.plugin) if backend.position_independent else None
        return list(dict.fromkeys([*trial.program(), *(plugin.result() if plugin else ())]))


class _LineTrial:
    def __init__(self, backend: Backend, workshop: Workshop, libs: Sequence[str]) -> None:
        self._backend, self._workshop, self._libs = backend, workshop, libs
        self._linker = workshop.toolchain.linker
        self._runs = backend.status == "proven"

    def compile(self, cflags: Sequence[str]) -> None:
        macros = [f"-DWITH_{name}" for name in _CALLED if name in self._backend.routines]
        if not self._workshop.toolchain.has_c_library:
            macros.append("-DWITHOUT_C_LIBRARY")
        self._build(
            "its headers do not compile", "caller.o", "-fPIC", *cflags, *macros, "-c", _SOURCE
        )

    def program(self) -> list[Finding]:
        self._link("a program", "program")
        return self._run("a program", "program") if self._runs else []

    def plugin(self) -> list[Finding]:
        plugin = f"plugin{self._workshop.toolchain.system.shared_suffix}"
        self._link("a shared library", plugin, *self._linker.shared)
        if not self._runs:
            return []
        self._workshop.build_plugin_host()
        return self._run("a plug-in", "host", f"./{plugin}")

    def _link(self, what: str, output: str, *kind: str) -> None:
        # Many compilers and build tools drop unused libraries, so the line must survive that.
        options = (*kind, *self._linker.strip, *self._linker.drop_unused)
        caller = self._workshop.folder / "caller.o"
        self._build(f"{what} does not link", output, *options, caller, *self._libs)

    def _build(self, failure: str, output: str, *words: str | Path) -> None:
        built = self._workshop.cc(output, *words)
        if built.status != 0:
            fix = "correct what the compiler says, or name another with --cc"
            raise self._unproven(failure, built, fix)

    def _run(self, what: str, *command: str) -> list[Finding]:
        """Runs it without the user's library path, which what they build may not have later."""
        system, folders = self._workshop.toolchain.system, self._backend.run_paths
        variable = system.library_path_variable
        ran = bare = self._workshop.run(
            *command, variables=system.run_variables(folders, bare=True)
        )
        if bare.status and os.environ.get(variable):
            ran = self._workshop.run(*command, variables=system.run_variables(folders))
        ran.refuse_trouble(f"the trial of {what}")
        if ran.status != 0:
            raise self._unproven(f"{what} {ran.description}", ran, "choose another backend")
        if ran is bare:
            return []
        message = f"what is built on {self._backend.id} runs only with your {variable}"
        fix = f"set {variable} wherever it runs, or name the missing library with --lib"
        said = tuple(line.removeprefix(f"{command[0]}: ") for line in bare.last_lines)
        return [Finding(Code.DEPENDENCY_MISSING, "warning", message, fix, said, cause=variable)]

    def _unproven(self, cause: str, outcome: process.Outcome | Ending, fix: str) -> Unsuitable:
        said = quoted_lines(f"{outcome.stdout}\n{outcome.stderr}")[:_LINES_SHOWN]
        return Unsuitable(
            Code.LINE_UNPROVEN,
            f"the line for {self._backend.id} fails its trial: {cause}",
            evidence=[f"command: {join_words(outcome.command)}", *said],
            fix=fix,
        )
