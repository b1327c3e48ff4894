"""The linkers: what a C compiler is told so that its linker does a thing."""

from blasprobe.platforms.linkers.apple import AppleLinker
from blasprobe.platforms.linkers.gnu import GnuLinker, Gold, Lld
from blasprobe.platforms.linkers.windows import MicrosoftLinker, MingwLinker

__all__ = ["AppleLinker", "GnuLinker", "Gold", "Lld", "MicrosoftLinker", "MingwLinker"]
