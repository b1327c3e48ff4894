"""What every build-system generator writes beside its own files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from blasprobe import catalog, document, shim
from blasprobe.caching import digest
from blasprobe.emit import headers
from blasprobe.errors import BadInput
from blasprobe.model import Backend
from blasprobe.output import is_generated
from blasprobe.paths import refuse_unsafe
from blasprobe.toolchain import Toolchain

FILES = ("backend.json", shim.ADAPTERS, *headers.FILES)


class Bundle(NamedTuple):
    files: dict[str, bytes]
    adapter_options: tuple[str, ...]  # for the linker
    identity: str  # equal for bundles that may stand in for each other

    @property
    def adapters(self) -> str | None:
        return shim.ADAPTERS if shim.ADAPTERS in self.files else None

    @property
    def adapter_flags(self) -> list[str]:
        return [f"-Wl,{','.join(self.adapter_options)}"] if self.adapter_options else []

    def compile_flags(self, backend: Backend, folder: Path) -> list[str]:
        """Once it is written to `folder`."""
        includes = (folder / headers.FOLDER, *backend.include_dirs)
        return [*(f"-I{path}" for path in includes), *(f"-D{name}" for name in backend.definitions)]

    def link_flags(self, backend: Backend, folder: Path) -> list[str]:
        archive = [str(folder / self.adapters)] if self.adapters else []
        return [*archive, *self.adapter_flags, *backend.link_flags]


def make_bundle(
    backend: Backend, toolchain: Toolchain, native_names: bool, adapt_returns: bool = True
) -> Bundle:
    refuse_unsafe([*backend.libraries, *backend.support_libraries, *backend.include_dirs])
    native_returns = native_names or not adapt_returns
    linked = ascii((backend.libraries, backend.spelling, native_names, native_returns))
    identity = f"{backend.id} ({digest(linked.encode())[:12]})"
    files = headers.header_files(backend, toolchain, native_names, native_returns)
    files[headers.MAIN] += f"/* {identity} */\n".encode()
    files["backend.json"] = document.dumps([backend], backend.findings).encode()
    caller = backend if native_returns else shim.as_standard(backend)
    caller = replace(caller, spelling=backend.spelling if native_names else catalog.STANDARD)
    archive, flags = shim.adapters_for(backend, shim.routes_from(caller, backend), toolchain)
    return Bundle(files | ({shim.ADAPTERS: archive} if archive else {}), flags, identity)


def refuse_mixing(folder: Path, files: Mapping[str, bytes], neighbour: str) -> None:
    """Two generators may share a folder, and so its headers and adapters, only for one backend."""
    header = folder / headers.MAIN
    if is_generated(folder / neighbour) and is_generated(header):
        old, new = (text.splitlines()[-1] for text in (header.read_bytes(), files[headers.MAIN]))
        if old != new:
            raise BadInput(
                "output-exists",
                f"{folder / neighbour} was generated for another backend, and shares these files",
                fix="choose another folder with -o, or empty this one first",
            )
