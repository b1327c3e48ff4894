"""The command line: the only layer that prints. Each command is loaded when it is used."""

from __future__ import annotations

import atexit
import gc
import importlib
import io
import os
import signal
import sys
from pathlib import Path
from types import FrameType
from typing import Any

import click

from blasprobe import __version__
from blasprobe.cli import render
from blasprobe.cli.repeats import refuse_repeats
from blasprobe.core import did_you_mean
from blasprobe.host import system

# Here too, so that --help loads no command.
COMMANDS = {
    "detect": "List every backend, best first",
    "inspect": "Describe a library, or the BLAS that a program, folder or wheel loads",
    "explain": "Name the cause of a failed build or start, from its log or build folder",
    "gen-env": "Write a prefix in which any build finds one backend",
    "ship": "Copy what was built there, so that it needs that prefix no more",
    "gen-cmake": "Write CMake find-modules for one backend",
    "gen-pkgconfig": "Write pkg-config files for Meson, Autotools and Make",
    "flags": "Print one proven line of flags, for a shell, Make or a build script",
    "gen-preload": "Write a script that runs any command on one backend",
    "run": "Run a command on one backend",
    "check": "Fail unless a backend meets your requirements",
    "test": "Test a backend's numbers, threads and forks",
    "build": "Build the AD runtime on one backend",
    "bench": "Time the backends side by side",
}
_INTERRUPTED, _READER_GONE = 130, 141  # as a shell reports SIGINT and SIGPIPE


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"blasprobe.cli.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not ctx.resilient_parsing and not args[0].startswith("-"):
            hint = did_you_mean(args[0].lower(), COMMANDS, "see blasprobe --help")
            ctx.fail(f"there is no command {args[0]}; {hint}")
        name, command, words = super().resolve_command(ctx, args)
        if name and command and not ctx.resilient_parsing:
            if not set(ctx.help_option_names).intersection(words[:1]):
                from blasprobe.platforms.offers import refuse_unless_offered

                refuse_unless_offered(name)
            refuse_repeats(command, name, words, ctx)
        return name, command, words

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\ninterrupted", err=True)
            ctx.exit(_INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            if system.is_broken_pipe(error):
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                ctx.exit(_READER_GONE)
            failure = render.failure(error)
            render.show_finding(failure.finding)
            ctx.exit(failure.exit_status)


def _print_cmake_dir(ctx: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not ctx.resilient_parsing:
        package = Path(__file__).resolve().parent.parent
        folders = (package / "cmake", package.parent / "cmake")
        click.echo(next(filter(Path.is_dir, folders)).as_posix())
        ctx.exit()


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Example:
  blasprobe detect
  blasprobe gen-env --require lapack -o blas && . blas/activate

Exit status: 0 fine; 1 nothing suitable, or a requirement unmet; 2 wrong usage;
3 unreadable input, or a tool or the machine failed.""",
)
@click.version_option(__version__, prog_name="blasprobe", message="%(prog)s %(version)s")
@click.option(
    "--cmake-dir",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_cmake_dir,
    help="Print the folder of BlasProbe.cmake and exit.",
)
def group() -> None:
    """Find BLAS and LAPACK libraries, prove what they are, and build against them."""


def _stop_children() -> None:
    if process := sys.modules.get("blasprobe.host.process"):  # otherwise nothing was started
        process.stop_all()


def _terminate(number: int, _: FrameType | None) -> None:
    _stop_children()
    # Either unwinds, so that temporary files go too.
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def main() -> None:
    gc.set_threshold(100_000)  # symbol tables are many objects with no cycles among them
    atexit.register(gc.freeze)  # nor need they be searched for cycles on the way out
    for number in system.STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _terminate)
    system.on_interrupt(_stop_children)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            system.prepare_output(stream)
    group(prog_name="blasprobe", color=False if os.environ.get("NO_COLOR") else None)
