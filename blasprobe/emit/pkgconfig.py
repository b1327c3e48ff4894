"""pkg-config files, for Meson, Autotools and Make."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from blasprobe.emit import bundle as shared
from blasprobe.model import APIS, Backend
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

_BASE = "blasprobe"
BACKEND_FILE = f"{_BASE}.pc"
_LIBRARY = "blasprobe_backend"
_SCRIPT = f"lib{_LIBRARY}.a"


def all_names() -> list[str]:
    """Every file that some run of gen-pkgconfig may write."""
    packages = [_BASE, *APIS, *(f"{api}64" for api in APIS)]
    return [*(f"{package}.pc" for package in packages), _SCRIPT, *shared.FILES]


def _ending(backend: Backend) -> str:
    return "64" if backend.interface == "ilp64" else ""


def package_names(backend: Backend) -> list[str]:
    return [api + _ending(backend) for api in backend.apis]


def pkgconfig_files(
    backend: Backend, toolchain: Toolchain, folder: Path, native_names: bool, width_asked: bool
) -> dict[str, bytes]:
    """Unless `width_asked`, an ILP64 backend answers only to names such as blas64."""
    bundle = shared.bundle(backend, toolchain, native_names)
    flags = bundle.link_flags(backend, folder)
    inputs = [flag for flag in flags if flag.startswith(("/", "-l"))]
    texts = {
        _BASE: render(
            "backend.pc.j2",
            backend=backend,
            cflags=bundle.compile_flags(backend, folder),
            libs=[*_options([f for f in flags if f not in inputs]), f"-L{folder}", f"-l{_LIBRARY}"],
        )
    }
    # A name that this backend cannot serve must fail, or the system's library would answer to it.
    requirements: dict[str, str] = {
        api + ending: f"{backend.id}-has-no-{api}"
        for api in APIS
        for ending in ("", _ending(backend))
    }
    for api, package in zip(backend.apis, package_names(backend), strict=True):
        requirements[api] = _BASE if width_asked else f"{backend.id}-is-ILP64-so-use-{package}"
        requirements[package] = _BASE
    for package, requirement in requirements.items():
        texts[package] = render("api.pc.j2", backend=backend, name=package, requires=requirement)
    files = {f"{package}.pc": text.encode() for package, text in texts.items()}
    return files | {_SCRIPT: render("backend.ld.j2", inputs=inputs).encode()} | bundle.files


def _options(flags: Sequence[str]) -> list[str]:
    """Those that work from anywhere on the line, as one word: pkg-config would join several, and
    lose their quoting."""
    for_compiler = [flag for flag in flags if not flag.startswith("-Wl,")]
    words = (word for flag in flags if flag.startswith("-Wl,") for word in flag.split(",")[1:])
    placed = ("--push-state", "--pop-state", "--start-group", "--end-group")
    joined = ",".join(word for word in words if word not in placed)
    return [*for_compiler, *([f"-Wl,{joined}"] if joined else [])]
