"""The table of each routine's arguments."""

import pytest

from blasprobe import catalog
from tools import routine_arguments


def test_the_tables_are_current():
    if not routine_arguments.PAGES.is_dir() or not routine_arguments.HEADER.exists():
        pytest.skip("liblapack-doc or libblas-dev is not installed")
    for name, text in routine_arguments.tables().items():
        current = (routine_arguments.FOLDER / name).read_text() == text
        assert current, "run: python -m tools.routine_arguments"


def test_integers_are_where_lapacks_own_header_has_them():
    compared = 0
    for name, signature in catalog.signatures("lapack").items():
        if call := catalog.call_of(name):
            declared = [t for t in signature.parameters if "strlen" not in t and "size_t" not in t]
            theirs = ["lapack_int" in t or "lapack_logical" in t for t in declared]
            assert [argument.type in "il" for argument in call.arguments] == theirs, name
            compared += 1
    assert compared > 1200
