"""The tests of a backend's numbers, threads and forks."""

from blasprobe.suite.routines import selection
from blasprobe.suite.testing import Options, refuse_unrunnable, run_tests

__all__ = ["Options", "refuse_unrunnable", "run_tests", "selection"]
