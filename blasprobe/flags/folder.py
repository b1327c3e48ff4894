"""Where the files that a line names are kept."""

from __future__ import annotations

import os
import re
from pathlib import Path

from blasprobe.core import BadInput, Code
from blasprobe.host.cache import cache_root, spare_root
from blasprobe.host.system import plainer

# What sh, Make and a split at blanks all leave as it is.
_PLAIN = re.compile(r"(?:[\w/.,:+=@-]|(?<=\w)~|[^\x00-\xa0\s\udc80-\udcff])*")


def is_plain(word: object) -> bool:
    return bool(_PLAIN.fullmatch(str(word)))


def home() -> Path:
    """The folder of all lines: in the cache, or else among the temporary files."""
    causes = []
    for root in (cache_root, spare_root):
        try:
            folder = root() / "flags"
            folder.mkdir(parents=True, exist_ok=True)
            folder = Path(plainer(str(folder), blanks=True))
            if not is_plain(folder.as_posix()):
                causes.append(f"a shell would split or expand the path {folder.as_posix()!r}")
                continue
            if os.access(folder, os.W_OK | os.X_OK):
                return folder
            causes.append(f"cannot write to {folder}")
        except OSError as error:
            causes.append(f"cannot write to {error.filename}: {error.strerror}")
    raise BadInput(
        Code.OUTPUT_UNWRITABLE,
        "there is no place for the headers and adapters that the line names",
        evidence=dict.fromkeys(causes),
        fix="set XDG_CACHE_HOME to a folder that you can write to, with a plain name",
    )
