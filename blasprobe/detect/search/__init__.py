"""Where to look, and what each file is."""

from blasprobe.detect.search.facts import (
    apply_text_rules,
    read_facts,
    read_threading,
    with_archive_threading,
)
from blasprobe.detect.search.locations import Location, Tier, promising
from blasprobe.detect.search.rivals import rivals
from blasprobe.detect.search.scanner import Component, library_names
from blasprobe.detect.search.scope import Found, find_components
from blasprobe.detect.search.vendor_signs import identify, own_symbol

__all__ = [
    "Component",
    "Found",
    "Location",
    "Tier",
    "apply_text_rules",
    "find_components",
    "identify",
    "library_names",
    "own_symbol",
    "promising",
    "read_facts",
    "read_threading",
    "rivals",
    "scanner",
    "with_archive_threading",
]
