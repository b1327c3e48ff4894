import pytest

from tests.support.real import debian, prefix
from tools import routine_lists


@pytest.mark.x86_64  # OpenBLAS's extensions differ between machines
def test_the_lists_are_those_of_the_real_libraries():
    debian("blas"), debian("lapack"), debian("liblapacke.so.3")
    (openblas,) = prefix("scipy-openblas32").rglob("libscipy_openblas*.so")
    for name, text in routine_lists.lists(openblas).items():
        current = (routine_lists.FOLDER / name).read_text() == text
        assert current, f"run: python -m tools.routine_lists {openblas}"
