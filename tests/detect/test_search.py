"""Where backends are found, and who they are."""

import shutil
import sys

import pytest

from fixtures import imitations
from fixtures.samples import windows_library
from tests.support.projects import codes, detected, with_libraries
from tests.support.real import MULTIARCH, debian, prefix
from tests.support.shell import blasprobe, run


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/lib").mkdir(parents=True)
    shutil.copy(debian("openblas-pthread/libopenblas.so"), tmp_path / "home/lib")
    return tmp_path / "home"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("OpenBLAS_HOME", "{}/"),
        ("OpenBLAS_DIR", "{}/lib/cmake/openblas"),
        ("CMAKE_PREFIX_PATH", "/nowhere:{}"),
        ("LD_LIBRARY_PATH", "{}/lib"),
        ("CONDA_PREFIX", "{}"),
    ],
)
def test_what_the_environment_points_at_comes_first(home, variable, value):
    (home / "lib/cmake/openblas").mkdir(parents=True)
    first = detected("--no-run", env={variable: value.format(home)})["backends"][0]
    assert first["libraries"] == [str(home / "lib/libopenblas.so")]
    assert variable in first["evidence"]["libraries"]["detail"]


@pytest.mark.parametrize("folder", ["lib64", "bin", "lib/intel64", "v2/lib", "lib/any-linux-gnu/x"])
def test_layouts_under_a_prefix(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True)
    shutil.copy(debian("blas/libblas.a"), tmp_path / folder / "libunheardof.a")
    (found,) = detected("--prefix", tmp_path)["backends"]
    assert (found["vendor"], found["interface"]) == ("generic", None)


