"""Our place in PyTorch's dispatcher, which serves `install()` and the stand-ins alike.

The kernels are registered once and stay, as another thread may be inside one. Unless they are
switched on, for the process or for one thread, they pass each call to the host's kernel.
"""

from __future__ import annotations

import contextlib
import ctypes
import inspect
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import torch
import torch.compiler.config

from blasprobe import __version__
from blasprobe.ad.torch import bindings, choice, compositions, hooks, library
from blasprobe.core import BlasprobeError

ORIGINALS: dict[str, Callable[..., Any]] = {}  # of the stand-ins, by name
_lock = threading.RLock()
_loaded: list[ctypes.CDLL] = []
# torch.compile keeps graphs on disk, and one with our calls must not serve a process without them.
_CACHE_TAG = f"+blasprobe-{__version__}"


def kernels() -> ctypes.CDLL:
    if not _loaded:
        with _lock:
            if not _loaded:
                _loaded.append(_registered(library.load()))
    return _loaded[0]


def _fits(name: str, function: Callable[..., Any]) -> bool:
    """Whether this release of PyTorch has the operator, with as many arguments as we know of."""
    operator, _, overload = name.partition(".")
    count = len(inspect.signature(function).parameters) - (name in bindings.WITH_TIES)
    schemas = torch._C._jit_get_schemas_for_operator(operator)
    return any((x.overload_name, len(x.arguments)) == (overload, count) for x in schemas)


def _registered(found: ctypes.CDLL) -> ctypes.CDLL:
    known = compositions.COMPOSERS | bindings.BINDERS
    served = [name for name, function in known.items() if _fits(name, function)]
    bindings.with_other_factors()  # now, as it cannot be asked from within a kernel
    values = [name for name in served if choice.may_compute(name)]
    for is_derivative, names in enumerate((values, served)):
        for name in (hooks.OWN, *names):
            words = (word.encode() for word in name.partition(".")[::2])
            if error := found.blasprobe_put_kernel(*words, is_derivative):
                raise library.unserved(
                    f"find no place in {name} of", error.decode().splitlines()[:1]
                )
    return found


def install() -> AbstractContextManager[Any]:
    """Gives all code in the process our rules, wherever they are faster or more exact.

    The result is a context manager that undoes this call. If the rules cannot be built, PyTorch is
    left as it is, and a RuntimeWarning says why.
    """
    undoing = contextlib.ExitStack()
    try:
        switch = kernels().blasprobe_set_installed
    except BlasprobeError as error:
        warnings.warn(f"blasprobe leaves PyTorch as it is: {error}", RuntimeWarning, stacklevel=2)
        return undoing

    def undo() -> None:
        with _lock:
            config.cache_key_tag = config.cache_key_tag.replace(_CACHE_TAG, "")
            switch(False)

    config = torch.compiler.config
    with _lock:
        if not switch(True):
            config.cache_key_tag += _CACHE_TAG
            undoing.callback(undo)
    return undoing


def switched_on(name: str, ties: str | None, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a stand-in's original, with the kernels switched on for this thread."""
    wish = kernels().blasprobe_set_wishes
    before = wish(hooks.ASKED | hooks.INVARIANT if ties else hooks.ASKED)
    try:
        return ORIGINALS[name](*args, **kwargs)
    finally:
        wish(before)


@contextlib.contextmanager
def everywhere() -> Iterator[None]:
    """Takes over at every size, for tests and benchmarks."""
    before, choice.is_everywhere = choice.is_everywhere, True
    kernels().blasprobe_forget_verdicts()
    try:
        yield
    finally:
        choice.is_everywhere = before
        kernels().blasprobe_forget_verdicts()


def native_calls() -> int:
    """How many calls the runtime has served."""
    return int(kernels().blasprobe_native_calls())
