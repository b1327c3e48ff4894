"""Which files make a backend, and its link line."""

from blasprobe.detect.link.assembly import Candidate, assemble, fits, sketch
from blasprobe.detect.link.dependencies import (
    UNRESOLVED,
    loader_for,
    with_link_line,
    with_shared_link_line,
)
from blasprobe.detect.link.headers import with_headers
from blasprobe.detect.link.ids import id_of
from blasprobe.detect.link.inspection import (
    Description,
    SymbolReport,
    as_read,
    behind_facade,
    describe,
    describe_names,
    explain,
    opened_by_facade,
)
from blasprobe.detect.link.pairs import paired, with_guesses_from, without_guesses
from blasprobe.detect.link.support_libraries import SupportLibraries, is_default

__all__ = [
    "UNRESOLVED",
    "Candidate",
    "Description",
    "SupportLibraries",
    "SymbolReport",
    "as_read",
    "assemble",
    "behind_facade",
    "describe",
    "describe_names",
    "explain",
    "fits",
    "id_of",
    "is_default",
    "loader_for",
    "opened_by_facade",
    "paired",
    "sketch",
    "with_guesses_from",
    "with_headers",
    "with_link_line",
    "with_shared_link_line",
    "without_guesses",
]
