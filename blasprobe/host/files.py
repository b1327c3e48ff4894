"""Reading a file that may be large, or may be no regular file at all."""

from __future__ import annotations

import errno
import mmap
import os
import stat
from pathlib import Path

from blasprobe.host import inputs, system


def map_file(path: Path | str) -> mmap.mmap | bytes:
    inputs.consulted(path)
    descriptor = system.open_to_read(path)
    try:
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            raise OSError(errno.EISDIR, "it is a folder")
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) if status.st_size else b""
    finally:
        os.close(descriptor)
