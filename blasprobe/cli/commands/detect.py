"""blasprobe detect"""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from dataclasses import replace

import click

from blasprobe import catalog, detect
from blasprobe.cli import render
from blasprobe.cli.options import Request, backend_options
from blasprobe.cli.views.backend_facts import backend_rows
from blasprobe.core import (
    Backend,
    BlasprobeError,
    Finding,
    MachineFailed,
    Unsuitable,
    backend_json,
    listed,
)
from blasprobe.host import process
from blasprobe.platforms import System, system_of

_STATUS_COLOURS = {
    "proven": "green",
    "failed": "red",
    "foreign": "yellow",
    "undetermined": "yellow",
}


@click.command(
    "detect",
    epilog="""\b
Examples:
  blasprobe detect
  blasprobe detect --prefix /opt/arm --require lapack -v
  blasprobe detect --json > backends.json""",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, in backend.json's format.")
@click.option(
    "-v", "--verbose", is_flag=True, help="Show the evidence, and every location searched."
)
@click.option(
    "--all", "show_all", is_flag=True, help="List every combination of a layered library, like MKL."
)
@backend_options
def command(request: Request, as_json: bool, verbose: bool, show_all: bool) -> None:
    """List every backend, best first, and say why that one is first.

    A shared library's ABI is proven by calling it in a child process. Archives are only read
    here; one is proven by a trial link once it is chosen. `blasprobe test` checks the numbers.
    """
    if not as_json:
        process.meanwhile(lambda: importlib.import_module("rich.cells"))  # for the table
    found = detect.discover(request.scope, request.target, request.criteria)
    backends = detect.shortlist(found, request.criteria)
    shown = (
        backends if as_json or verbose or show_all else detect.main_choices(backends, found.cores)
    )
    findings = [*found.searched.findings, *_gathered(found, shown)]
    no_match: BlasprobeError | None = None
    try:
        detect.matching(found, request.criteria)
    except MachineFailed as error:
        no_match = error
    except Unsuitable as error:
        no_match = error if all(backend.status == "failed" for backend in backends) else None
    if as_json:
        summary = [no_match.finding] if no_match and not backends else []
        click.echo(backend_json.dumps(backends, [*findings, *summary]), nl=False)
    else:
        if verbose:
            _show_evidence(found, backends)
        if backends:
            _show_table(shown, found.toolchain.system)
            _explain_layers(shown, hidden=len(backends) - len(shown))
        if no_match is None and backends[0].usable and found.cores:
            click.echo(f"\nFirst: {detect.why_first(shown, found.cores)}")
            for path in backends[0].libraries:
                click.echo(f"  {render.printable(path)}")
        for finding in render.worth_showing(findings, verbose):
            render.show_finding(finding)
    if no_match and backends:
        raise click.exceptions.Exit(no_match.exit_status)
    if no_match:
        raise no_match


def _gathered(found: detect.Discovery, backends: Sequence[Backend]) -> list[Finding]:
    """Each finding once, with the backends that have it."""
    owners: dict[Finding, list[Backend]] = {}
    for backend in backends:
        errors = [finding for finding in backend.findings if finding.severity == "error"]
        for finding in errors or backend.findings:
            owners.setdefault(finding, []).append(backend)
    return [
        replace(
            finding,
            message=f"{listed((backend.id for backend in group), 2)}: {finding.message}",
            evidence=(
                *finding.evidence,
                *dict.fromkeys(_whereabouts(found, b) for b in group if not b.usable),
            ),
        )
        for finding, group in owners.items()
    ]


def _whereabouts(found: detect.Discovery, backend: Backend) -> str:
    core = found.cores.get(backend.id)
    return f"file: {backend.libraries[0]}" + (f" ({core.location.origin})" if core else "")


def _show_table(backends: Sequence[Backend], target: System) -> None:
    def fact(backend: Backend, name: str) -> str:
        doubt = "?" if backend.basis(name) in (None, "guessed") else ""
        return (getattr(backend, name) or "") + doubt

    def offers(backend: Backend, fortran: str, c: str) -> str:
        return "+".join(t for t, api in (("F", fortran), ("C", c)) if api in backend.apis) or "-"

    def status(backend: Backend) -> str:
        text: str = backend.status
        if backend.status == "foreign":
            system = system_of(backend)
            text += f": {backend.machine if system is target else system.short_title}"
        return click.style(text, fg=_STATUS_COLOURS.get(backend.status))

    rows = [
        [
            backend.id,
            (backend.version or "-")[:12],
            fact(backend, "interface"),
            fact(backend, "threading"),
            offers(backend, "blas", "cblas"),
            offers(backend, "lapack", "lapacke"),
            catalog.mangle("dgemm", backend.spelling),
            status(backend),
        ]
        for backend in backends
    ]
    header = ["ID", "VERSION", "WIDTH", "THREADS", "BLAS", "LAPACK", "NAMES", "STATUS"]
    render.table(header, rows, optional=["VERSION", "NAMES", "THREADS"])
    legend = "F Fortran interface, C C interface, ? guessed or unknown; -v shows the evidence"
    click.secho(legend, dim=True)
    if any(backend.status == "proven" for backend in backends):
        meaning = "proven is the ABI and link line; `blasprobe test` checks numbers, threads, forks"
        click.secho(meaning, dim=True)


def _explain_layers(backends: Sequence[Backend], hidden: int) -> None:
    for vendor in dict.fromkeys(backend.vendor for backend in backends):
        if legend := catalog.vendor(vendor).id_legend:
            render.wrapped("", legend, dim=True)
    if hidden:
        click.secho(f"--all lists {hidden} more, with the same widths and threads", dim=True)


def _show_evidence(found: detect.Discovery, backends: Sequence[Backend]) -> None:
    if found.searched.locations:
        click.secho("Searched, in order", bold=True)
        for location in found.searched.locations:
            click.echo(f"  {render.printable(location.folder)}  ({location.origin})")
        click.echo()
    for backend in backends:
        click.secho(backend.id, bold=True)
        render.facts(backend_rows(backend))
        click.echo()
