"""pkg-config files, for Meson, Autotools and Make."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

from blasprobe.emit import bundle as shared
from blasprobe.emit import headers
from blasprobe.emit.templating import render
from blasprobe.model import APIS, Backend
from blasprobe.toolchain import Toolchain

_BASE = "blasprobe"


def all_names() -> list[str]:
    """Every file that some run of gen-pkgconfig may write."""
    packages = [_BASE, *APIS, *(f"{api}64" for api in APIS)]
    return [*(f"{package}.pc" for package in packages), *shared.FILES]


def package_names(backend: Backend) -> list[str]:
    return [api + ("64" if backend.interface == "ilp64" else "") for api in backend.apis]


def pkgconfig_files(
    backend: Backend, toolchain: Toolchain, folder: Path, native_names: bool, width_asked: bool
) -> dict[str, bytes]:
    """Unless `width_asked`, an ILP64 backend answers only to names such as blas64."""
    bundle = shared.bundle(backend, toolchain, native_names)
    adapters = [str(folder / bundle.adapters)] if bundle.adapters else []
    includes = (folder / headers.FOLDER, *backend.include_dirs)
    texts = {
        _BASE: render(
            "backend.pc.j2",
            backend=backend,
            cflags=[*(f"-I{path}" for path in includes), *(f"-D{d}" for d in backend.definitions)],
            libs=_in_one_piece([*adapters, *bundle.adapter_flags, *backend.link_flags]),
        )
    }
    # A name that this backend cannot serve must fail, or the system's library would answer to it.
    requirements: dict[str, str] = {api: f"{backend.id}-has-no-{api}" for api in APIS}
    for api, package in zip(backend.apis, package_names(backend), strict=True):
        requirements[api] = _BASE if width_asked else f"{backend.id}-is-ILP64-so-use-{package}"
        requirements[package] = _BASE
    for package, requirement in requirements.items():
        texts[package] = render("api.pc.j2", backend=backend, name=package, requires=requirement)
    return {f"{package}.pc": text.encode() for package, text in texts.items()} | bundle.files


def _in_one_piece(flags: Sequence[str]) -> list[str]:
    """pkg-config and Meson reorder and merge libraries, but leave one linker option whole."""
    for_compiler = [flag for flag in flags if flag == "-no-pie"]
    rest = (flag for flag in flags if flag not in for_compiler)
    pieces = []
    # Run paths stay apart, for Meson to see that they must survive installation.
    for is_run_path, group in itertools.groupby(rest, lambda flag: flag.startswith("-Wl,-rpath,")):
        words = [flag.removeprefix("-Wl,") for flag in group]
        pieces += [f"-Wl,{word}" for word in (words if is_run_path else [",".join(words)])]
    return [*for_compiler, *pieces]
