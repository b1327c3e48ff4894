"""blasprobe gen-cmake"""

from __future__ import annotations

import os
from pathlib import Path

import click

from blasprobe.cli import options, render
from blasprobe.cli.options import compile_meanwhile
from blasprobe.core import Backend, BadInput, Code, WrongUsage
from blasprobe.core.safe_paths import refuse_unsafe
from blasprobe.generate import bundle, cmake, legacy_files, pkgconfig, replacement
from blasprobe.host.output import Owner, is_generated, write_files
from blasprobe.host.system import join_words, with_variables
from blasprobe.platforms.toolchain import Toolchain


@click.command(
    "gen-cmake",
    epilog="""\b
Examples:
  blasprobe gen-cmake --require lapack -o cmake/blas
  cmake -B build -DCMAKE_PROJECT_TOP_LEVEL_INCLUDES="$PWD/cmake/blas/provider.cmake"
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
@click.option("--setup", type=click.Choice(["lp64", "any"]), hidden=True)  # for BlasProbe.cmake
@options.native_names
@options.replace_backend
@options.backend_options
def command(
    request: options.Request,
    output: Path,
    project: str | None,
    setup: str | None,
    native_names: bool,
    replace: bool,
) -> None:
    """Write CMake find-modules for one backend, and provider.cmake, which makes a project use them.

    The link line is derived from the backend's symbols, and proven by linking and running a C
    program. Unchanged code then links by the standard names, whatever the backend calls them.
    """
    folder = output.absolute()
    refuse_unsafe([folder])
    toolchain = Toolchain(request.target)
    toolchain.require_compiler()
    compile_meanwhile(
        "generate/cmake/Find.cmake",
        "generate/cmake/BlasProbeBackend.cmake",
        *bundle.HEADER_TEMPLATES,
    )
    interface = request.asked.interface or ("lp64" if setup == "lp64" else None)
    backend = (
        _choose_for_pytorch(request, folder) if project else request.choose(interface=interface)
    )
    # PyTorch is told the return conventions, and follows them itself.
    made = bundle.make_bundle(backend, toolchain, native_names, adapt_returns=not project)
    files = (
        cmake.pytorch_files(backend, made)
        if project
        else cmake.modules_for(backend, made, toolchain)
    )
    if setup:
        # Only the project can vouch for its integers, and an option may be the builder's.
        origin = request.asked.origin
        is_wide = bool(origin and origin.about("interface")) and interface == "ilp64"
        files |= cmake.setup_files(request.lookup.consulted, is_wide)
    bundle.refuse_mixing(folder, files, pkgconfig.BACKEND_FILE)
    if not replace:
        replacement.refuse_loss(folder, backend)
    write_files(folder, files, owner=Owner("gen-cmake", lambda: legacy_files.of_gen_cmake(folder)))
    render.show_written(backend, output, files, made.link_flags(folder), made.adapts)
    if project:
        click.echo("\nBuild PyTorch, in its source folder, with:")
        settings = {
            "BLAS": str(backend.pytorch_name),
            "CMAKE_MODULE_PATH": folder.as_posix(),
            "CMAKE_FRESH": "1",
            "SKBUILD_CMAKE_FRESH": "1",
        }
        for line in with_variables(settings, "pip install --no-build-isolation -v ."):
            click.echo(f"  {line}")
    else:
        module_path = f"CMAKE_MODULE_PATH={join_words([folder.as_posix()])}"
        file = join_words([(folder / cmake.PROVIDER).as_posix()])
        provider = f"CMAKE_PROJECT_TOP_LEVEL_INCLUDES={file}"
        width = " -DBLA_SIZEOF_INTEGER=8" if backend.interface == "ilp64" else ""
        click.echo(f"\nConfigure your project with:\n  cmake -D{provider}{width} ...")
        click.echo(f"CMake before 3.24 ignores that, and needs -D{module_path}")


def _choose_for_pytorch(request: options.Request, folder: Path) -> Backend:
    if request.asked.interface == "ilp64":
        message = "PyTorch passes 32-bit integers, and cannot use an ILP64 backend"
        raise WrongUsage(Code.CONFLICTING_OPTIONS, message, fix="leave out --interface")
    for path in (folder / name for name in cmake.STOCK_MODULES):
        if os.path.lexists(path) and not is_generated(path):
            message = f"{path} would hide PyTorch's own module of that name"
            raise BadInput(Code.OUTPUT_EXISTS, message, fix="choose another folder with -o")
    require = (*request.asked.require, "lapack", "cheev", "cgesdd")
    backend = request.choose(interface="lp64", position_independent=True, require=require)
    cmake.refuse_for_pytorch(backend)
    return backend
