"""What needs no Enzyme."""

import json
import re

import pytest

from blasprobe import catalog
from blasprobe.ad_runtime.enzyme import enzyme_files, has_rule
from blasprobe.ad_runtime.enzyme.routines import ROUTINES
from blasprobe.model import Backend, Mangling
from tests.support import enzyme, real
from tests.support.shell import blasprobe, run


def renamed_by_header(**facts):
    backend = Backend("imitation", "generic", "x86_64", "shared", (), **facts)
    header = enzyme_files(backend)[1]["include/blasprobe_enzyme.h"].decode()
    return dict(re.findall(r"#pragma redefine_extname (\w+) (\w+)", header))


def test_has_rule_says_what_the_header_renames():
    known = [name for api in ("blas", "cblas", "lapack") for name in catalog.routines_of(api)]
    with_rules = {catalog.mangle(name, catalog.STANDARD) for name in known if has_rule(name)}
    assert with_rules == renamed_by_header().keys()
    assert {"zgemm_", "cblas_zdotc_sub", "cgesdd_"} <= with_rules
    assert not any(map(has_rule, ["dgeqrf", "dinv", "LAPACKE_dgesv", "dgemm_", ""]))


def test_only_an_f2c_backends_own_name_returns_a_double():
    renamed = renamed_by_header(float_return="double", spelling=Mangling("f2c_"))
    assert renamed["sdot_"] == "blasprobe_enzyme_sdot"
    assert renamed["f2c_sdot_"] == "blasprobe_enzyme_sdot_f2c"
    assert renamed["f2c_ddot_"] == renamed["ddot_"]


def test_every_routine_fits_the_record():
    assert max(len(routine.slots) for routine in ROUTINES) <= 11
    assert max(len(routine.name) for routine in ROUTINES) <= 7
    assert max(sum(a.kind == "scalar" for a in r.rule.arguments) for r in ROUTINES) <= 2


@pytest.fixture
def object_file(tmp_path):
    text = "void zheev_(), dgeqrf_(), cblas_zdotc_sub64_(), other();\n"
    text += "void f(void) { zheev_(); dgeqrf_(); cblas_zdotc_sub64_(); other(); }\n"
    run(real.tool("gcc"), "-c", "-xc", "-", "-o", tmp_path / "calls.o", stdin=text)
    return tmp_path / "calls.o"


def test_inspect_says_which_calls_of_an_object_have_a_rule(object_file):
    answer = json.loads(blasprobe("inspect", object_file, "--json").stdout)
    assert answer["files"][0]["has_rule"] == {
        "cblas_zdotc_sub64_": True,
        "dgeqrf_": False,
        "zheev_": True,
    }
    shown = blasprobe("inspect", object_file).stdout
    assert "zheev_: has a rule" in shown
    assert "dgeqrf_: no rule" in shown


def test_the_docs_list_every_routine():
    page = (enzyme.ROOT / "docs/enzyme.md").read_text()
    assert [r.name for r in ROUTINES if r.precision in "dz" and f"`{r.name}`" not in page] == []
