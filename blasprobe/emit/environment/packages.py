"""The pkg-config and CMake packages by which projects ask for a BLAS."""

from __future__ import annotations

from pathlib import Path

from blasprobe import catalog
from blasprobe.emit import pkgconfig
from blasprobe.emit.environment.link_names import Refusals
from blasprobe.model import Backend
from blasprobe.templating import render

_CMAKE_PACKAGES = ("OpenBLAS", "OpenBLAS64", "CBLAS", "CBLAS64", "LAPACKE", "LAPACKE64")


def pkgconfig_packages(backend: Backend, folder: Path) -> dict[str, bytes]:
    obstacles = pkgconfig.standard_names(backend)
    for vendor in catalog.vendors().values():
        obstacles |= {name: f"is not reached through {name}" for name in vendor.pkgconfig_names}
    files = {
        f"{name}.pc": pkgconfig.package_file(backend, name, obstacle, folder)
        for name, obstacle in obstacles.items()
    }
    libs = [f"-L{folder}/lib", f"-l{pkgconfig.served_names(backend)[0]}"]
    files[pkgconfig.BACKEND_FILE] = pkgconfig.backend_file(backend, [f"-I{folder}/include"], libs)
    return {f"lib/pkgconfig/{name}": text for name, text in files.items()}


def cmake_packages(backend: Backend, folder: Path, refused: Refusals) -> dict[str, str]:
    reasons = {package: refused[package.lower()] for package in _CMAKE_PACKAGES}
    for vendor in catalog.vendors().values():
        reason = f"the backend {backend.id} is reached as BLAS and LAPACK"
        reasons |= dict.fromkeys(vendor.cmake_packages, reason)
    texts = {}
    for package in reasons:
        values = {"package": package, "folder": folder, "reason": reasons[package]}
        stem = f"lib/cmake/{package}/{package}Config"
        texts[f"{stem}.cmake"] = render("emit/Config.cmake", backend=backend, **values)
        texts[f"{stem}Version.cmake"] = render("emit/ConfigVersion.cmake", backend=backend)
    return texts
