"""Search, identify, complete the link line, prove: from places on disk to Backends."""

from blasprobe.detect.choosing import choose, matching, shortlist, survey
from blasprobe.detect.ranking import why_first
from blasprobe.detect.saved import Difference, drift, rediscover
from blasprobe.detect.surveying import Survey
from blasprobe.detect.wishes import normalised, unmet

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
