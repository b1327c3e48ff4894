"""From x86_64 to aarch64, with Debian's cross compiler and qemu."""

import shutil

import pytest

from fixtures import imitations
from fixtures.imitations import CROSS, CROSS_CC, EMULATOR
from tests.support.projects import (
    assert_served_by,
    codes,
    configure,
    flags_for,
    generate,
    mapped_by,
)
from tests.support.real import prefix, tool
from tests.support.shell import blasprobe, run

pytestmark = pytest.mark.x86_64


def run_consumer(folder, backend, *extras):
    cross = ("-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_C_COMPILER={tool(CROSS_CC)}")
    configure(folder / "modules", folder / "build", *flags_for(backend, *extras), *cross)
    run("cmake", "--build", folder / "build")
    assert_served_by(backend, mapped_by(*EMULATOR.split(), folder / "build/consumer"))


@pytest.mark.parametrize(
    ("home", "name", "facts"),
    [
        ("aarch64-nvpl", "nvpl-lp64-seq-64", ["0.6.1", "ilp64", "sequential"]),
        ("aarch64-nvpl", "nvpl-ilp64-gomp", ["0.6.1", "ilp64", "openmp"]),
        ("debian-arm64-openblas", "openblas-pthread", ["0.3.21", "lp64", "pthreads"]),
    ],
)
def test_real_backends(tmp_path, home, name, facts):
    tool(CROSS_CC)
    backend = generate(tmp_path / "modules", "--prefix", prefix(home), "--backend", name, *CROSS)
    assert [backend[fact] for fact in ("version", "interface", "threading")] == facts
    assert backend["status"] == "proven"
    run_consumer(tmp_path, backend, "cblas")


def test_imitation_armpl(tmp_path):
    env = {"ARMPL_DIR": imitations.armpl(tmp_path, cross=True)}
    backend = generate(tmp_path / "modules", *CROSS, env=env)
    assert (backend["id"], backend["status"]) == ("armpl-lp64-static", "proven")
    run_consumer(tmp_path, backend, "checks")


def test_without_an_emulator_an_unknown_width_must_be_given(tmp_path):
    options = ("--prefix", prefix("debian-arm64-netlib"), "--cc", tool(CROSS_CC))
    refusal = blasprobe("gen-cmake", *options, "-o", tmp_path / "modules", status=1)
    assert "--interface" in refusal.stderr
    backend = generate(tmp_path / "modules", *options, "--interface", "lp64")
    assert (backend["status"], backend["evidence"]["interface"]["basis"]) == ("linked", "given")
    assert "not-run" in codes(backend)
    run_consumer(tmp_path, backend)


def test_a_wrong_emulator_is_not_blamed_on_the_backend():
    options = ("--prefix", prefix("debian-arm64-netlib"), "--cc", tool(CROSS_CC))
    refusal = blasprobe("detect", *options, "--emulator", "qemu-arm", status=3)
    assert "correct --emulator" in refusal.stderr


def test_a_sysroot_is_searched_and_stays_out_of_the_run_path(tmp_path):
    tool(CROSS_CC)
    root = shutil.copytree(prefix("debian-arm64-netlib"), tmp_path / "root", symlinks=True)
    shutil.copytree("/usr/aarch64-linux-gnu/lib", root / "lib", symlinks=True)
    (root / "usr/lib/libblas.so.3").symlink_to("/usr/lib/x86_64-linux-gnu/libblas.so.3")
    target = ("--sysroot", root, "--cc", CROSS_CC, "--emulator", f"qemu-aarch64 -L {root}")
    backend = generate(tmp_path / "modules", *target)
    assert (backend["id"], backend["status"]) == ("netlib", "proven")
    assert "-Wl,-rpath,/usr/lib/aarch64-linux-gnu/blas" in backend["link_flags"]
    assert "x86_64" not in blasprobe("detect", "--json", *target).stdout


def test_a_subset_of_real_armpl(tmp_path):
    (library,) = prefix("aarch64-armpl-subset").rglob("libarmpl*.so")
    backend = generate(tmp_path / "modules", "--lib", library, "--require", "dgesv", *CROSS)
    assert [backend[f] for f in ("vendor", "interface", "status")] == ["armpl", "lp64", "proven"]
    run_consumer(tmp_path, backend)
    refusal = blasprobe("check", "--lib", library, "--require", "cheev", *CROSS, status=1)
    assert "has no cheev" in refusal.stdout
