"""The self-check: known derivatives that a new runtime must get right before it is installed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from blasprobe.ad_runtime.manifest import LIBRARY
from blasprobe.core import Backend, Code, ToolFailed
from blasprobe.harness import PLUGIN_HOST, Workshop

FAMILIES = ("dotc", "nrm2", "gemm", "gesv", "heev", "gesdd")  # those that it calls


def run(
    backend: Backend, workshop: Workshop, library: Path, flags: Sequence[str]
) -> dict[str, str]:
    """The file that served each kernel in native/self_check.c. Raises unless that passed.

    It is a plug-in, which is how Python loads the runtime. A sanitizer needs the user's `flags`.
    """
    folder, linker = workshop.folder, workshop.toolchain.linker
    words = [*flags, "-fPIC", *linker.shared, f"-I{folder}", *linker.run_path(".")]
    for built in (
        workshop.cc("plugin_host", *flags, PLUGIN_HOST, *linker.dlopen_library),
        workshop.cc("libself_check.so", *words, folder / "self_check.c", library),
    ):
        built.check("building the runtime's self-check", "check CFLAGS and LDFLAGS")
    ending = workshop.run("plugin_host", str(folder / "libself_check.so"), seconds=120)
    if ending.status != 0:
        failures = [" ".join(words) for kind, *words in ending.reports if kind == "failed"]
        if not failures:
            ending.refuse_trouble("the runtime's self-check")
        raise ToolFailed(
            Code.SELF_CHECK_FAILED,
            f"the runtime built on {backend.id} {ending.description} "
            "in its self-check, and was not installed",
            evidence=[*failures, *ending.last_lines],
            fix=f"see what is known of it with: blasprobe detect -v --backend {backend.id}",
        )
    served = {words[0]: " ".join(words[1:]) for kind, *words in ending.reports if kind == "kernel"}
    own = os.path.realpath(library)
    return {
        routine: LIBRARY if os.path.realpath(folder / file) == own else file
        for routine, file in served.items()
    }
