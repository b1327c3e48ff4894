"""Everything that is built for a swap, and the order in which it is preloaded."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from blasprobe.preload.forwarder import FORWARDER, forwarder_files
from blasprobe.preload.plan import Swap
from blasprobe.preload.profiler import PROFILER, profiler
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

_STARTER = "libblasprobe_start.so"


class Built(NamedTuple):
    files: dict[str, bytes]
    preloads: list[str]  # some of their names


def build(swap: Swap, folder: Path, toolchain: Toolchain) -> Built:
    """They work only from `folder`."""
    files = forwarder_files(swap, folder, toolchain) if swap.forwarding else {}
    program, launcher = swap.program, swap.program and swap.program.launcher
    opened = program.serving if program and launcher and launcher.startup else []
    if swap.profiled:
        # Such a program's own route to its BLAS is going to lead to the profiler.
        behind = [folder / FORWARDER] * bool(files) + [provider.file.path for provider in opened]
        files[PROFILER] = profiler(program, behind if opened else [], toolchain)
    if opened and launcher:
        files[launcher.startup] = render(
            f"preload/{launcher.startup}",
            library=PROFILER if swap.profiled else FORWARDER,
            profiled=swap.profiled,
            suffix=next((b.spelling.fortran_suffix[1:] for b in opened[0].in_use), ""),
        ).encode()
        source = render("preload/add_startup.c", launcher=launcher, path=folder / launcher.startup)
        files[_STARTER] = toolchain.link({"start.c": source}, "-shared", "-fPIC", "-s", "-ldl")
    return Built(files, [name for name in (PROFILER, FORWARDER, _STARTER) if name in files])
