"""What every build-system generator writes beside its own files."""

from __future__ import annotations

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


def bundle(
    backend: Backend, toolchain: Toolchain, native_names: bool, adapt_returns: bool = True
) -> Bundle:
    refuse_unsafe([*backend.libraries, *backend.support_libraries, *backend.include_dirs])
    files = headers.header_files(backend, native_names)
    files["backend.json"] = document.dumps([backend], backend.findings).encode()
    archive, flags = None, tuple[str, ...]()
    if not native_names:
        archive, flags = adapters.adapters_for(backend, toolchain, adapt_returns)
    return Bundle(files | ({adapters.FILE: archive} if archive else {}), flags)
