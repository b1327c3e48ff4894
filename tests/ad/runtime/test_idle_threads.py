"""How long the backend's idle threads spin, once the runtime has loaded it."""

import sys

import pytest

from tests.support import real
from tests.support.runtimes import runtime
from tests.support.shell import run

TIMEOUTS = """
import ctypes, os, sys, numpy
from blasprobe import ad
ad.grad(numpy.linalg.det)(numpy.eye(1))
backend = ctypes.CDLL(sys.argv[1], os.RTLD_NOLOAD)
print(backend.openblas_thread_timeout(), os.environ.get("OPENBLAS_THREAD_TIMEOUT"))
"""


@pytest.mark.parametrize(("setting", "expected"), [(None, "18 None\n"), ("25", "25 25\n")])
def test_they_soon_sleep_unless_the_user_says_otherwise(tmp_path_factory, setting, expected):
    env = {"BLASPROBE_AD": runtime(tmp_path_factory, "openblas")}
    env |= {"OPENBLAS_THREAD_TIMEOUT": setting}
    backend = real.debian("openblas-pthread/libopenblas.so")
    assert run(sys.executable, "-c", TIMEOUTS, backend, env=env).stdout == expected
