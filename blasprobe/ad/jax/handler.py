"""XLA's handler: handler.c, built against the installed jaxlib's headers and registered."""

from __future__ import annotations

import ctypes
import functools
from pathlib import Path

import jax

from blasprobe import ad_runtime
from blasprobe.ad.frameworks import glue
from blasprobe.ad.frameworks.versions import UnservedVersion
from blasprobe.ad.runtime import first_use, native
from blasprobe.core import Code, Target, ToolFailed

_SOURCE = Path(__file__).with_name("handler.c")


@functools.cache
def target() -> str:
    """The name by which XLA knows the handler."""
    native.runtime()  # its obstacles are the first to be told
    headers = Path(jax.ffi.include_dir())
    sources = (_SOURCE, headers / "xla/ffi/api/c_api.h")
    library = ctypes.CDLL(str(glue.built("jax", sources, lambda: _build(headers))))
    glue.join(library, "over_stack", "message", "culprit")
    # JAX may keep a compiled program on disk, and another runtime may number its rules otherwise.
    fingerprint = ad_runtime.manifest.load(native.loaded_folder()).fingerprint
    name = f"blasprobe_ad_{fingerprint[:16]}"
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library.handler), platform="cpu")
    return name


@first_use.building("JAX's handler")
def _build(headers: Path) -> bytes:
    from blasprobe.platforms.toolchain import Toolchain

    toolchain = Toolchain(Target())
    toolchain.require_compiler()
    flags = ["-O1", "-fPIC", f"-I{headers}", f"-I{glue.STACKS.parent}"]
    flags += [*toolchain.linker.shared, *toolchain.linker.bind_locally]
    try:
        return toolchain.link({_SOURCE.name: _SOURCE.read_bytes()}, *flags)
    except ToolFailed as error:
        raise UnservedVersion(
            Code.AD_FRAMEWORK_VERSION,
            f"the handler does not compile against the headers of JAX {jax.__version__}",
            evidence=error.finding.evidence,
            fix="check CC; else upgrade blasprobe, or install an earlier JAX",
        ) from error
