"""Shared libraries that are linked through another file: an import library, or a text stub."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from blasprobe import catalog
from blasprobe.binary import Binary
from blasprobe.detect.search import library_names
from blasprobe.host.cache import cache_root
from blasprobe.host.store import store
from blasprobe.platforms import Loaded, Loader, Reason
from blasprobe.platforms.imports import Contents, Library, imports_for
from blasprobe.platforms.toolchain import Toolchain


def shared_files(binaries: Mapping[Path, Binary]) -> tuple[list[Path], list[Loaded]]:
    """The files that a program will load for these, and each DLL that is not to be found."""
    files, absent = [], []
    for path, binary in binaries.items():
        if binary.kind == "shared" and not binary.is_stub:
            files.append(path)
        elif binary.kind == "import-library":
            if dll := imports_for(binary.format).library_behind(path, binary):
                files.append(dll)
            else:
                user = Loaded(str(path), binary, path, Reason("given"))
                absent.append(
                    Loaded(binary.soname or "a DLL", None, None, Reason("not found"), user)
                )
    return list(dict.fromkeys(files)), absent


def load_dlls(
    dlls: Sequence[Path], vendor: str, loader: Loader, toolchain: Toolchain
) -> tuple[list[Loaded], list[Path]]:
    """All that a program needs beside it for these DLLs, and the folders in which that lies."""
    folders = list(dict.fromkeys(path.parent for path in dlls))
    loaded = loader.load(dlls, folders)
    if not all(entry.binary for entry in loaded) and toolchain.has_compiler:
        folders += toolchain.library_folders  # a cross compiler keeps its runtimes there
        loaded = loader.load(dlls, folders)
    if dlls and (pattern := catalog.vendor(vendor).opens):
        opened = [folders[0] / n for n in library_names(folders[0]) if re.search(pattern, n)]
        # The processor and its variables decide which it opens, so their needs may not matter.
        extra = loader.load(
            [path for path in opened if loader.system.is_shared(path.name)], folders
        )
        loaded += (entry for entry in extra if entry.binary)
    own = (e.path for e in loaded if e.path and e.binary and not e.reason.is_systems)
    return loaded, list(dict.fromkeys(path.parent for path in own))


def stubs_for(binaries: Mapping[Path, Binary], toolchain: Toolchain) -> dict[Path, Path]:
    """For each such library, the import library that came with it, or a stub in the cache."""
    imports = imports_for(toolchain.system.format)
    own = {
        binary.soname.lower(): path
        for path, binary in binaries.items()
        if binary.kind == "import-library" and binary.soname
    }
    return {
        library.path: own.get(library.path.name.lower()) or _stored(library, toolchain)
        for library in map(Library._make, binaries.items())
        if imports.needs_stub(library)
    }


def _stored(library: Library, toolchain: Toolchain) -> Path:
    stem, archive = "libblasprobe_stub", toolchain.linker.archive_file("blasprobe_stub")
    imports = imports_for(toolchain.system.format)
    files = imports.files(toolchain.machine, Contents(libraries=[library]), stem, archive)
    parent = cache_root() / "stubs"
    parent.mkdir(parents=True, exist_ok=True)
    return store(parent, library.path.stem, files) / next(iter(files))
