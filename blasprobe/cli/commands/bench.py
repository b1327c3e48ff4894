"""blasprobe bench"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import click

from blasprobe.bench import (
    Race,
    Ranked,
    TimedCase,
    cases_of,
    fastest,
    field_of,
    leaders,
    report,
    run_race,
)
from blasprobe.cli import options, render, swap_options
from blasprobe.cli.commands import bench_program
from blasprobe.cli.views import bars
from blasprobe.core import Code, Interface, WrongUsage, counted, listed
from blasprobe.swap import Widths

_SECONDS = 4.0
_RUNS = 5


def _several(each: Callable[..., object]) -> Callable[..., list[object]]:
    """The callback of an option that may be repeated, or hold values with commas between them."""

    def convert(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> list[object]:
        groups = [text.replace(",", " ").split() for text in texts]
        if not all(groups):
            raise click.BadParameter("it is empty")
        return [each(word, param, ctx) for words in groups for word in words]

    return convert


def _a_number(_ctx: click.Context, _param: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("it is not a number")
    return value


@click.command(
    "bench",
    context_settings={"allow_interspersed_args": False},
    epilog="""\b
Examples:
  blasprobe bench --shared --interface lp64
  blasprobe bench --routine sgemm --size 64,2048 --threads 1,8 --json > speeds.json
  blasprobe bench --adapt-width -- python3 simulate.py
  blasprobe gen-cmake --backend fastest -o cmake/blas""",
)
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@click.option(
    "--routine",
    "routines",
    metavar="NAME",
    multiple=True,
    callback=_several(click.STRING),
    help="gemm, gemv, potrf, heev, syev or gesdd; with a type, as in cheev. Repeatable.",
)
@click.option(
    "--size",
    "sizes",
    metavar="N",
    multiple=True,
    callback=_several(click.IntRange(2, 16384)),
    help="Time N by N matrices. Repeatable.",
)
@click.option(
    "--threads",
    metavar="N",
    multiple=True,
    callback=_several(click.IntRange(1, 4096)),
    help="Default: $OMP_NUM_THREADS, or every processor. Repeatable.",
)
@click.option(
    "--time",
    "seconds",
    type=click.FloatRange(0, 3600, min_open=True),
    metavar="SECONDS",
    callback=_a_number,
    help=f"Time for each backend. Default: {_SECONDS:g}.",
)
@click.option(
    "--runs",
    type=click.IntRange(2, 1000),
    metavar="N",
    help=f"Run COMMAND this often on each backend. Default: {_RUNS}.",
)
@swap_options.caller
@swap_options.adapt_width
@swap_options.program_interface
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.backend_options
def command(
    request: options.Request,
    words: Sequence[str],
    routines: Sequence[str],
    sizes: Sequence[int],
    threads: Sequence[int],
    seconds: float | None,
    runs: int | None,
    name: str | None,
    adapt_width: bool,
    program_interface: Interface | None,
    as_json: bool,
) -> None:
    """Time gemm, gemv, potrf, heev and gesdd, or your own command, on each usable backend.

    The backends take turns, each in a process of its own, and every result is checked.
    A difference within the noise is a tie.
    """
    if words and (routines or sizes or threads or seconds):
        message = "--routine, --size, --threads and --time do not apply to a command"
        raise WrongUsage(Code.CONFLICTING_OPTIONS, message, fix="leave them out; see --runs")
    if words:
        widths = Widths(adapt_width, program_interface)
        bench_program.time_command(request, words, name, widths, runs or _RUNS, as_json)
        return
    if runs or name or adapt_width or program_interface:
        message = "--runs, --for, --adapt-width and --program-interface need a command"
        raise WrongUsage(Code.CONFLICTING_OPTIONS, message, fix="add -- COMMAND...")
    cases, criteria, contest = cases_of(routines, sizes, threads), request.asked, None
    if criteria.wants_fastest:
        contest = fastest.Contest.among(request.scope, criteria, request.target)
        backends, criteria = contest.backends, contest.criteria
        cases = cases if routines or sizes or threads else list(contest.cases)
    else:
        backends = field_of(request.scope, criteria, request.target)
    with render.progress(f"Timing {counted(len(backends), 'backend')}") as advance:
        race = run_race(backends, criteria, request.target, cases, seconds or _SECONDS, advance)

    findings = race.findings
    if not race.overall:
        findings.append(fastest.nothing_timed().finding)
    elif contest and cases == contest.cases:
        findings.append(contest.winner(race)[1])
    if as_json:
        click.echo(report.dumps(race, findings))
    elif race.overall:
        _show(race)
    for finding in findings:
        render.show_finding(finding)
    if not race.overall:
        raise click.exceptions.Exit(fastest.nothing_timed().exit_status)


def _show(race: Race) -> None:
    timed = [entrant.backend for entrant in race.entrants if entrant.rounds]
    facts = ("id", "version", "interface", "threading", "kernel")
    rows = [[render.printable(getattr(b, fact) or "-") for fact in facts] for b in timed]
    render.table(["ID", "VERSION", "WIDTH", "THREADS", "KERNEL"], rows)
    name_width = max(len(row[0]) for row in rows)
    for case in race.cases:
        _chart(str(case), race.places([case]), name_width)
    cases, places = race.overall[0]
    if len(cases) > 1:
        _chart(f"Geometric mean of {_routines(cases)}", places, name_width)
    rounds = "GFLOP/s: the median of the rounds, and their spread (shaded). = marks a tie."
    click.secho(f"\n{rounds}", dim=True)
    for cases, places in race.overall:
        first = leaders(places)
        tie = " (a tie)" if len(first) > 1 else " (no other ran them)" if len(places) == 1 else ""
        render.wrapped("Fastest  ", f"at {_routines(cases)}: {listed(first)}{tie}")


def _routines(cases: Sequence[TimedCase]) -> str:
    return listed(dict.fromkeys(case.routine for case in cases))


def _chart(title: str, places: Sequence[Ranked], name_width: int) -> None:
    click.secho(f"\n{title}", bold=True)
    if not places:
        click.echo("  no backend has it")
        return
    bars.show(places, name_width, lambda speed: f"{speed:.{1 if speed >= 10 else 2}f}")
