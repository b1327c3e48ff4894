"""macOS's loader. The system's own libraries have no files: they are in its shared cache."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from blasprobe.binary import Binary, try_read
from blasprobe.platforms.loaders.base import Loader
from blasprobe.platforms.loaders.records import Loaded, Reason, Source
from blasprobe.platforms.systems import MACOS

_SYSTEM_FOLDERS = ("/usr/lib/", "/System/")
_FRAMEWORK = re.compile(r"(?:^|/)(([^/]+)\.framework/(?:Versions/[^/]+/)?\2(?:_\w+)?)$")
# Those in the cache that a program may also reach through a run path or a fallback.
_CACHED = re.compile(r"lib(System|c\+\+(abi)?|objc|z|bz2|iconv|swift\w+)(\.\w+)?\.dylib")
_PARTS = dict.fromkeys(("Accelerate", "vecLib"), ("libblas.dylib", "liblapack.dylib"))
_OLD_FALLBACKS = {False: ("/usr/local/lib", "/usr/lib"), True: ("/Library/Frameworks",)}


def _listed(variable: str) -> tuple[str, ...]:
    return tuple(filter(None, os.environ.get(variable, "").split(os.pathsep)))


@dataclass(frozen=True)
class Dyld(Loader):
    system = MACOS

    framework_path: tuple[str, ...] = ()
    fallback_library_path: tuple[str, ...] = ()
    fallback_framework_path: tuple[str, ...] = ()

    @classmethod
    def here(cls, machine: str, sysroot: Path | None = None) -> Loader:
        return cls(
            machine,
            _listed("DYLD_LIBRARY_PATH"),
            sysroot or Path("/"),
            framework_path=_listed("DYLD_FRAMEWORK_PATH"),
            fallback_library_path=_listed("DYLD_FALLBACK_LIBRARY_PATH"),
            fallback_framework_path=_listed("DYLD_FALLBACK_FRAMEWORK_PATH"),
        )

    @property
    def default_folders(self) -> list[Path]:
        return [self.root / "usr/lib"]

    def _key(self, name: str, parent: Loaded | None) -> str:
        if name.startswith("@loader_path/") and parent:
            return str(self._expand(name, parent)[0])
        return name

    def advice(self, entry: Loaded, found: Path | None) -> str:
        user = Path(entry.parent.name).name if entry.parent else "FILE"
        if entry.name.startswith("@rpath/"):
            words = ["-add_rpath", str(found.parent) if found else "FOLDER", user]
        else:
            words = ["-change", entry.name, str(found) if found else "PATH", user]
        command = shlex.join(["install_name_tool", *words])
        return f"run {command}" if found else f"install it, or name its place with {command}"

    def intruders(self, entry: Loaded) -> list[Loaded]:
        """dyld goes by a file's name alone, and a Mac's disk by default ignores case."""
        parts = _PARTS.get(entry.name.rpartition("/")[2], ()) if entry.reason.is_systems else ()
        folders = [Path(folder) for folder in self.library_path if parts and os.path.isdir(folder)]
        paths = (p for f in folders for p in sorted(f.glob("*")) if p.name.lower() in parts)
        return [
            Loaded(path.name, binary, path, Reason("DYLD_LIBRARY_PATH"), entry)
            for path in paths
            if (binary := try_read(path, self.machine)) and self.can_open(binary)
        ]

    def _passes_over(self, binary: Binary | None) -> bool:
        return True

    def _not_found(self, name: str, parent: Loaded | None, refused: Loaded | None) -> Loaded:
        is_cached = name.startswith(_SYSTEM_FOLDERS)
        if not is_cached and _CACHED.fullmatch(name.rpartition("/")[2]):
            folders = (path.parent for path, _ in self.candidates(name, parent))
            is_cached = any(folder.as_posix().startswith("/usr/lib") for folder in folders)
        if is_cached:
            return Loaded(name, None, None, Reason("the system"), parent)
        return super()._not_found(name, parent, refused)

    def candidates(
        self, name: str, parent: Loaded | None, rpath: Sequence[Path] = ()
    ) -> Iterator[tuple[Path, Reason]]:
        framework = _FRAMEWORK.search(name)
        leaf = framework[1] if framework else name.rpartition("/")[2]

        def within(folders: Sequence[str], source: Source) -> Iterator[tuple[Path, Reason]]:
            for folder in folders:
                paths = self._expand(f"{folder}/{leaf}", self.program)
                yield from ((path, Reason(source)) for path in paths)

        if framework:
            yield from within(self.framework_path, "DYLD_FRAMEWORK_PATH")
        else:
            yield from within(self.library_path, "DYLD_LIBRARY_PATH")
        if name.startswith(_SYSTEM_FOLDERS):
            file = self.root / name.lstrip("/")
            stub = Path(f"{str(file).removesuffix('.dylib')}.tbd")  # as an SDK has it
            yield from ((path, Reason("the system")) for path in (file, stub))
            return
        yield from self._as_named(name, parent, rpath)
        main = self.program or (parent.lineage()[-1] if parent else None)
        if framework and self.fallback_framework_path:
            yield from within(self.fallback_framework_path, "DYLD_FALLBACK_FRAMEWORK_PATH")
        elif not framework and self.fallback_library_path:
            yield from within(self.fallback_library_path, "DYLD_FALLBACK_LIBRARY_PATH")
        elif not (main and main.binary and main.binary.skips_default_folders):
            yield from within(_OLD_FALLBACKS[bool(framework)], "default folder")

    def _as_named(
        self, name: str, parent: Loaded | None, rpath: Sequence[Path]
    ) -> Iterator[tuple[Path, Reason]]:
        if not name.startswith("@rpath/"):
            yield from ((path, Reason("named by path")) for path in self._expand(name, parent))
            return
        rest = name.removeprefix("@rpath/")
        for owner in self._requesters(parent):
            if owner.binary:
                reason = Reason("LC_RPATH", Path(owner.name).name)
                for text in owner.binary.rpath:
                    yield from ((path, reason) for path in self._expand(f"{text}/{rest}", owner))
        yield from ((folder / rest, Reason("LC_RPATH", "the program")) for folder in rpath)

    def _expand(self, text: str, owner: Loaded | None) -> list[Path]:
        token, _, rest = text.partition("/")
        if token == "@executable_path":
            main = self.program.binary if self.program else None
            return [main.path.parent / rest] if main and main.kind == "executable" else []
        if token == "@loader_path":  # dyld knows each file by its real path
            return [owner.binary.path.parent / rest.lstrip("/")] if owner and owner.binary else []
        if not token and self.root != Path("/"):
            return [self.root / text.lstrip("/"), Path(text)]
        return [Path(text)]
