"""blasprobe run"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import click

from blasprobe.cli import options, render, swap_options
from blasprobe.cli.views import profile_table
from blasprobe.core import Code, Criteria, Finding, Interface, Scope, listed
from blasprobe.host import attached
from blasprobe.host.scratch import scratch_folder
from blasprobe.swap import (
    Command,
    Prepared,
    Widths,
    bindings,
    prepare,
    profile,
    refusal_findings,
    services,
)


@click.command(
    "run",
    context_settings={"allow_interspersed_args": False},
    epilog="""\b
Examples:
  blasprobe run --vendor mkl --report -- python3 simulate.py
  blasprobe run --vendor blis --for build/solver -- make test
  blasprobe run --profile -- Rscript fit.R""",
)
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@swap_options.caller
@swap_options.adapt_width
@swap_options.program_interface
@click.option("--report", is_flag=True, help="Say afterwards which files served the BLAS calls.")
@click.option(
    "--profile",
    "profiled",
    is_flag=True,
    help="Print each routine's calls, time and sizes. With no backend chosen, nothing is swapped.",
)
@click.option(
    "--profile-json",
    type=options.NonEmptyPath(folder=False),
    help="Profile, and also write the result here as JSON.",
)
@options.backend_options
def command(
    request: options.Request,
    words: Sequence[str],
    name: str | None,
    adapt_width: bool,
    program_interface: Interface | None,
    report: bool,
    profiled: bool,
    profile_json: Path | None,
) -> None:
    """Run a command on one backend: gen-preload --for COMMAND and its script, in one step.

    Once the command has started, the exit status is its own.
    """
    words, profiled = swap_options.runnable(words), profiled or profile_json is not None
    if profile_json:
        profile_table.refuse_unwritable(profile_json)
    widths = Widths(adapt_width, program_interface)
    swaps = not profiled or any(widths) or (request.scope, request.given) != (Scope(), Criteria())
    prepared = prepare(
        Command(words, name, request.target),
        request.scope,
        request.criteria if swaps else None,
        render.show_finding,
        widths,
        profiled,
    )
    for finding in prepared.findings:
        render.show_finding(finding)
    emulator = request.target.emulator
    if emulator and Path(emulator[0]).name != Path(words[0]).name:
        words = [*emulator, *words]
    line = prepared.line_for(words)
    if not report and not profiled:
        attached.replace_with(line)

    with scratch_folder() if report else contextlib.nullcontext() as log:

        def run(env: Mapping[str, str], tick: Callable[[], None] | None = None) -> int:
            recording = bindings.recording_into(log) if log else {}
            return attached.run_attached(line, {**env, **recording}, tick)

        measured = profile.profile(run) if profiled else None
        status = measured.status if measured else run({})
        if log:
            _report(log, prepared)
    if measured:
        profile_table.deliver(measured, profile_json)
    attached.end_like(status)


def _report(scratch: Path, prepared: Prepared) -> None:
    refusals = bindings.refusals_in(scratch, prepared.unusual)
    found = services(bindings.recorded_in(scratch, prepared.unusual), refusals, prepared)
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
        count = f"{len(service.routines)} {service.evidence}"
        click.echo(f"    {count}: {listed(service.routines, 7)}", err=True)
    for finding in refusal_findings(refusals):
        render.show_finding(finding)
    if not whole:
        message = f"the loader's record in {scratch.parent} is incomplete, so calls may be missing"
        fix = "set TMPDIR to a folder with more space"
        render.show_finding(Finding(Code.RECORD_INCOMPLETE, "warning", message, fix))
    elif prepared.backend_of and not any(service.backend for service in found):
        render.show_finding(
            Finding(
                Code.NOTHING_MOVED,
                "warning",
                "no BLAS or LAPACK call of this run reached the backend",
                "if another program makes the calls, name it with --for",
            )
        )
