"""A copy of an installed tree that no longer needs the environment in which it was built."""

from __future__ import annotations

import os
import re
import shutil
import stat
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blasprobe import process
from blasprobe.binary import try_read
from blasprobe.caching import digest
from blasprobe.emit.bundle import ACTIVATE
from blasprobe.errors import BadInput, MachineFailed, ToolFailed, Unsuitable
from blasprobe.output import is_generated, unwritable
from blasprobe.scratch import scratch_folder
from blasprobe.trouble import trouble_in

SHIPPED_HOME = Path("lib/blasprobe")
# How a file of each kind names its own folder.
_OWN_FOLDER = {".cmake": "${CMAKE_CURRENT_LIST_DIR}", ".pc": "${pcfiledir}"}
_LARGEST_TEXT = 4 << 20


class Shipped(NamedTuple):
    changed: list[Path]  # within the tree
    still_tied: list[Path]  # text files of other kinds that name the environment


def ship(tree: Path, environment: Path, destination: Path) -> Shipped:
    """The copy holds the environment's libraries and headers, and finds them wherever it is."""
    _refuse_unfit(tree, environment, destination)
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(destination.parent) as scratch:
            copy = Path(shutil.copytree(tree, Path(scratch, "tree"), symlinks=True))
            shipped = _untie(copy, environment)
            if not shipped.changed:
                raise Unsuitable(
                    "nothing-to-ship",
                    f"nothing in {tree} refers to {environment}",
                    fix="name the environment that it was built in, as it was named to gen-env",
                )
            copy.replace(destination)
    except shutil.Error as error:
        source, _, cause = error.args[0][0]
        if trouble := trouble_in(1, cause):
            raise MachineFailed(f"copying {source} {trouble.cause}", fix=trouble.fix) from error
        raise BadInput(
            "file-unreadable",
            f"cannot copy {source}",
            evidence=[cause],
            fix="check its permissions",
        ) from error
    except OSError as error:
        raise unwritable(destination, error) from error
    return shipped


def _refuse_unfit(tree: Path, environment: Path, destination: Path) -> None:
    if not tree.is_dir():
        raise BadInput("path-missing", f"{tree} is not a folder", fix="name an installed prefix")
    if not is_generated(environment / ACTIVATE):
        message = f"{environment} is not an environment from gen-env"
        raise BadInput("path-missing", message, fix="correct --from")
    is_free = not os.path.lexists(destination) or (
        destination.is_dir() and not os.listdir(destination)
    )
    if not is_free or destination.resolve().is_relative_to(tree.resolve()):
        message = f"{destination} exists, or lies in {tree}"
        raise BadInput("output-exists", message, fix="name a new folder with -o")
    if os.path.lexists(tree / SHIPPED_HOME):
        message = f"{tree} already has {SHIPPED_HOME}"
        raise BadInput("output-exists", message, fix="install the project afresh, and ship that")


def _untie(root: Path, environment: Path) -> Shipped:
    own_files, home = list(_files(root)), root / SHIPPED_HOME
    left_out = shutil.ignore_patterns("pkgconfig", "cmake")
    for folder in ("lib", "include"):
        shutil.copytree(environment / folder, home / folder, symlinks=True, ignore=left_out)
    # Named by content, so that two packages on different backends can share a process.
    sonames: dict[str, str] = {}
    for path in list(_files(home / "lib")):
        if (binary := try_read(path)) and binary.soname:
            name = f"{path.stem}-{digest(path.read_bytes())[:8]}.so"
            sonames[binary.soname] = name
            _patch(path, "--set-soname", name)
            path.rename(path.with_name(name))
            path.symlink_to(name)
    for path in _files(home / "lib"):
        _relink(path, sonames, home / "lib")
    folders = sorted({str(Path(soname).parent.parent) for soname in sonames} | {str(environment)})
    mention = re.compile(
        b"(?:%s)(?![\\w.+-])" % b"|".join(re.escape(os.fsencode(f)) for f in folders)
    )
    shipped = Shipped([], [])
    for path in own_files:
        if _relink(path, sonames, home / "lib") or _rewrite(path, mention, home):
            shipped.changed.append(path.relative_to(root))
        elif mention.search(_text(path)):
            shipped.still_tied.append(path.relative_to(root))
    return shipped


def _files(root: Path) -> Iterator[Path]:
    return (path for path in sorted(root.rglob("*")) if stat.S_ISREG(path.lstat().st_mode))


def _relink(path: Path, sonames: dict[str, str], folder: Path) -> bool:
    binary = try_read(path)
    if not binary or not (needed := sonames.keys() & set(binary.needed)):
        return False
    _patch(path, *(word for old in needed for word in ("--replace-needed", old, sonames[old])))
    search = (*(binary.runpath or binary.rpath), f"$ORIGIN/{os.path.relpath(folder, path.parent)}")
    kind = ["--force-rpath"] if binary.rpath and not binary.runpath else []
    _patch(path, *kind, "--set-rpath", ":".join(filter(None, search)))
    return True


def _rewrite(path: Path, mention: re.Pattern[bytes], home: Path) -> bool:
    if path.suffix not in _OWN_FOLDER or not mention.search(text := _text(path)):
        return False
    relative = os.fsencode(f"{_OWN_FOLDER[path.suffix]}/{os.path.relpath(home, path.parent)}")
    mode = path.stat().st_mode
    path.unlink()  # it may be read-only
    path.write_bytes(mention.sub(lambda _: relative, text))
    path.chmod(mode)
    return True


def _text(path: Path) -> bytes:
    contents = path.read_bytes() if path.stat().st_size <= _LARGEST_TEXT else b""
    return b"" if b"\0" in contents else contents


def _patch(path: Path, *options: str) -> None:
    beside = shutil.which("patchelf", path=sysconfig.get_path("scripts"))
    if not (patchelf := beside or shutil.which("patchelf")):
        raise ToolFailed("tool-missing", "patchelf was not found", fix="pip install patchelf")
    mode = path.stat().st_mode
    path.chmod(mode | stat.S_IWUSR)
    process.run([patchelf, *options, path]).check(f"editing {path.name}")
    path.chmod(mode)
