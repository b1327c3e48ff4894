"""blasprobe run"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

import click

from blasprobe import process
from blasprobe.cli import options, render
from blasprobe.errors import BadInput
from blasprobe.model import Finding
from blasprobe.preload import bindings, cache, caller_among, choose_for, plan, services
from blasprobe.program import launch
from blasprobe.scratch import scratch_folder
from blasprobe.toolchain import Toolchain
from blasprobe.wording import listed


@click.command(
    "run",
    context_settings={"allow_interspersed_args": False},
    epilog="""\b
Examples:
  blasprobe run --vendor mkl --report -- python3 simulate.py
  blasprobe run --vendor blis --for build/solver -- make test""",
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option(
    "--for",
    "name",
    metavar="PROGRAM",
    help="The program that calls BLAS, if COMMAND only starts it.",
)
@click.option("--report", is_flag=True, help="Say afterwards which files served the BLAS calls.")
@options.backend_options
def command(request: options.Request, words: Sequence[str], name: str | None, report: bool) -> None:
    """Run a command on one backend: gen-preload --for COMMAND and its script, in one step.

    Once the command has started, the exit status is its own.
    """
    first = launch.locate(words[0])
    if not os.path.dirname(words[0]) and not launch.programs_in(words[:1]):
        words = [str(first), *words[1:]]  # it is in the working folder
    if os.path.isfile(first) and not os.access(first, os.X_OK):
        message = f"{words[0]} is not executable"
        raise BadInput("program-missing", message, fix="name its interpreter first, or chmod +x it")
    subjects = [first, *launch.programs_in(words[1:])] if name is None else [launch.locate(name)]
    prepared = _prepared(request, subjects, certain=name is not None)
    for finding in prepared.findings:
        render.show_finding(finding)
    emulator = request.target.emulator
    if emulator and Path(emulator[0]).name != first.name:
        words = [*emulator, *words]
    line = ["/bin/sh", str(prepared.script), "--", *words]
    if not report:
        process.replace_with(line)
    process.end_like(_run_and_report(line, prepared))


def _prepared(request: options.Request, subjects: Sequence[Path], certain: bool) -> cache.Prepared:
    scope, criteria, target = request.scope, request.criteria, request.target
    places = [path.absolute() for path in (*scope.prefixes, *scope.libraries, scope.saved) if path]
    # Which Python a shim stands for depends on the working folder and on more.
    behind = []
    for subject in subjects:
        with contextlib.suppress(BadInput):
            behind.append(launch.interpreter_of(subject, may_ask=target.run))
    folder = cache.folder_for([places, scope, criteria, target, subjects, behind, certain])
    if prepared := cache.recall(folder):
        return prepared

    program, findings = caller_among(subjects, target, certain)
    toolchain = Toolchain(target)
    swap = plan(choose_for(program, scope, criteria, target, findings.append), program, toolchain)
    findings = list(dict.fromkeys([*findings, *swap.findings]))
    # A note is shown once; a warning, on every run.
    for note in (finding for finding in findings if finding.severity == "note"):
        render.show_finding(note)
    warnings = [finding for finding in findings if finding.severity != "note"]
    return cache.store(folder, swap, toolchain, warnings, [*places, *subjects])


def _run_and_report(line: Sequence[str], prepared: cache.Prepared) -> int:
    with scratch_folder() as scratch:
        status = process.run_attached(line, bindings.recording_into(scratch))
        found = services(bindings.recorded_in(scratch, prepared.unusual), prepared)
        whole = bindings.is_whole(scratch)
    if found:
        click.secho(
            "\nBLAS and LAPACK were served by, as the loader recorded:", bold=True, err=True
        )
    for service in found:
        owner = click.style(
            service.backend or "not the backend", fg="green" if service.backend else "yellow"
        )
        click.echo(f"  {render.printable(service.path)} ({owner})", err=True)
        count = f"{len(service.routines)} {'called' if service.called else 'bound'}"
        click.echo(f"    {count}: {listed(service.routines, 7)}", err=True)
    if not whole:
        message = f"the loader's record in {scratch.parent} is incomplete, so calls may be missing"
        fix = "set TMPDIR to a folder with more space"
        render.show_finding(Finding("record-incomplete", "warning", message, fix))
    elif not any(service.backend for service in found):
        render.show_finding(
            Finding(
                "nothing-moved",
                "warning",
                "no BLAS or LAPACK call of this run reached the backend",
                "if another program makes the calls, name it with --for",
            )
        )
    return status
