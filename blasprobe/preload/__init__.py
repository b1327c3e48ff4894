"""A script that runs any command on another BLAS, with a forwarding library if that is needed."""

from blasprobe.preload.plan import Swap, plan
from blasprobe.preload.wrapper import assumptions, extent, write_wrapper

__all__ = ["Swap", "assumptions", "extent", "plan", "write_wrapper"]