def test_the_wheels_of_the_python_on_path_are_found_from_another_environment(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    wheel = next(prefix("numpy126").glob("lib/*/site-packages/numpy.libs"))
    (next(tmp_path.glob("lib/*/site-packages")) / "numpy.libs").symlink_to(wheel)
    found = detected("--no-run", env={"PATH": tmp_path / "bin", "VIRTUAL_ENV": None})["backends"]
    assert any(backend["libraries"][0].startswith(str(tmp_path)) for backend in found)


def test_a_wrong_variable_is_reported(tmp_path):
    found = detected("--no-run", env={"MKLROOT": tmp_path / "absent", "ARMPL_DIR": tmp_path})
    messages = [f["message"] for f in found["findings"] if f["code"] == "variable-wrong"]
    assert sorted(message.split()[0] for message in messages) == ["ARMPL_DIR", "MKLROOT"]


def test_a_variable_is_right_though_another_led_to_its_library_first(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libblas.a").symlink_to(debian("blas/libblas.a"))
    found = detected("--no-run", env={"MKLROOT": tmp_path / "lib", "MKL_ROOT": tmp_path})
    assert not [f for f in found["findings"] if f["code"] == "variable-wrong"]


@pytest.mark.parametrize(
    ("file", "vendor", "sign"),
    [
        ("openblas-pthread/libblas.so.3", "openblas", "imports gotoblas"),
        ("blis-pthread/libblas.so.3", "blis", 'holds the text "libblis:"'),
        ("libf77blas.so.3", "atlas", "defines"),
        ("blas/libblas.so.3", "netlib", "has such a name"),
    ],
)
def test_the_real_vendor_behind_a_plain_name(file, vendor, sign):
    (found,) = detected("--lib", debian(file))["backends"]
    assert found["vendor"] == vendor
    assert sign in found["evidence"]["vendor"]["detail"]


def test_ids_are_unique_and_do_not_depend_on_running():
    debian("openblas-pthread")
    ran, read = (
        detected("--prefix", MULTIARCH, *flags)["backends"] for flags in ([], ["--no-run"])
    )
    files = [{backend["id"]: backend["libraries"] for backend in found} for found in (ran, read)]
    assert files[0] == files[1]
    assert len(files[0]) == len(ran)
    assert (ran[0]["vendor"], ran[0]["interface"], ran[0]["linkage"]) == (
        "openblas",
        "lp64",
        "shared",
    )


def test_two_installations_get_two_ids(tmp_path, home):
    other = shutil.copytree(home, tmp_path / "other")
    found = detected("--prefix", home, "--prefix", other, "--no-run")["backends"]
    assert [backend["id"] for backend in found] == ["openblas", "openblas-2"]


@pytest.mark.x86_64
def test_another_machines_library_is_listed_but_never_chosen(tmp_path):
    folder = prefix("debian-arm64-openblas") / "usr/lib/aarch64-linux-gnu/openblas-pthread"
    found = detected(env={"LD_LIBRARY_PATH": folder})["backends"]
    foreign = [backend for backend in found if backend["machine"] == "aarch64"]
    assert {backend["status"] for backend in foreign} == {"foreign"}
    assert found[0]["machine"] == "x86_64"
    refusal = blasprobe("gen-cmake", "--prefix", folder, "-o", tmp_path, status=1)
    assert "is built for Linux on aarch64" in refusal.stderr


def test_imitation_armpl_for_windows(tmp_path):
    root = tmp_path / "Arm Performance Libraries/armpl_26.01"
    files = [root / "lib/armpl_lp64.dll.lib", root / "bin/armpl_lp64.dll"]
    names = ("dgemm_", "sgemm_", "zgemm_", "armplversion")
    windows_library(files[1], files[0], "".join(f"void {name}(void) {{}}" for name in names), names)
    (found,) = detected("--prefix", root.parent)["backends"]
    assert found["libraries"] == list(map(str, files))
    facts = [found[key] for key in ("vendor", "version", "format", "machine", "status")]
    assert facts == ["armpl", "26.01", "pe", "aarch64", "foreign"]


@pytest.mark.parametrize(
    ("name", "file_format", "endings"),
    [
        ("windows-scipy-openblas64", "pe", [".lib", ".dll"]),
        ("macos-scipy-openblas64", "mach-o", ["ylib"]),
    ],
)
def test_real_windows_and_macos_wheels(name, file_format, endings):
    found, *plain = detected("--prefix", prefix(name))["backends"]
    # The DLL has the plain BLAS names too, which must not be guessed to take 32-bit integers.
    assert [(b["id"], b["interface"]) for b in plain] == (
        [("openblas64-scipy-plain-windows", None)] if file_format == "pe" else []
    )
    assert (found["vendor"], found["format"], found["status"]) == (
        "openblas",
        file_format,
        "foreign",
    )
    assert [path[-4:] for path in found["libraries"]] == endings
    assert found["apis"] == ["blas", "cblas", "lapack", "lapacke"]
    for path in found["libraries"]:
        assert "is defined" in blasprobe("inspect", path, "--symbol", "scipy_cheev_64_").stdout


def test_imitation_aocl_has_one_name_for_both_widths(tmp_path):
    mark = "int bli_aocl_enable_instruction_query(void) { return 0; }"
    for folder, width in (("lib_LP64", ""), ("lib_ILP64", "64")):
        blis = imitations.reference_blas(tmp_path / folder / "libblis-mt.so", mark, width=width)
        lapack = [*imitations.whole(debian(f"liblapack{width}_pic.a")), blis, "-lgfortran", "-lm"]
        imitations.shared_library(blis.with_name("libflame.so"), inputs=lapack)
    found = detected("--prefix", tmp_path, "--require", "lapack")["backends"]
    assert [(b["id"], b["interface"], b["status"], len(b["libraries"])) for b in found] == [
        ("aocl-lp64-mt", "lp64", "proven", 2),
        ("aocl-ilp64-mt", "ilp64", "proven", 2),
    ]


def test_imitation_flexiblas_is_not_taken_for_those_it_mimics(tmp_path):
    marks = """
    void flexiblas_get_version(int *a, int *b, int *c) { *a = 3, *b = 4, *c = 5; }
    int openblas_get_parallel(void) { return 1; }"""
    imitations.reference_blas(tmp_path / "lib64/libflexiblas.so", marks)
    (found,) = detected("--prefix", tmp_path)["backends"]
    assert (found["vendor"], found["version"], found["threading"]) == ("flexiblas", "3.4.5", None)
    assert "depends-on-environment" in codes(found)


@pytest.mark.parametrize(
    ("file", "api", "supplier"),
    [
        ("libf77blas.so.3", "cblas", "libcblas.so"),
        ("openblas-pthread/libopenblas.so", "lapacke", "liblapacke.so"),
    ],
)
def test_a_missing_api_names_its_supplier_and_the_fix_works(file, api, supplier):
    refusal = blasprobe("detect", "--lib", debian(file), "--require", api, status=1).stderr
    assert f"has no {api.upper()}" in refusal
    assert f"--lib {debian(supplier)}" in refusal
    (found,) = detected(*with_libraries(debian(supplier), debian(file)), "--require", api)[
        "backends"
    ]
    assert found["status"] == "proven"


def test_a_single_routine_from_another_file_counts(tmp_path):
    extra = imitations.shared_library(tmp_path / "libextra.so", "void dgels_(void) {}")
    files = with_libraries(extra, debian("blas/libblas.so"))
    assert detected(*files, "--require", "dgels")["backends"][0]["status"] == "proven"


def test_blis_with_no_lapack_in_reach_is_a_clear_error():
    refusal = blasprobe("detect", "--lib", debian("libblis.so"), "--require", "cheev", status=1)
    assert "has no cheev" in refusal.stderr
    assert "liblapack.so would supply it" in refusal.stderr
