"""Running a backend, and judging the answers."""

from blasprobe.detect.probe.calls import PROVABLE_MACHINES, self_tested_routines
from blasprobe.detect.probe.proof import is_loadable, prove_link_line, prove_shared

__all__ = [
    "PROVABLE_MACHINES",
    "is_loadable",
    "prove_link_line",
    "prove_shared",
    "self_tested_routines",
]
