"""A prefix in which every build system finds one backend, and no other."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog, shim
from blasprobe.emit import bundle, headers, pkgconfig
from blasprobe.emit.activation import LINKERS, activation
from blasprobe.errors import BadInput
from blasprobe.model import Backend, Rival
from blasprobe.output import is_generated, present, write_files
from blasprobe.paths import refuse_unsafe
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

MODULEFILE = "modulefile"
LARGE_TEMPLATES = ("shim/startup.c", "shim/resolver.c", *bundle.HEADER_TEMPLATES)
_LINKER_NAMES = ("ld.bfd", "ld.gold", "ld.lld", "ld.mold")
_CONFIG_PACKAGES = {"OpenBLAS": "openblas", "CBLAS": "cblas", "LAPACKE": "lapacke"}
_VARYING = ("lib/lib*", "lib/pkgconfig/*", "lib/cmake/*/*", "include/*.h", "include/openblas/*")


class Names(NamedTuple):
    served: list[str]  # as after -l
    refused: dict[str, str]  # each with the reason


def write_environment(
    backend: Backend, folder: Path, toolchain: Toolchain, rivals: Sequence[Rival]
) -> Names:
    """`rivals` are the other libraries that a build could find on this machine."""
    refuse_folder(folder)
    bundle.refuse_unsafe_paths(backend)
    names = _names(backend, rivals)
    facade = catalog.facade_file(backend.interface or "lp64")
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(shim.facade_files, backend, folder / "lib", toolchain)
        files, identity = bundle.described(
            backend, headers.header_files(_headed(backend), toolchain)
        )
    libraries = building.result()
    if "include/cblas.h" in files:
        files["include/cblas.h"] += b'#include "openblas_config.h"\n'
    files |= {f"lib/{name}": code for name, code in libraries.items()}
    # As with a shared library, a linker tells by the content; under -static it then refuses.
    links = {f"lib/lib{name}.{end}": facade for name in names.served for end in ("so", "a")}
    texts = {
        f"lib/lib{name}.{end}": render("emit/refusal.ld", name=name, reason=reason)
        for name, reason in names.refused.items()
        for end in ("so", "a")
    }
    texts |= _headers(backend, set(files)) | _cmake_packages(backend, folder, names)
    searched = (*toolchain.library_folders, *(rival.path.parent for rival in rivals))
    texts[f"{LINKERS}/ld"] = render(
        "emit/ld.sh", folder=folder, searched=_outermost(searched), run_paths=backend.run_paths
    )
    links |= {f"{LINKERS}/{name}": "ld" for name in _LINKER_NAMES}
    links["lib64"] = "lib"  # where that is the system's folder, gcc tries it first
    required = [*(folder / "lib" / name for name in libraries), *_needed(backend)]
    values = {"backend": backend, "folder": folder, "identity": identity, "required": required}
    values |= activation(folder)._asdict()
    texts[MODULEFILE] = render("emit/modulefile", **values)
    texts[bundle.ACTIVATE] = render("emit/activate.sh", **values)
    files |= _pkgconfig(backend, folder) | {n: os.fsencode(text) for n, text in texts.items()}
    programs = [f"{LINKERS}/ld", *(f"lib/{name}" for name in libraries)]
    write_files(folder, files, programs, present(folder, *_VARYING), links)
    return names


def refuse_folder(folder: Path) -> None:
    refuse_unsafe([folder])
    if is_generated(folder / "backend.json") and not is_generated(folder / bundle.ACTIVATE):
        message = f"{folder} holds the files of another blasprobe command"
        raise BadInput("output-exists", message, fix="give the environment a folder of its own")


def _needed(backend: Backend) -> list[Path]:
    return [entry.file for entry in backend.link_line.needed]


def _names(backend: Backend, rivals: Sequence[Rival]) -> Names:
    """Another vendor's name leads to the facade too, unless its callers expect more than BLAS."""
    obstacles = pkgconfig.standard_names(backend)
    obstacles["openblas64_"] = obstacles["openblas64"]
    own = {path.resolve() for path in (*backend.libraries, *_needed(backend))}
    for rival in rivals:
        vendor, real = catalog.vendor(rival.vendor), rival.path.resolve()
        is_beside = vendor.id == backend.vendor and real.parent in {path.parent for path in own}
        if rival.name in obstacles or real in own or (is_beside and vendor.own_conventions):
            continue
        if vendor.own_conventions:
            obstacle: str | None = f"is not the {vendor.title} in {rival.path.parent}"
        elif bool(re.search("(?<!_lp)64", rival.name)) != (backend.interface == "ilp64"):
            obstacle = f"is {str(backend.interface).upper()}"
        else:
            obstacle = next((f"has no {a}" for a in rival.apis if a not in backend.apis), None)
        obstacles[rival.name] = obstacle
    refused = {name: f"the backend {backend.id} {why}" for name, why in obstacles.items() if why}
    return Names([name for name in obstacles if name not in refused], refused)


