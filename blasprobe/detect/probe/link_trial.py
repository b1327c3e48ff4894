"""Proving a link line: a C program is linked with it, and run if it can be."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from blasprobe import catalog
from blasprobe.binary import read_binary
from blasprobe.core import Backend, Code, Finding, ToolFailed, listed
from blasprobe.detect.link import UNRESOLVED, with_link_line
from blasprobe.detect.probe.calls import PROVABLE_MACHINES, encode, plan
from blasprobe.detect.probe.verdict import judge
from blasprobe.harness import Workshop, quoted_lines, symbol_finder
from blasprobe.host import inputs, process
from blasprobe.host.scratch import scratch_folder
from blasprobe.host.threads import thread_pool
from blasprobe.platforms import Gold, system_of
from blasprobe.platforms.toolchain import Toolchain

# Whether the backend also goes into a shared library, and whether the caller depends on that.
Plugin = Literal["needed", "tried", None]

_DRIVER = Path(__file__).with_name("call_driver.c")
_UNDEFINED = re.compile(r"(?:undefined (?:reference to [`']|symbol: )|external symbol )([\w.$]+)")
_NOT_RELOCATABLE = re.compile(r"recompile with -fPI[CE]|read-only se|making a (PIE|shared) object")
_OTHER_SYSTEM = re.compile(r"undefined (?:reference|symbol).*|\S+, needed by .*, not found")
_LINK_TROUBLES = (UNRESOLVED, Code.DEPENDENCY_MISSING, Code.LINK_OBSTACLE)
_LINES_SHOWN = 6
_LARGE_ARCHIVES = 32 << 20


def prove_by_linking(backend: Backend, toolchain: Toolchain, plugin: Plugin = None) -> Backend:
    """The backend with its proven link line, or failed with the cause.

    With `plugin`, it is also tried in a shared library that is opened as a plug-in.
    """
    bare = replace(backend, findings=tuple(f for f in backend.findings if f.code != UNRESOLVED))
    hidden: set[str] = set()
    with scratch_folder() as scratch:
        workshop = Workshop(toolchain, scratch)
        with thread_pool(2) as pool:  # these compile while the archives are read
            compiling = pool.submit(_LinkTrial, backend, workshop, plugin)
            # With --no-run, or no emulator, nothing would start the host.
            will_run = plugin and toolchain.runner is not None
            hosting = pool.submit(workshop.build_plugin_host) if will_run else None
            backend = backend if backend.link_flags else with_link_line(backend, toolchain)
        trial = compiling.result()
        if hosting:
            hosting.result()
        if not plugin and _is_slow_to_link(backend, toolchain):
            # gold holds a link line to the same order as GNU ld, in under half the time. Only its
            # clean pass is believed; anything else is left to the compiler's own linker.
            result, _ = trial.attempt(backend, *Gold.select)
            clean = result.status == "proven" and result.position_independent is not False
            if clean or result.status == "undetermined":
                return result
        while True:
            result, output = trial.attempt(backend)
            # Compiler bytecode shows its needs only to the linker, and a plug-in only when it runs.
            hidden |= set(_UNDEFINED.findall(output))
            retry = (
                with_link_line(bare, toolchain, hidden) if hidden and not result.usable else backend
            )
            if retry.link_flags == backend.link_flags:
                if any(finding.code == Code.LINK_FAILED for finding in result.findings):
                    trial.check_sysroot(backend, output)
                    workshop.link_empty().check("linking an empty C program")
                return trial.as_plugin(result)
            backend = retry


def _is_slow_to_link(backend: Backend, toolchain: Toolchain) -> bool:
    size = sum(path.stat().st_size for path in backend.libraries)
    chosen = not toolchain.is_native or toolchain.linker.is_chosen_in(toolchain.cc)
    large = backend.linkage == "static" and size > _LARGE_ARCHIVES
    has_gold = toolchain.system.has_one_namespace
    return (
        large
        and has_gold
        and toolchain.runner == ()
        and not chosen
        and bool(inputs.which(Gold.program))
    )


class _LinkTrial:
    """The driver, compiled for one backend's calls, and each way in which it is linked and run."""

    def __init__(self, backend: Backend, workshop: Workshop, plugin: Plugin) -> None:
        self._workshop, self._plugin, self._has_plugin = workshop, plugin, False
        self._toolchain, self._linker = workshop.toolchain, workshop.toolchain.linker
        binaries = [read_binary(path, backend.machine) for path in backend.libraries]
        self._calls = plan(backend, binaries, self._toolchain.target.self_test)
        own = {c.symbol for c in self._calls if any(c.symbol in b.defined for b in binaries)}
        is_shared = all(binary.kind != "archive" for binary in binaries)
        attribute = self._toolchain.system.import_attribute if is_shared else ""
        self._library = f"trial{self._toolchain.system.shared_suffix}"
        if self._toolchain.has_c_library:
            workshop.write("finder.c", symbol_finder({s: s for s in sorted(own)}, attribute))
            source = _DRIVER
        else:
            main = "int main(void) { return !called[0]; }\n"
            source = workshop.write("bare.c", _references(sorted(own), "called") + main)
        self._driver = workshop.compile("driver.o", source, f"-I{workshop.folder}")

    def _link(self, output: str, *flags: str) -> process.Outcome:
        return self._workshop.cc(output, *self._linker.strip, self._driver, *flags)

    def _said(self, outcome: process.Outcome) -> tuple[str, ...]:
        """The tool's words, without the scratch folder, since findings are saved and compared."""
        output = f"{outcome.stderr}\n{outcome.stdout}"
        return quoted_lines(output.replace(f"{self._workshop.folder}{os.sep}", ""))

    def _in_shared_library(self, backend: Backend) -> Backend:
        # Code built with -fPIE, as many compilers do by default, serves if nothing can preempt it.
        archives = (
            p.name for p in (*backend.libraries, *backend.support_libraries) if p.suffix == ".a"
        )
        kind = (*self._linker.shared, *self._linker.no_text_relocations)
        roots = self._every_routine(backend)
        for hidden in dict.fromkeys([(), tuple(archives)]):
            line = replace(backend.link_line, hidden_archives=hidden)
            tried = self._linker.linking(backend, line)
            linked = self._link(self._library, *kind, *roots, *tried.link_flags)
            self._has_plugin = linked.status == 0
            if self._has_plugin:
                return tried.knowing("proven", "a shared library links", position_independent=True)
        if backend.linkage == "static" and _NOT_RELOCATABLE.search(linked.stderr):
            return _without_pic(backend, self._said(linked))
        if (control := self._workshop.link_empty("-fPIC", *kind)).status != 0:
            return self._untried_in_plugin(backend, control)
        name, detail = backend.libraries[0].name, "a shared library does not link"
        message = f"{name} cannot be linked into a shared library, so it suits executables only"
        return _executables_only(backend, detail, message, self._said(linked))

    def _untried_in_plugin(self, backend: Backend, control: process.Outcome) -> Backend:
        """A compiler that links no shared library at all says nothing about the backend."""
        fix = "correct what the compiler says, or name another with --cc"
        if self._plugin == "needed":
            control.check("linking an empty shared library", fix)
        compiler = Path(self._toolchain.cc[0]).name
        inputs.doubt(f"{compiler} failed")
        message = f"{compiler} links no shared library, so {backend.id} was not tried in a plug-in"
        said = self._said(control)[:_LINES_SHOWN]
        return backend.noting(Finding(Code.TOOL_FAILED, "warning", message, fix, said))

    def _every_routine(self, backend: Backend) -> list[str]:
        """A source that pulls in every member that a caller could, since members may differ."""
        binaries = (read_binary(path, backend.machine) for path in backend.libraries)
        archives = [file for file in binaries if file.kind == "archive"]
        symbols = sorted(catalog.mangle(routine, backend.spelling) for routine in backend.routines)
        if not (roots := [s for s in symbols if any(s in a.defined for a in archives)]):
            return []
        source = self._workshop.write("roots.c", _references(roots, "every_routine"))
        return [self._workshop.compile("roots.o", source)]

    def attempt(self, backend: Backend, *how: str) -> tuple[Backend, str]:
        """The verdict, and what the linker or the program said."""
        with thread_pool(1) as pool:
            as_library = pool.submit(self._in_shared_library, backend) if self._plugin else None
            linked = self._link("trial", *how, *backend.link_flags)
        if linked.status and _NOT_RELOCATABLE.search(linked.stderr):
            backend = self._linker.linking(backend, replace(backend.link_line, pie=False))
            backend = _without_pic(backend, self._said(linked))
            linked = self._link("trial", *how, *backend.link_flags)
        if linked.status != 0:
            advice = self._linker.advice_on(linked.stderr)
            return backend.noting(_link_failure(backend, self._said(linked), advice)), linked.stderr
        if as_library and backend.position_independent is not False:
            backend = as_library.result()
        if backend.basis("link_flags") != "proven":  # under an emulator, listing it took a link
            known = backend.evidence["link_flags"].detail
            detail = f"{' '.join(['a C program links', *how])}; {known}"
            backend = backend.knowing("proven", detail, link_flags=backend.link_flags)
        runner = self._toolchain.runner
        if runner is None or backend.machine not in PROVABLE_MACHINES:
            return replace(backend, status="linked"), ""
        verdict, said = self._run(backend, "trial")
        if runner and not verdict.usable:
            self._workshop.check_emulator()
        return verdict, said

    def _run(self, backend: Backend, program: str, *arguments: str) -> tuple[Backend, str]:
        variables = self._toolchain.system.run_variables(backend.run_paths)
        calls = encode(self._calls)
        ending = self._workshop.run(program, *arguments, variables=variables, stdin=calls)
        root = str(self._toolchain.target.sysroot or "")
        return judge(backend, self._calls, ending, root), ending.stderr

    def as_plugin(self, backend: Backend) -> Backend:
        """Runs the plug-in. Its dependencies are outside the global scope, where kernels look."""
        if backend.status != "proven" or not (self._has_plugin and backend.position_independent):
            return backend
        for promoted in _scopes_to_try(backend):
            verdict, _ = self._run(backend, "host", f"./{self._library}", *promoted)
            if verdict.status == "undetermined":
                return verdict
            if verdict.usable:
                detail = "it gives right results in a plug-in opened with RTLD_LOCAL"
                if promoted:
                    detail += f", once {listed(promoted)} can be seen globally"
                line = replace(backend.link_line, global_scope=promoted)
                backend = self._linker.linking(backend, line)
                return backend.knowing("proven", detail, position_independent=True)
        cause = verdict.findings[-1]
        message = f"it suits executables only: in a plug-in opened with RTLD_LOCAL, {cause.message}"
        return _executables_only(backend, cause.message, message, cause.evidence)

    def check_sysroot(self, backend: Backend, said: str) -> None:
        """Raises if the compiler has its own C library, as conda's: no backend is to blame."""
        toolchain, signs = self._toolchain, _OTHER_SYSTEM.findall(said)
        if not (signs and toolchain.system.has_one_namespace):
            return
        if toolchain.target.sysroot or not toolchain.is_native:
            return
        named = process.run([*toolchain.cc, "-print-sysroot"], timeout=60).stdout.strip()
        root = Path(named or "/").resolve()
        if not backend.libraries[0].resolve().is_relative_to(root):
            raise ToolFailed(
                Code.COMPILER_SYSROOT,
                f"{Path(toolchain.cc[0]).name} links against a C library of its own, in {root}, "
                f"and {backend.libraries[0].name} needs this system's",
                evidence=list(dict.fromkeys(signs))[:_LINES_SHOWN],
                fix="use the system's compiler (--cc /usr/bin/cc), or a backend built for that one",
            )


