"""blasprobe check"""

from __future__ import annotations

import itertools
import os
import shutil
import textwrap
from pathlib import Path

import click

from blasprobe.check import Report, check, formats
from blasprobe.cli import options, render
from blasprobe.errors import BadInput
from blasprobe.output import write_files

_WRITERS = {"json": formats.as_json, "junit": formats.as_junit, "github": formats.as_annotations}
_GITHUB_FILES = {"GITHUB_STEP_SUMMARY": formats.step_summary, "GITHUB_OUTPUT": formats.step_outputs}
_LOOKS = {"passed": ("ok", "green"), "failed": ("FAIL", "red"), "skipped": ("skip", "yellow")}
_FILE = options.NonEmptyPath(folder=False)


@click.command(
    "check",
    epilog="""\b
Examples:
  blasprobe check --vendor openblas --min-version 0.3.20 --interface lp64 --require lapack
  blasprobe check --from cmake/blas/backend.json --program build/solver
  blasprobe check --require cheev --junit blas.xml

Exit status: 0 met; 1 unmet; 2 wrong usage; 3 the check could not be made.""",
)
@click.option("--min-version", metavar="VERSION", help="The backend must be at least this new.")
@click.option("--program", type=_FILE, help="This program or library must load the backend.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", *_WRITERS], case_sensitive=False),
    default="text",
    help="What to print. Default: text.",
)
@click.option("--junit", type=_FILE, help="Also write JUnit XML to this file.")
@options.backend_options
def command(
    request: options.Request,
    min_version: str | None,
    program: Path | None,
    strict: bool,
    style: str,
    junit: Path | None,
) -> None:
    """Fail unless a backend meets your requirements and passes a numerical self-test.

    The backend is the one that the other commands choose with the same options, but a BLAS is
    never paired with another's LAPACK unless you name the pair. With --from, each difference
    from the saved file fails.
    """
    try:
        criteria = request.resolved(request.asked, pairs=False)
        report = check(
            request.scope,
            criteria,
            request.target,
            min_version=min_version,
            program=program,
            strict=strict,
        )
    except Exception as error:
        report = Report.of_error(render.failure(error))
    if junit:
        report = _written(report, junit)

    if style == "text":
        _show(report)
    else:
        click.echo(_WRITERS[style](report), nl=False)
    if style == "github":
        _tell_github(report)
    elif style != "text":  # stdout is likely a file, and the log should say why the step failed
        for finding in report.findings:
            render.show_finding(finding)
    raise click.exceptions.Exit(report.exit_status)


def _written(report: Report, path: Path) -> Report:
    """The report, or one that says why its JUnit file cannot be written."""
    try:
        write_files(path.parent, {path.name: formats.as_junit(report).encode()})
    except BadInput as error:
        cause, fix = error.finding, "name another file with --junit"
        return Report.of_error(BadInput(cause.code, cause.message, fix=fix))
    return report


def _tell_github(report: Report) -> None:
    for variable, writer in _GITHUB_FILES.items():
        if path := os.environ.get(variable):
            with open(path, "a", encoding="utf-8") as file:
                file.write(writer(report))


def _show(report: Report) -> None:
    if not report.backends and not report.program:
        for finding in report.findings:
            render.show_finding(finding, err=report.outcome == "error")
        return
    titles = {backend.id: render.describe(backend) for backend in report.backends}
    columns = min(shutil.get_terminal_size((render.WIDTH, 0)).columns, render.WIDTH)
    width = max(len(result.name) for result in report.results)
    for owner, results in itertools.groupby(report.results, lambda result: result.backend):
        program = click.style(render.printable(report.program), bold=True)
        click.echo(f"Backend  {titles[owner]}" if owner else f"Program  {program}")
        for result in results:
            word, colour = _LOOKS[result.state]
            state = click.style(f"{word:<5}", fg=colour, bold=True)
            room = max(columns - width - 10, 30)
            lines = textwrap.wrap(
                render.printable(result.detail),
                room,
                break_long_words=False,
                break_on_hyphens=False,
            )
            detail = ("\n" + " " * (width + 10)).join(lines)
            click.echo(f"  {state} {result.name:<{width}}  {detail}")
    click.secho(f"\n{render.printable(report.verdict)}", bold=True)
    for finding in report.findings:
        render.show_finding(finding, err=False)
