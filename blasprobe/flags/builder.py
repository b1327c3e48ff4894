"""From a request to a proven line, and the files that it names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import detect, shim
from blasprobe.core import (
    Backend,
    Code,
    Criteria,
    Finding,
    LinkLine,
    Scope,
    Target,
    ToolFailed,
    Unsuitable,
    quoting,
)
from blasprobe.flags import folder, proof
from blasprobe.flags.records import Line, Words
from blasprobe.generate import bundle, cautions
from blasprobe.host.process import ENVIRONMENT_VARIABLE
from blasprobe.host.store import store
from blasprobe.host.system import plainer
from blasprobe.platforms.toolchain import Toolchain


def build(scope: Scope, criteria: Criteria, target: Target, home: Path) -> Line:
    toolchain = Toolchain(target)
    toolchain.require_compiler()
    met: list[Finding] = []
    backend = _choose(scope, criteria, target, met)
    _refuse_unstated_width(backend, criteria)
    met += _in_environment(backend)
    made = bundle.make_bundle(backend, toolchain, native_names=False)
    made = made._replace(line=_for_any_build(made.line, backend, toolchain))
    # Not backend.json, whose evidence differs from one search to the next.
    named = {n: data for n, data in made.files.items() if n not in ("backend.json", shim.KEEPER)}
    place = store(home, backend.id, named)
    cflags = _words(made.compile_flags(backend, place), toolchain, home)
    link_flags = made.link_flags(place)
    if shim.STARTUP in named or made.line.hidden_archives:
        link_flags += toolchain.linker.after_c_library(toolchain.library_folders)
    libs = _words(link_flags, toolchain, home)
    tried = proof.prove(backend, toolchain, cflags.plain, libs.plain)
    findings = (*met, *backend.findings, *cautions(backend), *tried)
    return Line(cflags, libs, tuple({f.identity: f for f in findings}.values()))


def _choose(scope: Scope, criteria: Criteria, target: Target, met: list[Finding]) -> Backend:
    """The usual choice, with a line that suits shared libraries too if there is one."""
    try:
        return detect.choose(
            scope, replace(criteria, position_independent=True), target, met.append
        )
    except (Unsuitable, ToolFailed) as error:
        is_for_programs = error.finding.code in (Code.NOT_POSITION_INDEPENDENT, Code.TOOL_FAILED)
        if criteria.position_independent or not (is_for_programs or scope.saved):
            raise
        cause = error.finding
    backend = detect.choose(scope, criteria, target, met.append)
    if backend.position_independent or any(f.code == cause.code for f in backend.findings):
        return backend
    return backend.noting(replace(cause, severity="warning"))


def _refuse_unstated_width(backend: Backend, criteria: Criteria) -> None:
    """Nothing on the line could stop code that declares the routines itself, with an int."""
    if backend.interface == "ilp64" and not detect.normalised(criteria).interface:
        raise Unsuitable(
            Code.INTERFACE_UNSTATED,
            f"{backend.id} takes 64-bit integers, and would misread the usual 32-bit ones",
            fix="if your code passes 64-bit integers, add --interface ilp64; "
            "otherwise add --interface lp64",
        )


def _in_environment(backend: Backend) -> list[Finding]:
    """An active environment rewrites each link to its own backend, whatever the line says."""
    if not (prefix := os.environ.get(ENVIRONMENT_VARIABLE)):
        return []
    own = detect.load_saved(Path(prefix))[0]
    fix = "leave it with blasprobe_deactivate"
    if {path.resolve() for path in own.libraries} != {path.resolve() for path in backend.libraries}:
        message = f"the active environment would link {own.id} in place of {backend.id}"
        fix += f", or choose its backend with --from {quoting.sh(prefix)}"
        raise Unsuitable(Code.ENVIRONMENT_ACTIVE, message, fix=fix)
    message = f"the environment {prefix} is active, so what you build will need that folder"
    return [Finding(Code.ENVIRONMENT_ACTIVE, "warning", message, f"to avoid that, {fix}")]


def _for_any_build(line: LinkLine, backend: Backend, toolchain: Toolchain) -> LinkLine:
    """A shared backend is kept wherever the line stands. An archive's symbols are not exported, or
    a host's own BLAS would take over parts of the copy in a plug-in."""
    archives = (path.name for path in line.files if toolchain.system.is_archive(path))
    return replace(
        line,
        keep_unused=line.keep_unused or backend.linkage == "shared",
        hidden_archives=tuple(dict.fromkeys([*line.hidden_archives, *archives])),
    )


def _words(exact: Sequence[str], toolchain: Toolchain, home: Path) -> Words:
    """No quoting suits both sh's `$(...)`, which never unquotes, and Make, which does. So words
    that would need it go into a file that the compiler reads."""
    words = tuple(map(plainer, exact))
    if all(map(folder.is_plain, words)):
        return Words(tuple(exact), words)
    place = store(home, "words", {"words.rsp": toolchain.linker.response_file(words)})
    return Words(tuple(exact), toolchain.linker.words_in(place / "words.rsp"))
