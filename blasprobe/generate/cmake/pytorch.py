"""The one find-module that PyTorch's build reads."""

from __future__ import annotations

from blasprobe import catalog
from blasprobe.core import Backend, Code, Unsuitable, listed
from blasprobe.core.templates import render
from blasprobe.generate.bundle import Bundle
from blasprobe.generate.cmake.modules import backend_files
from blasprobe.platforms import system_of


def refuse_for_pytorch(backend: Backend) -> None:
    if not backend.pytorch_name:
        titles = [vendor.title for vendor in catalog.vendors().values() if vendor.pytorch]
        raise Unsuitable(
            Code.PYTORCH_UNSUPPORTED,
            f"PyTorch's build reads no module for {backend.id}",
            evidence=[f"it has one for {listed(titles, 8)}"],
            fix="choose one of those with --vendor",
        )
    if "cblas" not in backend.apis and backend.complex_return != "argument":
        raise Unsuitable(
            Code.PYTORCH_UNSUPPORTED,
            f"{backend.id} has no CBLAS, without which PyTorch's complex dot products go wrong",
            fix="choose a build with CBLAS, or add its library with --lib",
        )
    vendor = catalog.vendor(backend.vendor)
    folders = [*backend.include_dirs, *(path.parent for path in backend.headers.values())]
    for header in vendor.pytorch_headers:
        if not any((folder / header).is_file() for folder in folders):
            raise Unsuitable(
                Code.PYTORCH_UNSUPPORTED,
                f"PyTorch's sources include {header}, and {backend.id} came without it",
                fix=f"install its headers beside it ({vendor.install})",
            )


def pytorch_files(backend: Backend, bundle: Bundle) -> dict[str, bytes]:
    vendor = catalog.vendor(backend.vendor)
    kinds = (kind for kind in catalog.support_kinds() if kind.threading == "openmp")
    runtimes = {name for kind in kinds for name in kind.libraries}
    name_of = system_of(backend).library_name
    openmp = next((p for p in backend.support_libraries if name_of(p.name) in runtimes), None)
    module = render(
        "generate/cmake/FindForPyTorch.cmake", backend=backend, vendor=vendor, openmp=openmp
    )
    return {f"Find{backend.pytorch_name}.cmake": module.encode()} | backend_files(backend, bundle)
