"""A model of each system's loader. `System.loader` makes the right one."""

from blasprobe.platforms.loaders.base import Binder, Loader, by_soname
from blasprobe.platforms.loaders.dyld import Dyld
from blasprobe.platforms.loaders.glibc import GlibcLoader
from blasprobe.platforms.loaders.linux import is_privileged
from blasprobe.platforms.loaders.musl import MuslLoader
from blasprobe.platforms.loaders.records import PRELOAD_SOURCES, Binding, Loaded, Reason
from blasprobe.platforms.loaders.windows import WindowsLoader

__all__ = [
    "PRELOAD_SOURCES",
    "Binder",
    "Binding",
    "Dyld",
    "GlibcLoader",
    "Loaded",
    "Loader",
    "MuslLoader",
    "Reason",
    "WindowsLoader",
    "by_soname",
    "is_privileged",
]