def _headed(backend: Backend) -> Backend:
    """Only OpenBLAS's own headers suit callers of these names. Another vendor's would promise its
    own types and conventions, so standard ones are generated."""
    return (
        backend if shim.function_routes(backend) else replace(backend, headers={}, include_dirs=())
    )


def _headers(backend: Backend, written: set[str]) -> dict[str, str]:
    """Those that would otherwise come from the system."""
    texts = {
        f"include/{api}.h": render(
            "emit/refusal.h", reason=f"the backend {backend.id} has no {api}"
        )
        for api in ("cblas", "lapacke")
        if api not in backend.apis
    }
    config = "include/openblas_config.h"
    if config not in written:
        homes = (path.with_name("openblas_config.h") for path in _headed(backend).headers.values())
        own = next(filter(os.path.isfile, homes), None)
        texts[config] = (
            headers.forwarding(backend, own) if own else render("emit/openblas_config.h")
        )
    for name in {*written, *texts} - {"backend.json", headers.MAIN}:
        base = name.removeprefix("include/")
        texts[f"include/openblas/{base}"] = render(
            "emit/forwarding.h", inclusion=f'#include "../{base}"'
        )
    return texts


def _pkgconfig(backend: Backend, folder: Path) -> dict[str, bytes]:
    obstacles = pkgconfig.standard_names(backend)
    for vendor in catalog.vendors().values():
        obstacles |= {name: f"is not reached through {name}" for name in vendor.pkgconfig_names}
    flags = [f"-I{folder}/include"], [f"-L{folder}/lib"]
    files = {
        f"{name}.pc": pkgconfig.package_file(backend, name, obstacle, folder)
        for name, obstacle in obstacles.items()
    }
    width = "64" * (backend.interface == "ilp64")
    files[pkgconfig.BACKEND_FILE] = pkgconfig.backend_file(
        backend, flags[0], [*flags[1], f"-lblas{width}"]
    )
    return {f"lib/pkgconfig/{name}": text for name, text in files.items()}


def _cmake_packages(backend: Backend, folder: Path, names: Names) -> dict[str, str]:
    texts = {}
    for package, library, reason in _packages(backend, names):
        values = {"package": package, "folder": folder, "library": library, "reason": reason}
        stem = f"lib/cmake/{package}/{package}Config"
        texts[f"{stem}.cmake"] = render("emit/Config.cmake", backend=backend, **values)
        texts[f"{stem}Version.cmake"] = render("emit/ConfigVersion.cmake", backend=backend)
    return texts


def _packages(backend: Backend, names: Names) -> Iterator[tuple[str, str, str | None]]:
    """Each with its library, and the reason if it is refused."""
    for package, name in _CONFIG_PACKAGES.items():
        for width in ("", "64"):
            yield package + width, name + width, names.refused.get(name + width)
    for vendor in catalog.vendors().values():
        for package in vendor.cmake_packages:
            yield package, "", f"the backend {backend.id} is reached as BLAS and LAPACK"


def _outermost(folders: Sequence[Path]) -> list[Path]:
    return sorted({f for f in folders if not any(other in f.parents for other in folders)})
