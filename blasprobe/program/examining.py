"""From a command's name to the `Program` that it would be here."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Literal

from blasprobe.binary import Loader
from blasprobe.model import Target
from blasprobe.program import launch, providers, python, uses
from blasprobe.program.records import Program


def examine(name: str | Path, target: Target, *, preloads: bool = True) -> Program:
    """An executable, a script, a shared library or a Python interpreter, as it would load here.

    The program itself never runs. Unless `target` forbids it, the libraries that serve it are
    probed in a child process, and a version manager's shim is asked where Python is.
    Without `preloads`, LD_PRELOAD is taken to be empty.
    """
    named = launch.locate(name)
    path, binary = launch.executable_of(named, may_ask=target.run)
    loader = Loader.here(binary.machine, target.sysroot)
    if not preloads:
        loader = replace(loader, preload=())
    loaded = loader.start(path)
    loader = replace(loader, program=loaded[0])
    kind: Literal["executable", "library", "python"]
    kind = "library" if binary.kind == "shared" else "executable"
    folders = []
    if python.is_interpreter(binary):
        kind = "python"
        script = None if named == path or launch.is_named_python(named) else named
        folders = python.search_path(path, binary, script)
    modules = uses.load_modules(loader, loaded, python.libraries_in(folders))
    bound = tuple(uses.bind(loaded, modules))
    return Program(
        named,
        path,
        binary,
        kind,
        loader,
        tuple(loaded),
        tuple(modules),
        tuple(folders),
        bound,
        providers.identify(bound, target),
    )
