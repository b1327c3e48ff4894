"""The tests of a backend's numbers, threads and forks."""

from blasprobe.suite.testing import Options, Tested, refuse_unrunnable, run_tests, selection

__all__ = ["Options", "Tested", "refuse_unrunnable", "run_tests", "selection"]
