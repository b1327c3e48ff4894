"""Reporting the numerical self-test that detection runs, and never one that did not run."""

from __future__ import annotations

from dataclasses import replace

from blasprobe import catalog, detect
from blasprobe.check.records import Result, failed, passed, skipped
from blasprobe.check.requirements import LET_IT_RUN
from blasprobe.core import Backend, Code, Criteria, Finding, Target, listed
from blasprobe.platforms import default_system, system_of

NAME = "self-test"


def self_test(backend: Backend, criteria: Criteria, target: Target) -> Result:
    detect.refuse_undetermined([backend])
    if not backend.usable:
        return failed(NAME, detect.disproved(backend).finding)
    if backend.status != "proven":
        return _not_run(backend, target)
    routines = sorted(detect.self_tested_routines(), key=lambda r: catalog.api_of(r) != "blas")
    tested = [name for name in routines if name in backend.tested]
    untested = [name for name in routines if name not in tested]
    # An API that is missing as a whole is a failure of its own.
    owed = [
        name for name in untested if catalog.api_of(name) in {*criteria.require} & {*backend.apis}
    ]
    if owed:
        message = f"{backend.id} lacks {listed(owed)}, so its self-test is incomplete"
        fix = "use a complete build, or require only the routines that you call"
        return failed(NAME, Finding(Code.SELF_TEST_INCOMPLETE, "error", message, fix))
    detail = f"right results from {', '.join(tested) or 'other routines'}"
    if untested:
        detail += f"; not tested, as it lacks them: {listed(untested, 2)}"
    return passed(NAME, detail)


def _not_run(backend: Backend, target: Target) -> Result:
    message = f"the self-test of {backend.id} did not run, so none of its results were checked"
    finding = Finding(Code.SELF_TEST_NOT_RUN, "warning", message, LET_IT_RUN)
    if not target.run:
        return skipped(NAME, finding, "not run, because of --no-run")
    fix = "accept that with --no-run"
    if (system := system_of(backend)) is not default_system():
        options = system.cross_options(backend.machine)
        runs_here = "--emulator" in options or system.has_one_namespace
        way = f"add {options}" if runs_here else f"check it on {system.title}"
        fix = f"{way}, or {fix}"
    elif backend.machine in detect.PROVABLE_MACHINES and not target.emulator:
        fix = f"add --emulator qemu-{backend.machine}, or {fix}"
    return failed(NAME, replace(finding, severity="error", fix=fix), "it cannot be run here")
