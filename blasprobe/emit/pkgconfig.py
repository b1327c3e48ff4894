"""pkg-config files, for Meson, Autotools and Make."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from blasprobe import catalog, shim
from blasprobe.emit import bundle as shared
from blasprobe.link_line import LinkLine
from blasprobe.model import APIS, Backend
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

_BASE = "blasprobe"
BACKEND_FILE = f"{_BASE}.pc"
_LIBRARY = "blasprobe_backend"
_SCRIPT = f"lib{_LIBRARY}.a"
PACKAGES = (*APIS, catalog.COMMON_NAME)


def all_names(folder: Path) -> list[str]:
    """Every file that some run of gen-pkgconfig may write."""
    packages = [_BASE, *PACKAGES, *(f"{name}64" for name in PACKAGES)]
    own = (_SCRIPT, shim.OPENBLAS_FUNCTIONS)
    return [*(f"{package}.pc" for package in packages), *own, *shared.all_names(folder)]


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
    backend: Backend, name: str, obstacle: str | None, prefix: Path | None = None
) -> bytes:
    """With a `prefix`, the package is the library of that name there."""
    # pkg-config names the package that it misses, and so prints the obstacle.
    requires = f"{backend.id} {obstacle}".replace(" ", "-") if obstacle else _BASE
    values = {"name": name, "requires": requires, "prefix": None if obstacle else prefix}
    return render("emit/api.pc", backend=backend, **values).encode()


def backend_file(backend: Backend, cflags: Sequence[str], libs: Sequence[str]) -> bytes:
    return render("emit/backend.pc", backend=backend, cflags=cflags, libs=libs).encode()


def pkgconfig_files(
    backend: Backend, toolchain: Toolchain, folder: Path, native_names: bool, width_asked: bool
) -> dict[str, bytes]:
    bundle = shared.make_bundle(backend, toolchain, native_names)
    openblas = shim.openblas_archive(backend, toolchain)
    files = {shim.OPENBLAS_FUNCTIONS: openblas} if openblas else {}
    inputs = [*(folder / name for name in (*bundle.libraries_alone, *files)), *bundle.line.inputs]
    libs = [*_options(bundle.line), f"-L{folder}", f"-l{_LIBRARY}"]
    files[_SCRIPT] = shared.linker_script(inputs)
    files[BACKEND_FILE] = backend_file(backend, bundle.compile_flags(backend, folder), libs)
    for name, obstacle in standard_names(backend, width_asked).items():
        files[f"{name}.pc"] = package_file(backend, name, obstacle)
    return files | bundle.files


def _options(line: LinkLine) -> list[str]:
    """The linker's go in one word: pkg-config would join several, and lose their quoting."""
    words = [*line.linker_options, *(f"{option},{path}" for option, path in line.folder_options)]
    return [*line.compiler_options, *([f"-Wl,{','.join(words)}"] if words else [])]
