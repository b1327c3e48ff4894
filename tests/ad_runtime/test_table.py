"""What is generated from the table of rules."""

from blasprobe import catalog
from blasprobe.ad_runtime import generate
from blasprobe.ad_runtime.table import KERNELS, RULES
from tests.support.shell import run
from tools import ad_rules_page, ad_signatures


def test_the_docs_table_is_current():
    assert ad_rules_page.PAGE.read_text() == ad_rules_page.page(), (
        "run: python -m tools.ad_rules_page"
    )


def test_the_python_signatures_are_current():
    current = ad_signatures.MODULE.read_text() == ad_signatures.module()
    assert current, "run: python -m tools.ad_signatures"


def test_every_kernel_is_a_standard_routine_that_some_rule_needs():
    standard = catalog.required_of("blas") | catalog.required_of("lapack")
    assert {routine for served in KERNELS.values() for routine in served.values()} <= standard
    assert {kernel for rule in RULES for kernel in rule.kernels} == set(KERNELS)


def test_the_header_is_clean_cxx():
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    run("c++", *strict, "-xc++", "-", stdin=generate.public_header())
