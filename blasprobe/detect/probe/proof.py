"""The two proofs: a quick one of every shared library, and a full one of the chosen backend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from blasprobe.binary import try_read
from blasprobe.core import Backend, Code, Finding
from blasprobe.core.safe_paths import refuse_unsafe
from blasprobe.detect.link import with_headers
from blasprobe.detect.probe.calls import PROVABLE_MACHINES
from blasprobe.detect.probe.link_trial import Plugin, prove_by_linking
from blasprobe.detect.probe.load_trial import prove_by_loading
from blasprobe.host.threads import thread_pool
from blasprobe.platforms.toolchain import Toolchain


def is_loadable(backend: Backend) -> bool:
    """Whether it can be run without a link. On Windows, an archive may stand in front of DLLs."""
    if not backend.usable or backend.linkage != "shared":
        return False
    binaries = (try_read(path) for path in backend.libraries)
    return not any(binary and binary.kind == "archive" for binary in binaries)


def prove_shared(backends: Sequence[Backend], toolchain: Toolchain) -> list[Backend]:
    """Runs the shared backends, which have their link lines. Archives wait to be chosen."""
    runnable = [b for b in backends if is_loadable(b) and b.machine in PROVABLE_MACHINES]
    ran: list[Backend] = []
    if toolchain.runner == () and toolchain.is_native:
        ran = prove_by_loading(runnable, toolchain.target.self_test)
    elif toolchain.runner is not None:
        with thread_pool(4) as pool:
            ran = list(pool.map(lambda backend: prove_by_linking(backend, toolchain), runnable))
    return list({backend.id: backend for backend in (*backends, *ran)}.values())


def prove_link_line(backend: Backend, toolchain: Toolchain, for_library: bool) -> Backend:
    """Links and runs a backend, and checks its headers. It may fail, or gain other facts."""
    if toolchain.system.has_run_paths:
        refuse_unsafe(backend.run_paths, rpath_only=True)
    if backend.status == "proven" and not toolchain.has_compiler and not toolchain.target.cc:
        message = "there is no C compiler, so its link line was not tried; it was loaded and run"
        return backend.noting(
            Finding(Code.LINK_UNTRIED, "note", message, "install one, or use --cc")
        )
    toolchain.require_compiler()
    # Any project may link a shared backend into a plug-in, and trying that costs little.
    plugin: Plugin = "needed" if for_library else "tried" if backend.linkage == "shared" else None
    expected = backend
    with thread_pool(1) as pool:
        headed = pool.submit(with_headers, expected, toolchain)
        backend = prove_by_linking(backend, toolchain, plugin)
    if not backend.usable:
        return backend
    if (backend.interface, backend.threading) == (expected.interface, expected.threading):
        backend = _with_headers_of(headed.result(), backend, expected)
    else:
        backend = with_headers(backend, toolchain)
    if backend.status != "proven" and backend.interface:
        evidence = backend.evidence["interface"]
        message = f"it was linked but not run; {backend.interface} is {evidence.basis}"
        fix = "let it run to prove that (without --no-run; for another machine, with --emulator)"
        backend = backend.noting(Finding(Code.NOT_RUN, "warning", message, fix, (evidence.detail,)))
    return replace(backend, findings=tuple(dict.fromkeys(backend.findings)))


def _with_headers_of(headed: Backend, backend: Backend, before: Backend) -> Backend:
    return replace(
        backend,
        include_dirs=headed.include_dirs,
        headers=headed.headers,
        definitions=headed.definitions,
        findings=(*backend.findings, *headed.findings[len(before.findings) :]),
    )
