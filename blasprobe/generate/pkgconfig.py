"""pkg-config files, for Meson, Autotools and Make."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from blasprobe import catalog, shim
from blasprobe.core import APIS, Backend
from blasprobe.core.templates import render
from blasprobe.generate.bundle import Bundle, runtime_folders
from blasprobe.platforms import default_system, linker_script
from blasprobe.platforms.toolchain import Toolchain

_BASE = "blasprobe"
BACKEND_FILE = f"{_BASE}.pc"
_LIBRARY = "blasprobe_backend"
PACKAGES = (*APIS, catalog.COMMON_NAME)


def standard_names(backend: Backend, width_asked: bool = False) -> dict[str, str | None]:
    """For each name by which projects ask for a BLAS, why this one cannot answer, if it cannot.

    Such a name must fail, or the system's library would answer to it. Unless `width_asked`, an
    ILP64 backend answers only to names such as blas64.
    """
    wide = backend.interface == "ilp64"
    names: dict[str, str | None] = {}
    for name in PACKAGES:
        lack = None if name in (*backend.apis, catalog.COMMON_NAME) else f"has no {name}"
        unsuffixed = f"is ILP64 so use {name}64" if wide and not width_asked else None
        names[name] = lack or unsuffixed
        names[f"{name}64"] = lack or (None if wide else f"is LP64 so use {name}")
    return names


def served_names(backend: Backend) -> list[str]:
    return [name for name, obstacle in standard_names(backend).items() if not obstacle]


def package_file(
    backend: Backend, name: str, obstacle: str | None, prefix: Path | None = None, library: str = ""
) -> bytes:
    """One .pc file. With a `prefix`, it links `library` there, or the library of its own name."""
    # pkg-config names the package that it misses, and so prints the obstacle.
    requires = f"{backend.id} {obstacle}".replace(" ", "-") if obstacle else _BASE
    linker = default_system().linker
    libs = [*linker.search("${libdir}"), *linker.library(library or name)]
    values = {"name": name, "requires": requires, "prefix": None if obstacle else prefix}
    return render("generate/api.pc", backend=backend, libs=libs, **values).encode()


def backend_file(backend: Backend, cflags: Sequence[str], libs: Sequence[str]) -> bytes:
    values = {"cflags": cflags, "libs": libs, "runtime_folders": runtime_folders(backend)}
    return render("generate/backend.pc", backend=backend, **values).encode()


def pkgconfig_files(
    backend: Backend, bundle: Bundle, toolchain: Toolchain, folder: Path, width_asked: bool
) -> dict[str, bytes]:
    linker, files = toolchain.linker, {}
    libs = [*linker.pkgconfig_options(bundle.line), *linker.search(folder)]
    if linker.reads_scripts:
        # A configured build keeps an earlier backend's RPATH, so the script does not rely on it.
        files = shim.stand_ins(backend, toolchain)
        own = (folder / name for name in (*bundle.libraries_alone, *files))
        files[linker.archive_file(_LIBRARY)] = linker_script.group([*own, *bundle.line.inputs])
        libs += linker.library(_LIBRARY)
    else:
        names = (str(toolchain.system.library_name(file)) for file in bundle.libraries)
        libs += (*linker.inputs(names), *linker.flags(replace(bundle.line, rpath=())))
    files[BACKEND_FILE] = backend_file(backend, bundle.compile_flags(backend, folder), libs)
    for name, obstacle in standard_names(backend, width_asked).items():
        files[f"{name}.pc"] = package_file(backend, name, obstacle)
    return files | bundle.files
