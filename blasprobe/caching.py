"""Where things are kept between runs."""

from __future__ import annotations

import hashlib
from pathlib import Path


def digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()


def cache_path(area: str, key: object, prefix: str = "") -> Path:
    """One place for each key, which is told apart by its repr."""
    import platformdirs

    name = prefix + digest(ascii(key).encode())[:24]
    return platformdirs.user_cache_path("blasprobe").absolute() / area / name
