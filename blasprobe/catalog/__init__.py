"""What is known about BLAS before looking at any file: routines, spellings and vendors."""

from blasprobe.catalog.mangling import (
    API_TITLES,
    COMPLEX_FUNCTIONS,
    STANDARD,
    api_of,
    canonical,
    complete_apis,
    demangle,
    float_functions,
    mangle,
    mangle_c,
    manglings_in,
    required_of,
    routines_in,
    routines_of,
)
from blasprobe.catalog.support import SupportKind, support_kinds, support_used_by
from blasprobe.catalog.vendor import Vendor, is_vendor_file, suggested, vendor, vendors

__all__ = [
    "API_TITLES",
    "COMPLEX_FUNCTIONS",
    "STANDARD",
    "SupportKind",
    "Vendor",
    "api_of",
    "canonical",
    "complete_apis",
    "demangle",
    "float_functions",
    "is_vendor_file",
    "mangle",
    "mangle_c",
    "manglings_in",
    "required_of",
    "routines_in",
    "routines_of",
    "suggested",
    "support_kinds",
    "support_used_by",
    "vendor",
    "vendors",
]
