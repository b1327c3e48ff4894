"""The builder: it compiles the runtime for one backend, checks it and installs it."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from blasprobe.ad_runtime import manifest, self_check
from blasprobe.ad_runtime.codegen import sources as codegen
from blasprobe.ad_runtime.compiler import Compiler, Progress, alone_with, user_flags
from blasprobe.ad_runtime.enzyme import enzyme_files
from blasprobe.ad_runtime.manifest import Manifest
from blasprobe.ad_runtime.table import PYTHON_RULES, RULES
from blasprobe.binary import read_binary
from blasprobe.core import Backend, BadInput
from blasprobe.generate.bundle import make_bundle
from blasprobe.harness import Workshop
from blasprobe.host import output
from blasprobe.host.cache import digest
from blasprobe.host.inputs import stamp
from blasprobe.host.scratch import scratch_folder
from blasprobe.platforms.toolchain import Toolchain
from blasprobe.shim import LOADER

Files = dict[str, bytes]

_NATIVE = Path(__file__).parent / "native"


@dataclass(frozen=True)
class BuiltRuntime:
    """The runtime that `build` left in its folder."""

    manifest: Manifest
    reused: bool


def build(
    backend: Backend, toolchain: Toolchain, folder: Path, progress: Progress = lambda *_: None
) -> BuiltRuntime:
    """Install the whole runtime in `folder`, unless the very same one is already there."""
    return Recipe(backend, toolchain).install(folder, progress)


class Recipe:
    """All that goes into a runtime. One `for_python` has nothing that only C or Enzyme calls."""

    def __init__(self, backend: Backend, toolchain: Toolchain, for_python: bool = False) -> None:
        self._backend, self._toolchain = backend, toolchain
        self._compiler = Compiler(toolchain)
        self._bundle = make_bundle(backend, toolchain, native_names=True)
        self._sources = _rule_sources(for_python) | _encoded(codegen.backend_headers(backend))
        self._sources |= {name: self._bundle.files[name] for name in self._bundle.libraries}
        self._installed = {"backend.json": self._bundle.files["backend.json"]}
        if not for_python:
            front_ends, headers = enzyme_files(backend)
            self._sources |= front_ends
            self._installed |= headers | _encoded(codegen.package_files(backend, toolchain.linker))
            self._installed["include/blasprobe_ad.h"] = self._sources["blasprobe_ad.h"]
        self._flags = (*user_flags("CFLAGS"), *user_flags("LDFLAGS"))
        facts = [self._compiler.identity, toolchain.cc, self._flags, self._bundle.line]
        facts += map(stamp, backend.libraries)
        self.fingerprint = _fingerprint(self._sources | self._installed, facts)

    def found_in(self, folder: Path) -> Manifest | None:
        """The manifest in this folder, if it is that of this very runtime."""
        earlier = _manifest_in(folder)
        if not earlier or earlier.fingerprint != self.fingerprint or not earlier.is_intact(folder):
            return None
        return earlier if earlier.checked or self._toolchain.runner is None else None

    def install(self, folder: Path, progress: Progress) -> BuiltRuntime:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise output.unwritable(folder, error) from error
        # The lock is in the cache, so that a killed build leaves nothing in the user's folder.
        with alone_with(folder.resolve()):
            output.recover(folder)
            if same := self.found_in(folder):
                return BuiltRuntime(same, reused=True)
            earlier, backend = _manifest_in(folder), self._backend
            owned = set(earlier.digests if earlier else ())  # ours to replace, even if damaged
            names = {*self._installed, manifest.LIBRARY, manifest.NAME}
            output.refuse_foreign(folder, names - owned)
            with scratch_folder() as scratch:
                workshop = Workshop(self._toolchain, scratch)
                library = self._link(workshop, progress)
                may_run = self._toolchain.runner is not None
                served_by = (
                    self_check.run(backend, workshop, library, self._flags) if may_run else {}
                )
                files = self._installed | {manifest.LIBRARY: library.read_bytes()}
            digests = {name: digest(contents) for name, contents in files.items()}
            symbols = codegen.kernel_symbols(backend)
            record = Manifest(
                backend.id, backend.machine, self.fingerprint, symbols, served_by, digests
            )
            files[manifest.NAME] = record.dumps()
            output.write_files(folder, files, executable=[manifest.LIBRARY], owned=owned)
        return BuiltRuntime(record, reused=False)

    def _link(self, workshop: Workshop, progress: Progress) -> Path:
        folder, linker = workshop.folder, self._toolchain.linker
        for name, contents in self._sources.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
        objects = self._compiler.objects(self._sources, folder, progress)
        # A static backend's names stay inside, where they can neither replace nor be replaced by
        # those of another BLAS in the process.
        (exports,) = linker.exports(["blasprobe_*"]).items()
        name = Path(manifest.LIBRARY).name
        words = [*linker.shared, *linker.soname(name), *linker.bind_now]
        words += [*linker.source(workshop.write(*exports)), *map(str, objects)]
        words += self._bundle.link_flags(folder)
        # After the backend, so that the loader relocates libm before a library that uses it
        # unannounced.
        words += [*linker.dlopen_library, *linker.thread_library, *linker.math_library]
        words += linker.keeping(*map(str, _companions(self._backend, self._toolchain)))
        linked = workshop.cc(name, *self._flags, *words)
        linked.check("linking the runtime", "check CFLAGS and LDFLAGS")
        return folder / name


def _encoded(texts: Mapping[str, str]) -> Files:
    return {name: os.fsencode(text) for name, text in texts.items()}


def _rule_sources(for_python: bool) -> Files:
    """The sources that are the same for every backend."""
    rules = PYTHON_RULES if for_python else RULES
    exported = [rule for rule in rules if not for_python or rule.family in self_check.FAMILIES]
    texts = codegen.rule_sources(rules, exported) | {LOADER.name: LOADER.read_text("utf-8")}
    for path in filter(Path.is_file, _NATIVE.rglob("*")):
        if text := codegen.instantiating(path.read_text("utf-8"), rules):
            texts[path.relative_to(_NATIVE).as_posix()] = text
    return _encoded(texts)


def _fingerprint(files: Files, facts: list[object]) -> str:
    digests = sorted((name, digest(contents)) for name, contents in files.items())
    return digest(ascii((digests, facts)).encode())


def _manifest_in(folder: Path) -> Manifest | None:
    try:
        return manifest.load(folder)
    except BadInput:
        return None


def _companions(backend: Backend, toolchain: Toolchain) -> list[Path]:
    """The libraries that the backend finds through its run path.

    Unless the runtime names these too, a user's linker does not find them, as with the libgfortran
    beside NumPy 1.26's OpenBLAS.
    """
    folders = [f for f in backend.run_paths if f.resolve() not in toolchain.library_folders]
    found = list(backend.libraries) if backend.linkage == "shared" else []
    for library in found:
        for name in read_binary(library).needed:
            beside = (folder / name for folder in folders if (folder / name).is_file())
            found += [path for path in itertools.islice(beside, 1) if path not in found]
    own = {path.resolve() for path in backend.libraries}
    return [path for path in found if path.resolve() not in own]
