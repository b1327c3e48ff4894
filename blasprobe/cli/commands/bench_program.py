"""blasprobe bench -- COMMAND"""

from __future__ import annotations

import shlex
from collections.abc import Sequence

import click

from blasprobe import detect
from blasprobe.bench import commands, field_of, leaders, report
from blasprobe.cli import options, render, swap_options
from blasprobe.cli.views import bars
from blasprobe.core import Code, counted, listed
from blasprobe.swap import Command, Widths, preloadable

_MARKS: dict[str, str] = {
    Code.COMMAND_FAILED: "fails",
    Code.COMMAND_TOO_SLOW: "too slow",
    Code.OUTPUT_DIFFERS: "prints something else",
}


def time_command(
    request: options.Request,
    words: Sequence[str],
    name: str | None,
    widths: Widths,
    rounds: int,
    as_json: bool,
) -> None:
    command = Command(swap_options.runnable(words), name, request.target)
    criteria = request.resolved(preloadable(request.asked))
    backends = field_of(request.scope, criteria, request.target)
    with render.progress("Preparing the swaps") as advance:
        trial = commands.prepared(command, backends, request.scope, criteria, widths, advance)
    count = sum(not runner.failure for runner in trial.swapped)
    click.echo(
        f"The command will run up to {rounds * (count + 1)} times: {rounds} as it is, "
        f"and {rounds} on each of {counted(count, 'backend')}.",
        err=True,
    )
    with render.progress("Running") as advance:
        commands.run(trial, rounds, advance)
    if as_json:
        click.echo(report.dumps_trial(trial))
    else:
        _chart(trial)
    for finding in trial.findings:
        render.show_finding(finding)
    if not as_json:
        _advise(trial, command, request, widths)


def _chart(trial: commands.Trial) -> None:
    def label(name: str) -> str:
        is_own = name == trial.baseline.name != commands.UNSWAPPED
        return f"{name} ({commands.UNSWAPPED})" if is_own else name

    places = [place._replace(backend=label(place.backend)) for place in trial.places]
    marks = {r.name: _MARKS.get(r.failure.code) for r in trial.swapped if r.failure and r.line}
    width = max(map(len, [*(place.backend for place in places), *marks]))
    click.secho(f"\n{render.printable(shlex.join(trial.baseline.line))[: render.WIDTH]}", bold=True)
    bars.show(places, width, lambda speed: render.duration(1 / speed))
    for name, mark in marks.items():
        click.echo(f"  -  {render.printable(name):<{width}} {click.style(mark, fg='red')}")
    legend = "The median time and its spread (shaded). A longer bar is faster. = marks a tie."
    click.secho(f"\n{legend}", dim=True)


def _advise(
    trial: commands.Trial, command: Command, request: options.Request, widths: Widths
) -> None:
    first, winner = leaders(trial.places), trial.winner
    render.wrapped("Fastest  ", f"{listed(first)}{' (a tie)' if len(first) > 1 else ''}")
    if winner is trial.baseline:
        click.echo("No swap made it faster.")
        return
    gain = commands.speed_of(winner).median / commands.speed_of(trial.baseline).median
    words = ["blasprobe", "gen-preload", "--backend", winner.name]
    places = {"--prefix": request.scope.prefixes, "--lib": request.scope.libraries}
    for option, paths in (places | {"--from": [request.scope.saved]}).items():
        words += (word for path in paths if path for word in (option, str(path)))
    # Beside choosing backends, it decides which of a program's two widths is redirected.
    if interface := detect.normalised(request.asked).interface:
        words += ["--interface", interface]
    if request.given.min_version:
        words += ["--min-version", request.given.min_version]
    if not request.reads_project:
        words.append("--no-project")
    if request.target.cc:
        words += ["--cc", shlex.join(request.target.cc)]
    if program := command.caller[0]:
        words += ["--for", command.name or str(program.named)]
    if widths.adapt:
        words.append("--adapt-width")
    if widths.stated:
        words += ["--program-interface", widths.stated]
    words += ["-o", f"with-{winner.name}"]
    click.echo(f"{winner.name} makes it {gain:.2f}\u00d7 as fast. To keep that swap:")
    click.echo(f"  {render.printable(shlex.join(words))}")
