import json
import re

from tests.support.real import debian, prefix
from tests.support.shell import blasprobe, run


def symbols(file, *names):
    words = (word for name in names for word in ("--symbol", name))
    (record,) = json.loads(blasprobe("inspect", file, "--json", *words).stdout)["files"]
    return record["symbols"]


def test_a_symbol_that_nm_shows_as_both_undefined_and_defined():
    archive = debian("openblas-pthread/libopenblas.a")
    listing = re.findall(r":([^:\s]+):\w* +([TU]) cheev_$", run("nm", "-A", archive).stdout, re.M)
    (report,) = symbols(archive, "cheev_")
    assert report["state"] == "defined"
    assert [report["member"]] == [member for member, kind in listing if kind == "T"]
    assert report["referenced_by"] == [member for member, kind in listing if kind == "U"] != []


def test_what_each_symbol_needs_from_which_library():
    archive = debian("openblas-pthread/libopenblas.a")
    sgemm, cheev, cgesdd = symbols(archive, "sgemm_", "cheev_", "cgesdd_")
    assert "libgfortran" not in sgemm["needs"]
    assert list(cheev["needs"]) == ["libm"]
    assert list(cgesdd["needs"]) == ["libgfortran", "libm"]
    (alone,) = symbols(debian("lapack/liblapack.a"), "dgesv_")
    assert "dgemm_" in alone["needs"]["a BLAS library"]
    (wrapped,) = symbols(debian("atlas/libblas.a"), "dgemm_")
    assert "ATL_dgemm" in wrapped["needs"]["libatlas.a"]


def test_undefined_and_absent_symbols():
    undefined, absent = symbols(debian("atlas/libblas.so"), "ATL_dgemm", "cheev_")
    assert undefined["state"] == "undefined"
    assert "libatlas" in undefined["provider"]
    assert (absent["state"], absent["similar"]) == ("absent", [])
    library = next(prefix("scipy-openblas64").rglob("libscipy_openblas*.so"))
    assert "names it scipy_cheev_64_" in blasprobe("inspect", library, "--symbol", "cheev_").stdout


def test_an_unknown_width_is_called_unknown():
    assert re.search(
        r"interface +unknown", blasprobe("inspect", debian("blas64/libblas64.so")).stdout
    )
    assert re.search(
        r"interface +ilp64\s+\(read", blasprobe("inspect", debian("libopenblas64.a")).stdout
    )


def test_a_linker_script_stands_for_its_files(tmp_path):
    (tmp_path / "libblas.so").write_text(f"INPUT({debian('blas/libblas.so.3')})")
    report = blasprobe("inspect", tmp_path / "libblas.so").stdout
    assert "is a linker script" in report
    assert "146 of 146 routines" in report
