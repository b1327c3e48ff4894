"""Code that a program links whether or not it calls it: a constructor, and bare references."""

from __future__ import annotations

from collections.abc import Sequence

from blasprobe import catalog
from blasprobe.model import Backend, Variable
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

# An object, which a linker always takes whole, under a name that build systems take for a library.
STARTUP = "libblasprobe_startup.a"


def startup_source(
    backend: Backend | None = None,
    references: Sequence[str] = (),
    defaults: Sequence[Variable] = (),
) -> str:
    """It links to `references`, and sets those of `defaults` that are unset."""
    return render(
        "shim/startup.c",
        references=references,
        global_scope=backend.link_line.global_scope if backend else (),
        selector=backend and catalog.openmp_selector(backend),
        defaults=defaults,
    )


def startup_object(
    backend: Backend, references: Sequence[str], toolchain: Toolchain
) -> bytes | None:
    if references or backend.link_line.global_scope or catalog.openmp_selector(backend):
        return toolchain.compile(startup_source(backend, references))
    return None
