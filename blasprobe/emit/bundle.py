"""What every build-system generator writes beside its own files."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from blasprobe import document
from blasprobe.emit import adapters, headers
from blasprobe.model import Backend
from blasprobe.paths import refuse_unsafe
from blasprobe.toolchain import Toolchain

FILES = ("backend.json", adapters.FILE, *headers.FILES)


class Bundle(NamedTuple):
    files: dict[str, bytes]
    adapter_flags: tuple[str, ...]

    @property
    def adapters(self) -> str | None:
        return adapters.FILE if adapters.FILE in self.files else None

    def compile_flags(self, backend: Backend, folder: Path) -> list[str]:
        """Once it is written to `folder`."""
        includes = (folder / headers.FOLDER, *backend.include_dirs)
        return [*(f"-I{path}" for path in includes), *(f"-D{name}" for name in backend.definitions)]

    def link_flags(self, backend: Backend, folder: Path) -> list[str]:
        archive = [str(folder / self.adapters)] if self.adapters else []
        return [*archive, *self.adapter_flags, *backend.link_flags]


def bundle(
    backend: Backend, toolchain: Toolchain, native_names: bool, adapt_returns: bool = True
) -> Bundle:
    refuse_unsafe([*backend.libraries, *backend.support_libraries, *backend.include_dirs])
    files = headers.header_files(
        backend, toolchain, native_names, native_names or not adapt_returns
    )
    files["backend.json"] = document.dumps([backend], backend.findings).encode()
    archive, flags = None, tuple[str, ...]()
    if not native_names:
        archive, flags = adapters.adapters_for(backend, toolchain, adapt_returns)
    return Bundle(files | ({adapters.FILE: archive} if archive else {}), flags)
