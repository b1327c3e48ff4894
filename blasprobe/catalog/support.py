"""The runtimes that a BLAS may need beside itself, from support.toml."""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from blasprobe.model import Threading


class Runtime(NamedTuple):
    role: str
    libraries: Sequence[str]  # as after -l
    sonames: Sequence[str]  # for when the development files are absent
    install: str
    marks: Sequence[str] = ()  # how the names of its symbols begin
    threading: Threading | None = None
    exclusive: bool = False


@functools.cache
def runtimes() -> tuple[Runtime, ...]:
    tables = tomllib.loads(Path(__file__).with_name("support.toml").read_text())["runtime"]
    return tuple(Runtime(**table) for table in tables)


def runtime_used_by(
    imports: Iterable[str], *, threaded: bool = False
) -> tuple[Runtime, str] | None:
    """The first runtime, or threading runtime, that these imports point to, with the symbol."""
    names = sorted(imports)
    for runtime in runtimes():
        if runtime.threading or not threaded:
            marks = tuple(runtime.marks)
            if symbol := next((name for name in names if name.startswith(marks)), None):
                return runtime, symbol
    return None
