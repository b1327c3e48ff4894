"""Writing generated files without ever losing one that someone else wrote."""

from __future__ import annotations

import contextlib
import os
import secrets
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from blasprobe.document import MARK
from blasprobe.errors import BadInput

__all__ = ["MARK", "is_generated", "write_files"]

_LARGEST = 64 << 20


def is_generated(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _LARGEST and MARK.encode() in path.read_bytes()


def write_files(
    folder: Path,
    files: Mapping[str, bytes],
    executable: Collection[str] = (),
    obsolete: Iterable[str] = (),
) -> None:
    """Replace each file atomically, and none unless all can be.

    Files named in `obsolete` are removed if an earlier run wrote them and this one does not.
    """
    staged: dict[Path, Path] = {}
    try:
        for name in files:
            path = folder / name
            if os.path.lexists(path) and not is_generated(path):
                raise BadInput(
                    "output-exists",
                    f"{path} exists, and blasprobe did not generate it",
                    fix="choose another place with -o, or move that file away",
                )
        for name, contents in files.items():
            path = folder / name
            # An untouched file does not make the user's build start over.
            same = path.exists() and path.read_bytes() == contents
            if same and (name not in executable or os.access(path, os.X_OK)):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.with_name(f".blasprobe-{secrets.token_hex(6)}.tmp")
            mode = 0o777 if name in executable else 0o666
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(staged[path], flags, mode), "wb") as stream:
                stream.write(contents)
        for path, temporary in staged.items():
            temporary.replace(path)
        for name in obsolete:
            if name not in files and is_generated(folder / name):
                (folder / name).unlink(missing_ok=True)
    except OSError as error:
        in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
        cause = "a file is in the way of a folder" if in_the_way else error.strerror
        raise BadInput(
            "output-unwritable",
            f"cannot write to {folder}: {cause}",
            fix="choose a folder that you can write to, with -o",
        ) from error
    finally:
        for temporary in staged.values():
            with contextlib.suppress(OSError):
                temporary.unlink()
