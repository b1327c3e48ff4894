"""Search, identify, complete the link line, prove: from places on disk to Backends."""

from blasprobe.detect.select.choosing import choose, discover, matching, shortlist
from blasprobe.detect.select.criteria import normalised, unmet
from blasprobe.detect.select.discovery import Discovery
from blasprobe.detect.select.ranking import why_first
from blasprobe.detect.select.saved import Difference, drift, rediscover

__all__ = [
    "Difference",
    "Discovery",
    "choose",
    "discover",
    "drift",
    "matching",
    "normalised",
    "rediscover",
    "shortlist",
    "unmet",
    "why_first",
]
