"""Search, identify, complete the link line, prove: from places on disk to Backends."""

from blasprobe.detect.select.choosing import choose, matching, shortlist, survey
from blasprobe.detect.select.criteria import normalised, unmet
from blasprobe.detect.select.discovery import Survey
from blasprobe.detect.select.ranking import why_first
from blasprobe.detect.select.saved import Difference, drift, rediscover

__all__ = [
    "Difference",
    "Survey",
    "choose",
    "drift",
    "matching",
    "normalised",
    "rediscover",
    "shortlist",
    "survey",
    "unmet",
    "why_first",
]
