"""IMITATIONS of vendors that cannot be had: reference code with their names, layouts and marks."""

import json
import shutil

import pytest

from blasprobe import catalog
from fixtures import imitations, programs
from tests.support.gates import checked, failures, said
from tests.support.projects import (
    assert_served_by,
    codes,
    configure,
    detected,
    flags_for,
    generate,
    mapped_by,
)
from tests.support.real import debian
from tests.support.shell import blasprobe, run

OPENBLAS = 'const char *openblas_get_config(void) { return "OpenBLAS 0.3.23 "; }'
IESSL = "int iessl(void) { return 6030100; }"
NVHPC, FUJITSU = "Linux_x86_64/24.5/compilers/lib", "tcsds-1.2.38/lib64"
CRAY = "libsci/24.07.0/GNU/12.3/x86_64"


def builds_and_runs(folder, backend):
    configure(folder / "modules", folder / "build", *flags_for(backend))
    run("cmake", "--build", folder / "build")
    assert_served_by(backend, mapped_by(folder / "build/consumer"))


@pytest.mark.parametrize(
    ("variable", "root", "file", "mark", "vendor", "version"),
    [
        (
            "NVHPC_ROOT",
            "Linux_x86_64/24.5",
            f"{NVHPC}/libblas_lp64.so",
            OPENBLAS,
            "nvhpc",
            "0.3.23",
        ),
        ("FJSVXTCLANGA", "tcsds-1.2.38", f"{FUJITSU}/libfjlapacksve.so", "", "fujitsu", None),
        ("ESSL_ROOT", "6.3", "6.3/lib64/libessl.so", IESSL, "essl", "6.3.1.0"),
        (
            "CRAY_LIBSCI_PREFIX_DIR",
            CRAY,
            f"{CRAY}/lib/libsci_gnu.so",
            OPENBLAS,
            "libsci",
            "24.07.0",
        ),
    ],
)
def test_an_imitation_is_found_by_its_variable_and_builds(
    tmp_path, variable, root, file, mark, vendor, version
):
    imitations.reference_blas(tmp_path / file, mark)
    backend = generate(tmp_path / "modules", "--vendor", vendor, env={variable: tmp_path / root})
    assert (backend["version"], backend["status"]) == (version, "proven")
    builds_and_runs(tmp_path, backend)


def test_each_of_cmakes_names_picks_its_own_imitation(tmp_path):
    builds = {
        "Fujitsu_SSL2": "libfjlapack{}.so",
        "Fujitsu_SSL2SVE": "libfjlapacksve{}.so",
        "Fujitsu_SSL2BLAMP": "libfjlapackex{}.so",
        "Fujitsu_SSL2BLAMPSVE": "libfjlapackexsve{}.so",
        "IBMESSL": "libessl{1}.so",
        "IBMESSL_SMP": "libesslsmp{1}.so",
        "NVHPC": "libblas{2}.so",
    }
    for interface, width, marks in (
        ("lp64", "", ("", "", "_lp64")),
        ("ilp64", "64", ("_ilp64", "6464", "_ilp64")),
    ):
        original = imitations.reference_blas(tmp_path / interface / "x.so", width=width)
        (tmp_path / NVHPC).mkdir(parents=True, exist_ok=True)
        for file in builds.values():
            shutil.copy(original, tmp_path / NVHPC / file.format(*marks))
        for name, file in builds.items():
            options = ("--prefix", tmp_path / NVHPC, "--vendor", name, "--interface", interface)
            (found,) = detected(*options, "--no-run")["backends"]
            assert found["libraries"] == [str(tmp_path / NVHPC / file.format(*marks))]
            assert found["cmake_vendors"] == [name]


@pytest.mark.parametrize("ending", ["so", "a"])
@pytest.mark.parametrize("rename", [str.lower, str.upper])
def test_names_without_an_underscore_are_adapted(tmp_path, rename, ending):
    library = imitations.merged_archive(tmp_path / "lib/libessl.a", [debian("blas/libblas.a")])
    imitations.with_pic_error_handlers(library)
    names = (f"--redefine-sym={name}_={rename(name)}" for name in catalog.routines_of("blas"))
    run("objcopy", *names, library)
    if ending == "so":
        inputs = [*imitations.whole(library), "-Wl,-z,muldefs,-Bsymbolic", "-lm"]
        library = imitations.shared_library(library.with_suffix(".so"), IESSL, inputs)
    backend = generate(tmp_path / "modules", "--lib", library)
    assert backend["spelling"].get("upper_case", False) == (rename is str.upper)
    assert (backend["vendor"], backend["apis"]) == ("essl", ["blas", "cblas"])
    builds_and_runs(tmp_path, backend)
    blasprobe("check", "--from", tmp_path / "modules")

    native = generate(tmp_path / "native", "--lib", library, "--native-names")
    source = """#include "blasprobe_blas.h"
    double BLASPROBE_FORTRAN(dasum)(int *, double *, int *);
    int main() { int n = 1; double x = -2; return BLASPROBE_FORTRAN(dasum)(&n, &x, &n) != 2; }"""
    run(
        programs.build(
            tmp_path / "n", source, f"-I{tmp_path}/native/include", *native["link_flags"]
        )
    )
    if ending == "so":
        caller = programs.caller(tmp_path / "caller", programs.netlib())
        done = blasprobe("run", "--lib", library, "--report", "--", caller)
        assert (done.stdout, "(essl)" in done.stderr) == (programs.RIGHT, True)


