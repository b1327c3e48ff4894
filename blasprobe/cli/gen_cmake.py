"""blasprobe gen-cmake"""

from __future__ import annotations

import os
import shlex
from pathlib import Path

import click

from blasprobe.cli import options, render
from blasprobe.emit import bundle, cmake, pkgconfig
from blasprobe.errors import BadInput, WrongUsage
from blasprobe.model import Backend
from blasprobe.output import is_generated, write_files
from blasprobe.paths import refuse_unsafe
from blasprobe.templating import compile_meanwhile
from blasprobe.toolchain import Toolchain


@click.command(
    "gen-cmake",
    epilog="""\b
Examples:
  blasprobe gen-cmake --require lapack -o cmake/blas
  cmake -B build -DCMAKE_MODULE_PATH="$PWD/cmake/blas"
\b
  blasprobe gen-cmake --vendor armpl --for pytorch -o /tmp/blas""",
)
@options.output_folder
@click.option(
    "--for",
    "project",
    type=click.Choice(["pytorch"], case_sensitive=False),
    help="Write the module that this project's build reads instead.",
)
@options.native_names
@options.backend_options
def command(
    request: options.Request, output: Path, project: str | None, native_names: bool
) -> None:
    """Write FindBLAS.cmake and FindLAPACK.cmake for one backend, with a header and backend.json.

    The link line is derived from the backend's symbols, and proven by linking and running a C
    program. Unchanged code then links by the standard names, whatever the backend calls them.
    """
    folder = output.absolute()
    refuse_unsafe([folder])
    toolchain = Toolchain(request.target)
    toolchain.require_compiler()
    compile_meanwhile("emit/Find.cmake", "emit/BlasProbeBackend.cmake", *bundle.HEADER_TEMPLATES)
    if project:
        backend = _choose_for_pytorch(request, folder)
        files = cmake.pytorch_files(backend, toolchain, native_names)
    else:
        backend = request.choose()
        files = cmake.cmake_files(backend, toolchain, native_names)
    bundle.refuse_mixing(folder, files, pkgconfig.BACKEND_FILE)
    write_files(folder, files, obsolete=cmake.all_names(folder))
    render.show_written(backend, output, files)
    module_path = f"CMAKE_MODULE_PATH={shlex.quote(str(folder))}"
    if project:
        click.echo("\nBuild PyTorch, in its source folder, with:")
        settings = f"BLAS={backend.pytorch_name} {module_path} CMAKE_FRESH=1 SKBUILD_CMAKE_FRESH=1"
        click.echo(f"  {settings} pip install --no-build-isolation -v .")
    else:
        width = " -DBLA_SIZEOF_INTEGER=8" if backend.interface == "ilp64" else ""
        click.echo(f"\nConfigure your project with:\n  cmake -D{module_path}{width} ...")


def _choose_for_pytorch(request: options.Request, folder: Path) -> Backend:
    if request.asked.interface == "ilp64":
        message = "PyTorch passes 32-bit integers, and cannot use an ILP64 backend"
        raise WrongUsage("conflicting-options", message, fix="leave out --interface")
    for path in (folder / name for name in cmake.STOCK_MODULES):
        if os.path.lexists(path) and not is_generated(path):
            message = f"{path} would hide PyTorch's own module of that name"
            raise BadInput("output-exists", message, fix="choose another folder with -o")
    require = (*request.asked.require, "lapack", "cheev", "cgesdd")
    return request.choose(interface="lp64", position_independent=True, require=require)
