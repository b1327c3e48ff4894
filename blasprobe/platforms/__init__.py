"""A target system: its compiler, its file names, its link flags and its loader."""

import importlib.util
from typing import TYPE_CHECKING

from blasprobe.platforms.ldso import configured_folders, processor_features
from blasprobe.platforms.linkers import GnuLinker, Gold, Lld
from blasprobe.platforms.systems import SYSTEMS, Linux, System, default_system, system_of

if TYPE_CHECKING:
    from blasprobe.platforms.linker_script import link_inputs
    from blasprobe.platforms.loaders import (
        PRELOAD_SOURCES,
        Binder,
        Binding,
        Loaded,
        Loader,
        Reason,
        by_soname,
        is_privileged,
    )
else:

    def __getattr__(name: str) -> object:
        """Those names are imported on demand, since a repeated `flags` reads no binary."""
        if name not in __all__ or importlib.util.find_spec(f"{__name__}.{name}"):
            raise AttributeError(name)
        module = "linker_script" if name == "link_inputs" else "loaders"
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)


__all__ = [
    "PRELOAD_SOURCES",
    "SYSTEMS",
    "Binder",
    "Binding",
    "GnuLinker",
    "Gold",
    "Linux",
    "Lld",
    "Loaded",
    "Loader",
    "Reason",
    "System",
    "by_soname",
    "configured_folders",
    "default_system",
    "imports",
    "is_privileged",
    "ldso",
    "link_command",
    "link_dialects",
    "link_hooks",
    "link_inputs",
    "link_wrapper",
    "linker_script",
    "offers",
    "patchelf",
    "processor_features",
    "system_of",
    "toolchain",
]
