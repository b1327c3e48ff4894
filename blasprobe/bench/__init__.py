"""Timing backends side by side, and picking the fastest."""

from blasprobe.bench.cases import Case, cases_of
from blasprobe.bench.fastest import Contest
from blasprobe.bench.ranking import Ranked, leaders

__all__ = [
    "Case",
    "Contest",
    "Ranked",
    "cases_of",
    "commands",
    "fastest",
    "leaders",
    "racing",
    "report",
]
