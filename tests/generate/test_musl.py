"""musl as a target, through Debian's musl-gcc."""

import json
from pathlib import Path

import pytest

from fixtures import imitations, other_systems
from fixtures.other_systems import CALLER, SMALL_BLAS
from tests.support import foreign, real
from tests.support.shell import blasprobe, run

CONSUMER = Path(other_systems.__file__).with_name("consumer")


def test_a_cmake_project_runs_on_a_real_wheel(tmp_path):
    scope = ["--prefix", real.prefix("musl-scipy-openblas32"), "--cc", foreign.musl_gcc()]
    assert "ABI proven" in blasprobe("gen-cmake", *scope, "-o", tmp_path).stdout
    run(
        *(
            "cmake",
            "-GNinja",
            "-S",
            CONSUMER,
            "-B",
            tmp_path / "b",
            "-DEXTRAS=lapacke;library;checks",
        ),
        *(f"-DCMAKE_C_COMPILER={foreign.musl_gcc()}", f"-DCMAKE_MODULE_PATH={tmp_path}"),
    )
    run("ninja", "-C", tmp_path / "b")
    assert "all right" in run("env", "-i", tmp_path / "b/consumer").stdout
    run("cmake", "--install", tmp_path / "b", "--prefix", tmp_path / "out")
    assert "all right" in run("env", "-i", tmp_path / "out/bin/by_variables").stdout
    blasprobe("check", "--from", tmp_path, "--cc", foreign.musl_gcc())


@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_returns_of_an_imitation_with_f2cs_conventions_are_adapted(tmp_path, linkage):
    cc, source = foreign.musl_gcc(), f"#define F2C\n{SMALL_BLAS}"
    if linkage == "shared":
        imitations.shared_library(tmp_path / "libblas.so", source, cc=cc)
    else:
        code = imitations.compile_object(tmp_path / "blas.o", source, cc)
        run("ar", "rcs", tmp_path / "libblas.a", code)
    line = blasprobe("flags", "--prefix", tmp_path, "--cc", cc).stdout.split()
    run(cc, "-xc", "-", "-xnone", *line, "-o", tmp_path / "p", stdin=CALLER)
    run("env", "-i", tmp_path / "p")


def test_a_library_for_the_other_c_library_is_foreign():
    def found(*options):
        return json.loads(blasprobe("detect", "--json", *options, status=None).stdout)["backends"]

    (wheel,) = found("--prefix", real.prefix("musl-scipy-openblas32"))
    assert (wheel["id"].endswith("-musl"), wheel["status"], wheel["findings"]) == (
        True,
        "foreign",
        [],
    )
    folder = real.debian("openblas-pthread/libopenblas.a").parent
    debians = found("--prefix", folder, "--cc", foreign.musl_gcc())
    assert {(b["linkage"], b["status"]) for b in debians} == {
        ("shared", "foreign"),
        ("static", "foreign"),
    }
    refusal = blasprobe("flags", "--prefix", real.prefix("musl-scipy-openblas32"), status=1)
    assert "--cc musl-gcc" in refusal.stderr
