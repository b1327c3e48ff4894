"""The headers that a project would otherwise take from the system."""

from __future__ import annotations

import os
from dataclasses import replace

from blasprobe import shim
from blasprobe.emit import headers
from blasprobe.model import Backend
from blasprobe.templating import render
from blasprobe.toolchain import Toolchain

_CONFIG = "openblas_config.h"


def header_files(backend: Backend, toolchain: Toolchain) -> dict[str, bytes]:
    # Only OpenBLAS's own suit callers of these names. Another vendor's have types of their own.
    if not shim.function_routes(backend):
        backend = replace(backend, headers={}, include_dirs=())
    written = headers.header_files(backend, toolchain)
    texts = {os.path.basename(name): text.decode() for name, text in written.items()}
    for api in ("cblas", "lapacke"):
        if api not in backend.apis:
            reason = f"the backend {backend.id} has no {api}"
            texts[f"{api}.h"] = render("emit/refusal.h", reason=reason)
    beside = (path.with_name(_CONFIG) for path in backend.headers.values())
    own = next(filter(os.path.isfile, beside), None)
    texts[_CONFIG] = headers.forwarding(backend, own) if own else render(f"emit/{_CONFIG}")
    texts["cblas.h"] += f'#include "{_CONFIG}"\n'
    texts |= {
        f"openblas/{name}": render("emit/forwarding.h", inclusion=f'#include "../{name}"')
        for name in texts
    }
    return {f"{headers.FOLDER}/{name}": text.encode() for name, text in texts.items()}
