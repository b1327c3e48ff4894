import pytest

from blasprobe import api
from tests.support.projects import CONSUMER, mapped_by
from tests.support.real import debian, prefix
from tests.support.shell import run


def test_detect_takes_one_value_or_several():
    folder = debian("openblas64-pthread")
    found = api.detect(prefix=str(folder), require="CHEEV", linkage="shared")
    assert found == api.detect(prefix=[folder], require=["cheev"], linkage="shared")
    assert {(backend.vendor, backend.interface) for backend in found} == {("openblas", "ilp64")}


def test_a_build_script_gets_flags_for_the_standard_names(tmp_path):
    backend = api.choose(prefix=prefix("scipy-openblas32"), require="lapack")
    assert api.symbol(backend, "DGEMM") == "scipy_dgemm_"
    assert api.symbol(backend, "nothing") is None
    flags = api.prepare(backend, tmp_path)
    sources = (CONSUMER / "main.c", CONSUMER / "sums.c", "-DWITH_LAPACK", "-DWITH_cblas")
    run("cc", *flags.compile, *sources, *flags.link, "-o", tmp_path / "program")
    assert backend.libraries[0].resolve() in mapped_by(tmp_path / "program")


def test_failures_are_exceptions_with_findings(tmp_path):
    with pytest.raises(api.Unsuitable) as caught:
        api.choose(prefix=tmp_path)
    assert caught.value.finding.code == "nothing-found"
    with pytest.raises(api.BlasprobeError, match="did you mean openblas"):
        api.detect(vendor="openbls")
    with pytest.raises(api.BlasprobeError, match="not proven"):
        api.prepare(api.detect(lib=debian("blas/libblas.a"))[0], tmp_path)
    with pytest.raises(TypeError, match="vendr"):
        api.detect(vendr="mkl")
