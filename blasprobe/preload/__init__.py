"""A script that runs any command on another BLAS, with a forwarding library if that is needed."""

from blasprobe.preload.caller import caller_among
from blasprobe.preload.matching import choose_for
from blasprobe.preload.plan import plan
from blasprobe.preload.report import services
from blasprobe.preload.wrapper import assumptions, extent, write_wrapper

__all__ = [
    "assumptions",
    "bindings",
    "cache",
    "caller_among",
    "choose_for",
    "extent",
    "plan",
    "services",
    "write_wrapper",
]
