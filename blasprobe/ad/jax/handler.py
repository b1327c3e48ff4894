"""XLA's handler: handler.c, built against the installed jaxlib's headers and registered."""

from __future__ import annotations

import ctypes
import functools
import platform
from pathlib import Path

import jax

from blasprobe import ad_runtime
from blasprobe.ad.frameworks.versions import UnservedVersion
from blasprobe.ad.runtime import first_use, native
from blasprobe.core import Code, Target, ToolFailed
from blasprobe.host.cache import cache_path, digest

_SOURCE = Path(__file__).with_name("handler.c")
_STACKS = Path(ad_runtime.__file__).parent / "native/core/stacks.h"
_LIBRARY = "handler.so"


@functools.cache
def target() -> str:
    """The name by which XLA knows the handler."""
    runtime = native.runtime()
    library = ctypes.CDLL(str(_built()))
    for name in ("over_stack", "message", "culprit"):
        address = ctypes.cast(runtime[f"blasprobe_ad_{name}"], ctypes.c_void_p)
        ctypes.c_void_p.in_dll(library, name).value = address.value
    # JAX may keep a compiled program on disk, and another runtime may number its rules otherwise.
    fingerprint = ad_runtime.manifest.load(native.loaded_folder()).fingerprint
    name = f"blasprobe_ad_{fingerprint[:16]}"
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(library.handler), platform="cpu")
    return name


def _built() -> Path:
    headers = Path(jax.ffi.include_dir())
    sources = (_SOURCE, _STACKS, headers / "xla/ffi/api/c_api.h")
    key = [platform.machine(), *(digest(path.read_bytes()) for path in sources)]
    folder = cache_path("ad", key, "jax-")
    if not _is_intact(folder):  # loading half a library is a crash
        with first_use.building("JAX's handler"):
            _build(folder, headers)
    return folder / _LIBRARY


def _build(folder: Path, headers: Path) -> None:
    from blasprobe.host import output
    from blasprobe.platforms.toolchain import Toolchain

    toolchain = Toolchain(Target())
    toolchain.require_compiler()
    flags = ["-O1", "-fPIC", f"-I{headers}", f"-I{_STACKS.parent}"]
    flags += [*toolchain.linker.shared, *toolchain.linker.bind_locally]
    try:
        code = toolchain.link({_SOURCE.name: _SOURCE.read_bytes()}, *flags)
    except ToolFailed as error:
        raise UnservedVersion(
            Code.AD_FRAMEWORK_VERSION,
            f"the handler does not compile against the headers of JAX {jax.__version__}",
            evidence=error.finding.evidence,
            fix="check CC; else upgrade blasprobe, or install an earlier JAX",
        ) from error
    files = {_LIBRARY: code, "sha256": digest(code).encode()}
    output.write_files(folder, files, executable=[_LIBRARY], owned=files)


def _is_intact(folder: Path) -> bool:
    try:
        return digest((folder / _LIBRARY).read_bytes()).encode() == (folder / "sha256").read_bytes()
    except OSError:
        return False
