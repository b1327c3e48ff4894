"""pkg-config files, for Meson, Autotools and Make."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from blasprobe.emit import bundle as shared
from blasprobe.link_line import LinkLine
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
    bundle = shared.make_bundle(backend, toolchain, native_names)
    inputs = [*([folder / bundle.adapters] if bundle.adapters else []), *backend.link_line.inputs]
    texts = {
        _BASE: render(
            "emit/backend.pc",
            backend=backend,
            cflags=bundle.compile_flags(backend, folder),
            libs=[
                *_options(backend.link_line, bundle.adapter_options),
                f"-L{folder}",
                f"-l{_LIBRARY}",
            ],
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
        texts[package] = render("emit/api.pc", backend=backend, name=package, requires=requirement)
    files = {f"{package}.pc": text.encode() for package, text in texts.items()}
    return files | {_SCRIPT: render("emit/backend.ld", inputs=inputs).encode()} | bundle.files


def _options(line: LinkLine, more: Sequence[str]) -> list[str]:
    """The linker's go in one word: pkg-config would join several, and lose their quoting."""
    words = [*more, *["--no-as-needed"] * line.keep_unused, *line.linker_options]
    words += (f"{option},{folder}" for option, folder in line.folder_options)
    return [*line.compiler_options, *([f"-Wl,{','.join(words)}"] if words else [])]
