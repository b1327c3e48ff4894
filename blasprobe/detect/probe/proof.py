"""All that is done to a backend only once it is chosen."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from blasprobe.detect.link.headers import with_headers
from blasprobe.detect.probe.trial import prove_by_linking
from blasprobe.detect.select.discovery import with_build_facts
from blasprobe.model import Backend, Criteria, Finding
from blasprobe.paths import refuse_unsafe
from blasprobe.toolchain import Toolchain


def complete(backend: Backend, criteria: Criteria, toolchain: Toolchain) -> Backend:
    """Link it, run it and check its headers. The result may be failed, or not what was wanted."""
    refuse_unsafe(backend.run_paths, run_paths_only=True)
    if backend.status == "proven" and not toolchain.has_compiler and not toolchain.target.cc:
        message = "there is no C compiler, so its link line was not tried; it was loaded and run"
        return backend.noting(Finding("link-untried", "note", message, "install one, or use --cc"))
    toolchain.require_compiler()
    expected = backend
    with ThreadPoolExecutor(1) as pool:
        headed = pool.submit(with_headers, expected, toolchain)
        backend = prove_by_linking(backend, toolchain, criteria.position_independent)
    if not backend.usable:
        return backend
    if criteria.interface and backend.basis("interface") in (None, "guessed"):
        backend = backend.knowing("given", "--interface", interface=criteria.interface)
    if (backend.interface, backend.threading) == (expected.interface, expected.threading):
        backend = _with_headers_of(headed.result(), backend, expected)
    else:
        backend = with_headers(backend, toolchain)
    if backend.status != "proven" and backend.interface:
        evidence = backend.evidence["interface"]
        message = f"it was linked but not run; {backend.interface} is {evidence.basis}"
        fix = "let it run to prove that (without --no-run; for another machine, with --emulator)"
        backend = backend.noting(Finding("not-run", "warning", message, fix, (evidence.detail,)))
    return with_build_facts(replace(backend, findings=tuple(dict.fromkeys(backend.findings))))


def _with_headers_of(headed: Backend, backend: Backend, before: Backend) -> Backend:
    return replace(
        backend,
        include_dirs=headed.include_dirs,
        headers=headed.headers,
        definitions=headed.definitions,
        findings=(*backend.findings, *headed.findings[len(before.findings) :]),
    )
