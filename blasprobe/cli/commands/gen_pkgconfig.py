"""blasprobe gen-pkgconfig"""

from __future__ import annotations

from pathlib import Path

import click

from blasprobe.cli import options, render
from blasprobe.core.safe_paths import refuse_unsafe
from blasprobe.generate import bundle, cmake, legacy_files, pkgconfig, replacement
from blasprobe.host.output import Owner, write_files
from blasprobe.host.system import assignment
from blasprobe.platforms.toolchain import Toolchain


@click.command(
    "gen-pkgconfig",
    epilog="""\b
Example:
  blasprobe gen-pkgconfig --require lapack -o blas
  PKG_CONFIG_PATH="$PWD/blas" pkg-config --cflags --libs lapack""",
)
@options.output_folder
@options.native_names
@options.replace_backend
@options.backend_options
def command(request: options.Request, output: Path, native_names: bool, replace: bool) -> None:
    """Write blas.pc, lapack.pc and their kin for one backend, for Meson, Autotools and Make.

    An ILP64 backend is named blas64, lapack64 and so on. It also takes the plain names only if
    you pass --interface ilp64.
    """
    folder = output.absolute()
    refuse_unsafe([folder])
    toolchain = Toolchain(request.target)
    toolchain.require_compiler()
    backend = request.choose()
    width_asked = request.asked.interface is not None
    made = bundle.make_bundle(backend, toolchain, native_names)
    files = pkgconfig.pkgconfig_files(backend, made, toolchain, folder, width_asked)
    bundle.refuse_mixing(folder, files, cmake.BACKEND_MODULE)
    if not replace:
        replacement.refuse_loss(folder, backend, flags_cached=True)
    owner = Owner("gen-pkgconfig", lambda: legacy_files.of_gen_pkgconfig(folder))
    write_files(folder, files, owner=owner)
    render.show_written(backend, output, files, made.link_flags(folder), made.adapts)
    packages = ", ".join(pkgconfig.served_names(backend))
    click.echo(f"\nThe packages {packages} are found with:")
    click.echo(f"  {assignment('PKG_CONFIG_PATH', folder.as_posix())}")