def _references(symbols: Sequence[str], table: str) -> str:
    """C text with a table of these functions."""
    declarations = "".join(f"void {symbol}(void);\n" for symbol in symbols)
    return f"{declarations}void (*{table}[])(void) = {{{', '.join([*symbols, '0'])}}};\n"


def _scopes_to_try(backend: Backend) -> list[tuple[str, ...]]:
    """The sonames to make global, fewest first: they also answer other libraries' calls."""
    if not system_of(backend).has_one_namespace:
        return [()]
    known = backend.link_line.global_scope
    files = [read_binary(needed.file) for needed in backend.link_line.needed]
    inner = [file for file in files if not catalog.manglings_in(file.defined)]
    names = ([file.soname or str(file.path) for file in group] for group in ((), inner, files))
    return list(dict.fromkeys(tuple(dict.fromkeys([*known, *group])) for group in names))


def _executables_only(
    backend: Backend,
    detail: str,
    message: str,
    said: Sequence[str],
    fix: str = "for a shared library, choose another backend",
) -> Backend:
    evidence = tuple(said[:_LINES_SHOWN])
    finding = Finding(Code.NOT_POSITION_INDEPENDENT, "warning", message, fix, evidence)
    return backend.knowing("proven", detail, position_independent=False).noting(finding)


def _without_pic(backend: Backend, said: Sequence[str]) -> Backend:
    """The verdict on code that the linker itself says it cannot relocate."""
    complaints = list(filter(_NOT_RELOCATABLE.search, said))
    files = (*backend.libraries, *backend.support_libraries)
    named = (file.name for file in files if any(f"/{file.name}(" in line for line in complaints))
    culprit = next(named, f"code that {backend.id} links")
    return _executables_only(
        backend,
        "the linker asks for -fPIC",
        f"{culprit} was built without -fPIC, so it suits executables only",
        complaints,
        "for a shared library, choose a shared backend or rebuild this one with -fPIC",
    )


def _link_failure(backend: Backend, said: Sequence[str], advice: str | None) -> Finding:
    causes = [finding for finding in backend.findings if finding.code in _LINK_TROUBLES]
    usual = "reinstall it, or use the compiler that built it with --cc"
    return Finding(
        Code.LINK_FAILED,
        "error",
        f"a C program cannot be linked to {backend.libraries[0].name}",
        advice or (causes[0].fix if causes else usual),
        (
            *(finding.message for finding in causes),
            *said[:_LINES_SHOWN],
            f"link line: {' '.join(backend.link_flags)}",
        ),
    )
