"""Writing generated files without ever losing one that someone else wrote."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from blasprobe.binary import map_file
from blasprobe.document import MARK
from blasprobe.errors import BadInput

__all__ = ["MARK", "is_generated", "refuse_foreign", "unwritable", "write_files"]


def is_generated(path: Path) -> bool:
    try:
        return map_file(path).find(MARK.encode()) >= 0
    except OSError:
        return False


def refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    for path in (folder / name for name in names):
        empty = os.path.isfile(path) and not os.path.getsize(path)  # as from mktemp
        if os.path.lexists(path) and not empty and not is_generated(path):
            raise BadInput(
                "output-exists",
                f"{path} exists, and blasprobe did not generate it",
                fix="choose another place with -o, or move that file away",
            )


def unwritable(folder: Path, error: OSError) -> BadInput:
    in_the_way = isinstance(error, FileExistsError | NotADirectoryError)
    cause = "a file is in the way of a folder" if in_the_way else error.strerror
    return BadInput(
        "output-unwritable",
        f"cannot write to {folder}: {cause}",
        fix="choose a folder that you can write to, with -o",
    )


def write_files(
    folder: Path,
    files: Mapping[str, bytes],
    executable: Collection[str] = (),
    obsolete: Iterable[str] = (),
    links: Mapping[str, str] = {},
) -> None:
    """Replace each file and symbolic link atomically, and none unless all can be.

    Files named in `obsolete` are removed if an earlier run wrote them and this one does not.
    """
    links_due = {name: to for name, to in links.items() if _link_target(folder / name) != to}
    refuse_foreign(folder, [*files, *links_due])
    staged: dict[Path, Path] = {}

    def stage(path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        return staged.setdefault(path, path.with_name(f".blasprobe-{os.urandom(6).hex()}.tmp"))

    try:
        unused = set(obsolete).difference(files, links)
        left_over = [folder / name for name in unused if is_generated(folder / name)]
        for name, contents in files.items():
            path = folder / name
            # An untouched file does not make the user's build start over.
            same = path.exists() and path.read_bytes() == contents
            if same and (name not in executable or os.access(path, os.X_OK)):
                continue
            mode = 0o777 if name in executable else 0o666
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(stage(path), flags, mode), "wb") as stream:
                stream.write(contents)
        for name, target in links_due.items():
            stage(folder / name).symlink_to(target)
        for path, temporary in staged.items():
            temporary.replace(path)
        for path in left_over:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(folder, error) from error
    finally:
        for temporary in staged.values():
            with contextlib.suppress(OSError):
                temporary.unlink()


def present(folder: Path, *patterns: str) -> list[str]:
    """The names in `folder` that match."""
    return [str(path.relative_to(folder)) for pattern in patterns for path in folder.glob(pattern)]


def _link_target(path: Path) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None
