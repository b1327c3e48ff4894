"""blasprobe check"""

from __future__ import annotations

from pathlib import Path

import click

from blasprobe.check import Report, check
from blasprobe.cli import options, render, reports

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
@click.option("--deep", is_flag=True, help="Also run the tests of blasprobe test.")
@reports.strict
@reports.style
@reports.junit
@options.backend_options
def command(
    request: options.Request,
    min_version: str | None,
    program: Path | None,
    deep: bool,
    strict: bool,
    style: str,
    junit: Path | None,
) -> None:
    """Fail unless a backend meets your requirements and passes a small self-test.

    The backend is the one that the other commands choose with the same options, but a BLAS is
    never paired with another's LAPACK unless you name the pair. With --from, each difference
    from the saved file fails.
    """

    def report() -> Report:
        return check(
            request.scope,
            request.resolved(request.asked, pairs=False),
            request.target,
            min_version=min_version,
            program=program,
            strict=strict,
            deep=render.progress if deep else None,
        )

    reports.deliver("check", report, style, junit)
