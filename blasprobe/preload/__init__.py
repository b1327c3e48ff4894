"""A script that runs any command on another BLAS, with a forwarding library if that is needed."""

from blasprobe.preload.matching import choose_for, preloadable
from blasprobe.preload.plan import AlreadyServed, plan
from blasprobe.preload.preparing import Command, prepare
from blasprobe.preload.report import services
from blasprobe.preload.thread_limits import controls_of
from blasprobe.preload.wrapper import assumptions, extent, write_wrapper

__all__ = [
    "AlreadyServed",
    "Command",
    "assumptions",
    "bindings",
    "cache",
    "choose_for",
    "controls_of",
    "extent",
    "plan",
    "preloadable",
    "prepare",
    "profile",
    "services",
    "write_wrapper",
]
