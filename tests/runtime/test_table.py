"""What is generated from the table of rules."""

import hashlib
import re

from blasprobe import catalog
from blasprobe.runtime import generate
from blasprobe.runtime.signature import MODES
from blasprobe.runtime.table import KERNELS, RULES
from fixtures import ad_docs
from fixtures.shell import run


def test_the_docs_table_is_current():
    assert ad_docs.PAGE.read_text() == ad_docs.page(), "run: python -m fixtures.ad_docs"


def test_every_kernel_is_a_standard_routine_that_some_rule_needs():
    standard = catalog.required_of("blas") | catalog.required_of("lapack")
    assert {routine for served in KERNELS.values() for routine in served.values()} <= standard
    assert {kernel for rule in RULES for kernel in rule.kernels} == set(KERNELS)


def test_the_header_is_clean_cxx():
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    run("c++", *strict, "-xc++", "-", stdin=generate.public_header())


def test_released_functions_and_constants_never_change():
    """Programs are compiled against them. A later rule or constant must be left out of this sum."""
    prototypes = [
        " ".join(generate.prototype(rule, precision, mode).split())
        for rule in RULES
        for precision in rule.routines
        for mode in MODES
    ]
    constants = re.findall(r"BLASPROBE_AD_\w+ (?:= \d+|\(1u << \d+\))", generate.public_header())
    digest = hashlib.sha256("\n".join(sorted(prototypes + constants)).encode()).hexdigest()
    assert digest[:16] == "eb6671282d0f1f9b"
