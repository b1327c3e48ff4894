"""CMake find-modules: drop-in FindBLAS and FindLAPACK, and those that rest on them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog, shim
from blasprobe.binary import read_binary
from blasprobe.core import Backend
from blasprobe.core.templates import render
from blasprobe.generate import pkgconfig
from blasprobe.generate.bundle import Bundle, make_bundle, runtime_folders
from blasprobe.host.cache import digest
from blasprobe.platforms import linker_script
from blasprobe.platforms.toolchain import Toolchain

STOCK_MODULES = ("FindBLAS.cmake", "FindLAPACK.cmake")
BACKEND_MODULE = "BlasProbeBackend.cmake"
PROVIDER = "provider.cmake"
_BY_NAME = "by-name"  # the folder that find_library searches
_REST = "libblasprobe_support.a"
# Each with the standard package that it rests on, and the API that it promises.
_OTHER_PACKAGES = {
    "CBLAS": ("BLAS", "cblas"),
    "LAPACKE": ("LAPACK", "lapacke"),
    "OpenBLAS": ("BLAS", "cblas"),
}


def cmake_files(
    backend: Backend, toolchain: Toolchain, native_names: bool = False
) -> dict[str, bytes]:
    return modules_for(backend, make_bundle(backend, toolchain, native_names), toolchain)


def modules_for(backend: Backend, bundle: Bundle, toolchain: Toolchain) -> dict[str, bytes]:
    # Outside its own target, a backend is a list of files: no option survives a project's parsing.
    line, linker = bundle.line, bundle.linker
    ahead: dict[str, bytes] = {}
    behind: dict[str, bytes] = {}
    files: list[Path | str] = [*bundle.libraries_alone]
    items: Sequence[str] = ()
    needs_options = _needs_run_path(backend, bundle, toolchain)
    if linker.reads_scripts and not needs_options:
        ahead = shim.stand_ins(backend, toolchain)
        if line.grouped or len(line.files) < len(line.inputs):
            behind[_REST] = linker_script.group(line.inputs)
        named = {path.resolve() for path in line.files}
        companions = [needed.file for needed in line.needed if needed.file.resolve() not in named]
        files += [*ahead, *line.files, *companions, *behind]
    else:
        items = linker.cmake_items(line)
    values = {
        "backend": backend,
        "files": files,
        "items": items,
        "implib": _import_library(backend, bundle),
        "compiler_options": bundle.linker.compiler_options(line),
        "options": linker.cmake_flags(replace(line, rpath=()) if needs_options else line),
        "by_thread": catalog.vendor(backend.vendor).cmake_thread,
        "wide_vendors": _wide_vendors(backend),
    }
    modules = {
        f"Find{package}.cmake": render(
            "generate/cmake/Find.cmake", package=package, dll=_dll_of(backend, routine), **values
        ).encode()
        for package, routine in (("BLAS", "dgemm"), ("LAPACK", "dgesv"))
    }
    for package, (base, api) in _OTHER_PACKAGES.items():
        lack = api if api not in backend.apis else None
        text = render(
            "generate/cmake/FindApi.cmake", backend=backend, package=package, base=base, lack=lack
        )
        modules[f"Find{package}.cmake"] = text.encode()
    packages = ["BLAS", "LAPACK", *_OTHER_PACKAGES]
    made = ahead | behind | backend_files(backend, bundle)
    scripts = {} if needs_options else _scripts_by_name(backend, bundle, toolchain, files, made)
    modules[PROVIDER] = render(
        "generate/cmake/provider.cmake",
        backend=backend,
        packages=packages,
        by_name=_BY_NAME,
        served=pkgconfig.served_names(backend) if scripts else [],
        search=linker.search(f"${{CMAKE_CURRENT_LIST_DIR}}/{_BY_NAME}"),
        blas_names=[v.linked_as for v in catalog.vendors().values() if v.linked_as],
        own_files=[*backend.libraries, *backend.support_libraries],
    ).encode()
    return modules | made | scripts


def _needs_run_path(backend: Backend, bundle: Bundle, toolchain: Toolchain) -> bool:
    """Whether files alone cannot lead the loader to the backend, as stand-ins do for glibc's."""
    loader = toolchain.system.loader(backend.machine, inherit=False)
    takes_stand_ins = bundle.linker.reads_scripts and loader.knows_sonames
    return bool(bundle.line.rpath) and toolchain.system.has_run_paths and not takes_stand_ins


def _scripts_by_name(
    backend: Backend,
    bundle: Bundle,
    toolchain: Toolchain,
    files: Sequence[Path | str],
    made: Mapping[str, bytes],
) -> dict[str, bytes]:
    """For find_library, which wants one file: under each standard name, a script for all `files`.

    Copies of an import library would not do, since a link may take several of these names.
    """
    if not linker_script.can_be_relative(toolchain):
        return {}
    twins = bundle.twins()
    inputs: list[Path | str] = [
        Path("" if file in twins else "..", file) if isinstance(file, str) else file
        for file in files
    ]
    if not bundle.linker.reads_scripts:
        inputs += bundle.line.inputs
    # A build watches only the script, so that must change whenever one of our files does.
    stamp = digest(b"".join(made[name] for name in files if isinstance(name, str)))
    script = linker_script.group(inputs) + f"/* {stamp[:12]} */\n".encode()
    names = map(bundle.linker.archive_file, pkgconfig.served_names(backend))
    found = dict.fromkeys(names, script) | twins
    return {f"{_BY_NAME}/{name}": contents for name, contents in found.items()}


def setup_files(consulted: Sequence[Path], wants_ilp64: bool) -> dict[str, bytes]:
    """What `blasprobe_setup` must know of the choice: the files behind it, and its integers."""
    text = render("generate/cmake/BlasProbeSetup.cmake", consulted=consulted, wide=wants_ilp64)
    return {"BlasProbeSetup.cmake": os.fsencode(text)}


def _dlls(backend: Backend) -> list[Path]:
    """The files that CMake must know, to copy them beside a program that has no run path."""
    return [needed.file for needed in backend.link_line.needed] if runtime_folders(backend) else []


def _dll_of(backend: Backend, routine: str) -> Path | None:
    symbol = catalog.mangle(routine, backend.spelling)
    return next((path for path in _dlls(backend) if symbol in read_binary(path).defined), None)


def _import_library(backend: Backend, bundle: Bundle) -> str | None:
    return bundle.libraries[-1] if _dlls(backend) else None


def _wide_vendors(backend: Backend) -> list[str]:
    """The values of BLA_VENDOR that ask for 64-bit integers."""
    implied = catalog.vendor(backend.vendor).cmake
    return [name for name, facts in implied.items() if facts.get("interface") == "ilp64"]


def backend_files(backend: Backend, bundle: Bundle) -> dict[str, bytes]:
    """The bundle, and the module that defines its target for every find-module."""
    line = bundle.line
    module = render(
        "generate/cmake/BlasProbeBackend.cmake",
        backend=backend,
        own=bundle.libraries,
        identity=bundle.identity,
        items=bundle.linker.cmake_items(line),
        options=bundle.linker.cmake_options(line),
        files=list(dict.fromkeys([*line.files, *_dlls(backend)])),
        dlls=_dlls(backend),
        implib=_import_library(backend, bundle),
        runtime_folders=runtime_folders(backend),
    )
    return {BACKEND_MODULE: module.encode(), **bundle.files}
