"""What a system calls its libraries, and which files are its own."""

import pytest

from blasprobe.binary import read_binary
from blasprobe.host.system import MACHINE
from blasprobe.platforms import Linux
from tests.support.real import debian

LINUX = Linux()


@pytest.mark.parametrize(
    ("file", "name", "is_shared", "unversioned"),
    [
        ("libblas.so", "blas", True, "libblas.so"),
        ("libblas.so.3.11.0", "blas", True, "libblas.so"),
        ("libblas.a", "blas", False, "libblas.a"),
        ("libopenblasp-r0.3.21.so", "openblasp-r0.3.21", True, "libopenblasp-r0.3.21.so"),
        ("libblas.so.3.debug", None, False, "libblas.so"),
        ("_flapack.abi3.so", None, True, "_flapack.abi3.so"),
        ("libblas.solver", None, False, "libblas.solver"),
    ],
)
def test_a_file_name_is_taken_apart(file, name, is_shared, unversioned):
    assert LINUX.library_name(file) == name
    assert LINUX.is_shared(file) == is_shared
    assert LINUX.unversioned(file) == unversioned


def test_only_a_shared_library_of_the_same_machine_is_opened():
    loader = Linux().loader(MACHINE)
    shared, archive = loader.c_library().binary, read_binary(debian("libc.a"))
    assert LINUX.owns(shared)
    assert LINUX.owns(archive)
    assert LINUX.can_load(shared)
    assert not LINUX.can_load(archive)
    library = loader.find("libm.so.6").binary
    assert loader.can_open(library)
    assert not Linux().loader("s390x").can_open(library)
