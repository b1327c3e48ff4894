"""blasprobe check"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from blasprobe.check import Report, check
from blasprobe.cli import options, render, reports
from blasprobe.core import Interface
from blasprobe.host import memory
from blasprobe.platforms.offers import refuse_unless_offered

_FILE = options.NonEmptyPath(folder=False)


@click.command(
    "check",
    epilog="""\b
Examples:
  blasprobe check --vendor openblas --min-version 0.3.20 --interface lp64 --require lapack
  blasprobe check --from cmake/blas/backend.json --program build/solver
  blasprobe check --strict --program install --program dist/solver.whl
  blasprobe check --require cheev --junit blas.xml

Exit status: 0 met; 1 unmet; 2 wrong usage; 3 the check could not be made.""",
)
@click.option(
    "--program",
    "programs",
    type=_FILE,
    metavar="PATH",
    multiple=True,
    help="This program, library, folder or wheel must work, and load the backend. Repeatable.",
)
@click.option(
    "--program-interface",
    type=click.Choice(["lp64", "ilp64"], case_sensitive=False),
    help="The integers that the programs pass, where their files do not show it.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show notes too, and shorten no list.")
@click.option("--deep", is_flag=True, help="Also run the tests of blasprobe test.")
@reports.strict
@reports.style
@reports.junit
@options.backend_options
def command(
    request: options.Request,
    programs: Sequence[Path],
    program_interface: Interface | None,
    verbose: bool,
    deep: bool,
    strict: bool,
    style: str,
    junit: Path | None,
) -> None:
    """Fail unless a backend meets your requirements and passes a small self-test.

    The backend is the one that the other commands choose with the same options, but a BLAS is
    never paired with another's LAPACK unless you name the pair, and --min-version passes over no
    older backend. With --from, each difference from the saved file fails.
    """

    if program_interface and not programs:
        raise click.UsageError("--program-interface needs --program")
    if deep:
        refuse_unless_offered("test", request.target, "check --deep")

    @memory.afresh()
    def report() -> Report:
        made = check(
            request.scope,
            request.resolved(request.asked, pairs=False),
            request.target,
            programs=programs,
            program_interface=program_interface,
            strict=strict,
            deep=render.progress if deep else None,
        )
        return made if verbose or style == "json" else made.without_notes()

    reports.deliver("check", report, style, junit, verbose)
