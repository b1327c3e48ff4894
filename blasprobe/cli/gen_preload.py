"""blasprobe gen-preload"""

from __future__ import annotations

import shlex
from pathlib import Path

import click

from blasprobe import preload
from blasprobe.cli import options, render, swapping
from blasprobe.errors import BadInput
from blasprobe.preload import Command, choose_for
from blasprobe.toolchain import Toolchain


@click.command(
    "gen-preload",
    epilog="""\b
Examples:
  blasprobe gen-preload --vendor mkl --for python3 -o with-mkl
  ./with-mkl python3 simulate.py""",
)
@click.option(
    "-o",
    "--output",
    type=options.NonEmptyPath(folder=False),
    required=True,
    metavar="SCRIPT",
    help="Write this script.",
)
@click.option(
    "--for",
    "name",
    metavar="PROGRAM",
    help="Check the swap against this executable, script, library or interpreter.",
)
@click.option(
    "--lazy",
    is_flag=True,
    help="Load the backend on its first call, so that other processes start fast.",
)
@swapping.adapt_width
@options.backend_options
def command(
    request: options.Request, output: Path, name: str | None, lazy: bool, adapt_width: bool
) -> None:
    """Write a script that runs any command on one backend, without rebuilding it.

    With --for, the program's names, integer width, returns and OpenMP runtime are compared with
    the backend's. The swap is adapted where they differ, and refused where it cannot be right.
    """
    if output.is_dir():
        fix = f"name the script itself, as in -o {output / 'with-blas'}"
        raise BadInput("output-exists", f"{output} is a folder", fix=fix)
    toolchain = Toolchain(request.target)
    program, remarks = (None, []) if name is None else Command((), name, request.target).caller
    backends = choose_for(
        program, request.scope, request.criteria, request.target, render.show_finding, adapt_width
    )
    swap = preload.plan(backends, program, toolchain, lazy, adapt_width)
    written = preload.write_wrapper(swap, output.parent.resolve() / output.name, toolchain)
    for finding in (*remarks, *swap.findings):
        render.show_finding(finding)

    for backend in backends:
        click.echo(f"Backend  {render.describe(backend)}")
    if program:
        render.wrapped("Swaps    ", preload.extent(swap))
    else:
        assumed = preload.assumptions(swap)
        render.wrapped("Assumes  ", f"that the program {assumed}. Use --for to have that checked.")
    how = f"a forwarding library: {'; '.join(swap.forwarding)}"
    render.wrapped("Through  ", how if swap.forwarding else "a plain preload")
    render.wrapped("Wrote    ", f"{output}{f', and {output}.libs/' * (len(written) > 1)}")
    script = str(output) if len(output.parts) > 1 else f"./{output}"
    example = shlex.quote(name) if name and program and program.kind != "library" else "COMMAND"
    click.echo(f"\nRun it with:\n  {render.printable(f'{shlex.quote(script)} {example}')} ...")
