"""The target systems, and which of them a file or this machine belongs to."""

from __future__ import annotations

import functools
import os
import sys
from typing import TYPE_CHECKING

from blasprobe.core import Backend
from blasprobe.platforms.systems.base import System
from blasprobe.platforms.systems.linux import Linux, Musl
from blasprobe.platforms.systems.macos import MacOS
from blasprobe.platforms.systems.windows import Windows

if TYPE_CHECKING:
    from blasprobe.binary import Binary

__all__ = [
    "GLIBC",
    "MACOS",
    "MUSL",
    "SYSTEMS",
    "WINDOWS",
    "Linux",
    "MacOS",
    "Musl",
    "System",
    "Windows",
    "default_system",
    "system_of",
]

GLIBC, MUSL, WINDOWS, MACOS = SYSTEMS = (Linux(), Musl(), Windows(), MacOS())


@functools.cache
def default_system() -> System:
    """The system that blasprobe runs on, which is meant where no toolchain is at hand."""
    if system := {"win32": WINDOWS, "darwin": MACOS}.get(sys.platform):
        return system
    try:
        return GLIBC if os.confstr("CS_GNU_LIBC_VERSION") else MUSL
    except (ValueError, OSError):
        return MUSL


def system_of(file: Binary | Backend) -> System:
    """The system that a file is for; this machine's, if it may be for several."""
    return next((s for s in (default_system(), *SYSTEMS) if s.owns(file)), default_system())
