"""CMake find-modules: drop-in FindBLAS and FindLAPACK, or the one that PyTorch's build reads."""

from __future__ import annotations

import re
from pathlib import Path

from blasprobe import catalog
from blasprobe.emit import bundle as shared
from blasprobe.errors import Unsuitable
from blasprobe.model import Backend
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain
from blasprobe.wording import listed

STOCK_MODULES = ("FindBLAS.cmake", "FindLAPACK.cmake")
BACKEND_MODULE = "BlasProbeBackend.cmake"


def all_names() -> list[str]:
    """Every file that some run of gen-cmake may write."""
    pytorch = [f"Find{name}.cmake" for name in _pytorch_names()]
    return [*STOCK_MODULES, BACKEND_MODULE, *pytorch, *shared.FILES]


def cmake_files(
    backend: Backend, toolchain: Toolchain, native_names: bool = False
) -> dict[str, bytes]:
    modules = {
        f"Find{package}.cmake": render("emit/Find.cmake", package=package, backend=backend).encode()
        for package in ("BLAS", "LAPACK")
    }
    return modules | _common(backend, shared.make_bundle(backend, toolchain, native_names))


def pytorch_files(
    backend: Backend, toolchain: Toolchain, native_names: bool = False
) -> dict[str, bytes]:
    if not backend.pytorch_name:
        titles = [vendor.title for vendor in catalog.vendors().values() if vendor.pytorch]
        raise Unsuitable(
            "pytorch-unsupported",
            f"PyTorch's build reads no module for {backend.id}",
            evidence=[f"it has one for {listed(titles, 8)}"],
            fix="choose one of those with --vendor",
        )
    if "cblas" not in backend.apis and backend.complex_return != "argument":
        raise Unsuitable(
            "pytorch-unsupported",
            f"{backend.id} has no CBLAS, without which PyTorch's complex dot products go wrong",
            fix="choose a build with CBLAS, or add its library with --lib",
        )
    # PyTorch is told the return conventions, and follows them itself.
    bundle = shared.make_bundle(backend, toolchain, native_names, adapt_returns=False)
    sonames = tuple(
        f"lib{name}."
        for r in catalog.support_kinds()
        if r.threading == "openmp"
        for name in r.libraries
    )
    openmp = next((p for p in backend.support_libraries if p.name.startswith(sonames)), None)
    module = render("emit/FindForPyTorch.cmake", backend=backend, openmp=openmp)
    return {f"Find{backend.pytorch_name}.cmake": module.encode()} | _common(backend, bundle)


def _pytorch_names() -> set[str]:
    return {vendor.pytorch for vendor in catalog.vendors().values() if vendor.pytorch}


def _common(backend: Backend, bundle: shared.Bundle) -> dict[str, bytes]:
    line = backend.link_line
    folders = filter(None, (_folder_item(*option) for option in line.folder_options))
    module = render(
        "emit/BlasProbeBackend.cmake",
        backend=backend,
        adapters=bundle.adapters,
        identity=bundle.identity,
        items=[*bundle.adapter_flags, *line.flags_without_folders(), *folders],
        options=[f"LINKER:{option},{folder}" for option, folder in line.folder_options],
        files=line.files,
    )
    return {BACKEND_MODULE: module.encode(), **bundle.files}


def _folder_item(option: str, path: Path) -> str | None:
    """CMake quotes a library's path, but hands a flag to the shell as it is."""
    # The slash keeps ld from merging this with CMake's own RPATH, which installing removes.
    folder = f"{path}/"
    if re.fullmatch(r"[\w/.+=@-]*", folder, re.ASCII):
        return f"-Wl,{option},{folder}"
    # No quoting of a quote survives try_compile. The targets' link options still carry the path.
    return None if "'" in folder else f"-Wl,{option},'{folder}'"
