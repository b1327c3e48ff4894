"""The whole prefix, written at once."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from blasprobe import catalog, shim
from blasprobe.emit import bundle
from blasprobe.emit.environment import includes, link_names, packages
from blasprobe.emit.environment.activation import entry_scripts
from blasprobe.errors import BadInput
from blasprobe.model import Backend, Rival
from blasprobe.output import is_generated, present, recover, write_files
from blasprobe.paths import refuse_unsafe
from blasprobe.threads import thread_pool
from blasprobe.toolchain import Toolchain

LARGE_TEMPLATES = ("shim/startup.c", "shim/resolver.c", *bundle.HEADER_TEMPLATES)
_VARYING = ("lib/lib*", "lib/pkgconfig/*", "lib/cmake/*/*", "include/*.h", "include/openblas/*")


def write_environment(
    backend: Backend, folder: Path, toolchain: Toolchain, rivals: Sequence[Rival]
) -> None:
    """`rivals` are the other libraries that a build could find on this machine."""
    refuse_folder(folder)
    bundle.refuse_unsafe_paths(backend)
    with thread_pool(1) as pool:
        building = pool.submit(shim.facade_files, backend, folder / "lib", toolchain)
        described, identity = bundle.described(backend, includes.header_files(backend, toolchain))
    libraries = {f"lib/{name}": code for name, code in building.result().items()}
    refusals = link_names.refusals(backend, rivals)
    required = [*(folder / name for name in libraries), *(n.file for n in backend.link_line.needed)]
    texts = {
        **entry_scripts(backend, folder, identity, required),
        **link_names.scripts(backend, folder, refusals, rivals, toolchain),
        **packages.cmake_packages(backend, folder, refusals),
    }
    files = {name: os.fsencode(text) for name, text in texts.items()}
    files |= packages.pkgconfig_packages(backend, folder) | libraries | described
    programs = [link_names.LINKER, *libraries]
    links = link_names.links(backend, refusals)
    recover(folder)
    varying = [name for name in present(folder, *_VARYING) if not _is_users_link(folder / name)]
    write_files(folder, files, programs, varying, links)


def _is_users_link(path: Path) -> bool:
    facades = map(catalog.facade_file, catalog.FACADE_MARKS)
    return path.is_symlink() and os.readlink(path) not in facades


def refuse_folder(folder: Path) -> None:
    refuse_unsafe([folder])
    if is_generated(folder / "backend.json") and not is_generated(folder / bundle.ACTIVATE):
        message = f"{folder} holds the files of another blasprobe command"
        raise BadInput("output-exists", message, fix="give the environment a folder of its own")