@pytest.mark.parametrize(
    ("numbers", "version"),
    [
        ("25, 7, 1", "25.07.1"),
        ("24, 10, 0", "24.10"),
        ("22, 0, 2", "22.0.2"),
        ("21, 1, -77", "21.1"),
    ],
)
def test_imitation_armpl_has_its_whole_version(tmp_path, numbers, version):
    source = f"""void armplversion(int *a, int *b, int *c) {{
      int v[] = {{{numbers}}}; *a = v[0], *b = v[1], *c = v[2]; }}"""
    library = imitations.reference_blas(tmp_path / "libarmpl.so", source)
    report = checked("--lib", library, "--min-version", version, status=0)
    assert report["backends"][0]["version"] == version


def test_what_0_1_0_saved_is_no_drift_though_it_is_now_known_better(tmp_path):
    source = "void armplversion(int *a, int *b, int *c) { *a = 25, *b = 7, *c = 1; }"
    listing = detected("--lib", imitations.reference_blas(tmp_path / "libarmpl.so", source))
    listing["backends"][0] |= {"vendor": "generic", "version": "25.7"}
    for status in (1, 0):
        (tmp_path / "backend.json").write_text(json.dumps(listing))
        checked("--from", tmp_path, status=status)
        listing["backends"][0].pop("blas_id", None)


def test_imitation_aocl_4_as_spack_lays_it_out(tmp_path):
    mark = 'const char *bli_info_get_version_str(void) { return "AOCL-BLIS 4.0 Build 20221101"; }'
    blis = imitations.reference_blas(tmp_path / "amdblis-4.0-abc/lib/libblis-mt.so", mark)
    lapack = [*imitations.whole(debian("liblapack_pic.a")), blis, "-lgfortran", "-lm"]
    flame = tmp_path / "amdlibflame-4.0-def/lib/libflame.so"
    imitations.shared_library(flame, "void FLA_Get_AOCL_Version(void) {}", lapack)
    backend = generate(tmp_path / "modules", "--prefix", tmp_path, "--require", "lapack")
    assert (backend["vendor"], backend["version"]) == ("aocl", "4.0")
    assert backend["libraries"] == [str(flame), str(blis)]
    builds_and_runs(tmp_path, backend)


def test_imitation_flexiblas_with_64_bit_integers(tmp_path):
    source = """
    void flexiblas_get_version(int *a, int *b, int *c) { *a = 3, *b = 4, *c = 82; }
    char *getenv();
    int flexiblas_current_backend(char *name, long size) {
      return __builtin_snprintf(name, size, "%s", getenv("FLEXIBLAS64") ?: "NETLIB");
    }
    void cblas_dcopy(int n, double *x, int i, double *y, int j) {
      while (n--) y[n * j] = x[n * i];
    }"""
    imitations.reference_blas(tmp_path / "lib/libflexiblas64.so", source, width="64")
    imitations.reference_blas(tmp_path / "lib/flexiblas64/libflexiblas_netlib.so", width="64")
    (found,) = detected("--prefix", tmp_path)["backends"]
    assert (found["interface"], found["cblas_interface"]) == ("ilp64", "lp64")
    assert (found["apis"], "cblas-narrow" in codes(found)) == (["blas"], True)
    assert [variable["name"] for variable in found["environment"]] == ["FLEXIBLAS64"]
    assert "NETLIB" in said(checked("--prefix", tmp_path, status=0), "reference-blas")
    backend = generate(tmp_path / "modules", "--prefix", tmp_path, env={"FLEXIBLAS64": "BLIS"})
    assert backend["forwards_to"] == "BLIS"
    assert "saved forwards_to" in failures(checked("--from", tmp_path / "modules", status=1))
    builds_and_runs(tmp_path, backend)
