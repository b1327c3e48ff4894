"""The one way to compile a C driver against a backend and run it."""

from blasprobe.harness.conversation import Conversation, Reply
from blasprobe.harness.ending import MARKER, Ending, quoted_lines
from blasprobe.harness.environment import driver_environment
from blasprobe.harness.loader_log import with_loader_log
from blasprobe.harness.workshop import PLUGIN_HOST, Workshop, symbol_finder

__all__ = [
    "MARKER",
    "PLUGIN_HOST",
    "Conversation",
    "Ending",
    "Reply",
    "Workshop",
    "driver_environment",
    "quoted_lines",
    "symbol_finder",
    "with_loader_log",
]
