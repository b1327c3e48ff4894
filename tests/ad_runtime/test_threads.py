"""Shared adjoints and thread safety, under the thread sanitizer; and divided stacks."""

import sys

import pytest

from tests.support import runtimes
from tests.support.ad.calls import compile_program
from tests.support.shell import run


@pytest.fixture
def program(tmp_path_factory, request):
    source = request.config.rootpath / "fixtures/ad_threads.c"
    return lambda runtime: compile_program(tmp_path_factory, runtime, source, "-pthread")


@pytest.mark.parametrize("runtime", ["tsan", "any"])
def test_a_shared_adjoint_gets_every_threads_terms_every_time(program, runtime):
    done = run(*program(runtime))
    assert done.stdout.splitlines() == ["8 100 1"] * 200
    assert done.stderr == ""


def test_an_adjoint_that_is_not_marked_is_not_added_to_atomically(program):
    done = run(*program("tsan"), "unmarked", status=None)
    assert "ThreadSanitizer: data race" in done.stderr
    assert "global 'ddata'" in done.stderr


@pytest.mark.parametrize(
    ("name", "helpers"),
    [
        ("openblas", 3),
        ("netlib", 3),
        pytest.param("mkl", 3, marks=pytest.mark.x86_64),
        pytest.param("unlocked", 0, marks=pytest.mark.x86_64),
    ],
)
def test_a_stack_gives_the_same_on_any_number_of_threads(tmp_path_factory, request, name, helpers):
    env = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "2")
    env["BLASPROBE_AD"] = runtimes.runtime(tmp_path_factory, name)
    done = run(sys.executable, request.config.rootpath / "fixtures/ad_stacks.py", env=env)
    assert int(done.stdout) == helpers
