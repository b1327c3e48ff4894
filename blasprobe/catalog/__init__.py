"""What is known about BLAS before looking at any file: routines, spellings and vendors."""

from blasprobe.catalog.names import (
    API_TITLES,
    COMPLEX_FUNCTIONS,
    STANDARD,
    api_of,
    canonical,
    complete_apis,
    float_functions,
    required_of,
    routines_in,
    routines_of,
    spell,
    spell_c,
    spellings_in,
    unspell,
)
from blasprobe.catalog.support import Runtime, runtime_used_by, runtimes
from blasprobe.catalog.vendor import Vendor, is_vendor_file, suggested, vendor, vendors

__all__ = [
    "API_TITLES",
    "COMPLEX_FUNCTIONS",
    "STANDARD",
    "Runtime",
    "Vendor",
    "api_of",
    "canonical",
    "complete_apis",
    "float_functions",
    "is_vendor_file",
    "required_of",
    "routines_in",
    "routines_of",
    "runtime_used_by",
    "runtimes",
    "spell",
    "spell_c",
    "spellings_in",
    "suggested",
    "unspell",
    "vendor",
    "vendors",
]
