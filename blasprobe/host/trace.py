"""The trace of commands that BLASPROBE_DEBUG=1 writes to stderr."""

from __future__ import annotations

import functools
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from blasprobe.host import system

if TYPE_CHECKING:
    import logging


def is_debugging() -> bool:
    return os.environ.get("BLASPROBE_DEBUG", "").strip().lower() not in ("", "0", "false", "no")


@functools.cache
def _logger() -> logging.Logger:
    import logging

    logger = logging.getLogger("blasprobe")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(logging.StreamHandler())
    logger.propagate = False
    return logger


def kept_folder(parent: Path | None = None) -> Path:
    """A temporary folder that is never removed, so that the traced commands can be repeated."""
    return Path(tempfile.mkdtemp(dir=_kept_root(str(parent or tempfile.gettempdir()))))


@functools.cache
def _kept_root(parent: str) -> str:
    root = tempfile.mkdtemp(prefix="blasprobe-debug-", dir=parent)
    _logger().debug("# the files of these commands are kept in %s", system.join_words([root]))
    return root


def trace_remark(text: str) -> None:
    """Logs a comment, which a shell that repeats the trace skips."""
    if is_debugging():
        _logger().debug("# %s", " ".join(text.splitlines()))


def trace_command(
    words: Sequence[str], env: Mapping[str, str], cwd: Path | None = None, stdin: str = ""
) -> None:
    """Logs a line that a shell can repeat. It has only the variables that differ from our own."""
    if not is_debugging():
        return
    changes = [word for name in os.environ if name not in env for word in ("-u", name)]
    changes += [f"{name}={value}" for name, value in env.items() if os.environ.get(name) != value]
    line = system.join_words(["env", *changes, *words] if changes else words)
    if stdin:
        saved = kept_folder() / "stdin"
        saved.write_bytes(os.fsencode(stdin))
        line += f" < {system.join_words([str(saved)])}"
    if cwd:
        line = f"(cd {system.join_words([str(cwd)])} && {line})"
    _logger().debug("%s", line)
