"""Where things are kept between runs."""

from __future__ import annotations

import contextlib
import errno
import os
import tempfile
from pathlib import Path

from blasprobe.host import system


def digest(contents: bytes | memoryview) -> str:
    import hashlib  # it loads OpenSSL, which --help does without

    return hashlib.sha256(contents).hexdigest()


def cache_path(area: str, key: object, prefix: str = "") -> Path:
    """The cache's path for a key. Keys are told apart by their repr."""
    return cache_root() / area / (prefix + digest(ascii(key).encode())[:24])


def cache_root() -> Path:
    """The user's cache; with no home to write to, a private folder among the temporary ones."""
    if named := os.environ.get("XDG_CACHE_HOME", "").strip():  # on every system
        return Path(named, "blasprobe").absolute()
    import platformdirs

    with contextlib.suppress(RuntimeError):  # the user has no name, and so no home
        usual = platformdirs.user_cache_path("blasprobe", appauthor=False)
        if usual.is_absolute() and _can_hold_programs(usual):
            return usual
    return spare_root()


def spare_root() -> Path:
    """The user's private folder among the temporary ones."""
    spare = Path(tempfile.gettempdir(), f"blasprobe-cache-{system.user_id()}")
    spare.mkdir(0o700, exist_ok=True)
    if not system.is_private(spare):  # we run what is kept there
        raise PermissionError(errno.EACCES, "The cache folder is not private", str(spare))
    return spare


def _can_hold_programs(folder: Path) -> bool:
    return os.access(_nearest(folder), os.W_OK | os.X_OK) and not is_noexec(folder)


def is_noexec(folder: Path) -> bool:
    """Whether a folder, which need not exist yet, is on a file system mounted noexec."""
    return system.is_noexec(_nearest(folder))


def _nearest(folder: Path) -> Path:
    return next(filter(os.path.exists, (folder, *folder.parents)), folder)
