import json

import pytest

from fixtures.imitations import reference_blas
from tests.support.gates import (
    checked,
    failures,
    imitation_openblas,
    netlib,
    openblas,
    result,
    said,
)
from tests.support.once import once
from tests.support.real import debian
from tests.support.shell import blasprobe


def save(folder, *options):
    blasprobe("gen-cmake", "-o", folder, *options)
    return folder / "backend.json"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return once(tmp_path_factory, "check-saved", lambda f: save(f, *openblas())) / "backend.json"


def test_each_changed_field_is_reported(tmp_path):
    library = imitation_openblas(tmp_path / "lib/libopenblas.so", "0.3.21")
    file = save(tmp_path / "saved", "--lib", library)
    assert result(checked("--from", file, status=0), "saved")["state"] == "passed"

    imitation_openblas(library, "0.3.30", width="64")
    report = checked("--from", file, status=1)
    assert set(failures(report).values()) == {"backend-changed"}
    assert [entry["drift"] for entry in report["results"] if entry["drift"]] == [
        {"fact": "version", "saved": "0.3.21", "now": "0.3.30"},
        {"fact": "interface", "saved": "lp64", "now": "ilp64"},
    ]
    assert "version was 0.3.21, and is now 0.3.30" in said(report, "backend-changed")

    reference_blas(library)
    assert failures(checked("--from", file, status=1))["saved version"] == "backend-changed"

    library.unlink()
    assert list(failures(checked("--from", file, status=1)).values()) == ["backend-vanished"]


def test_what_cannot_be_compared_without_running_is_not_passed(tmp_path):
    file = save(tmp_path, *netlib())
    report = checked("--from", file, "--no-run", status=0)
    assert result(report, "saved complex_return")["state"] == "skipped"


def test_requirements_apply_beside_the_saved_file(saved):
    report = checked("--from", saved, "--vendor", "mkl", "--min-version", "9", status=1)
    assert failures(report) == {"vendor": "vendor-mismatch", "version": "version-too-old"}
    assert failures(checked("--from", saved, "--backend", "x", status=1)) == {
        "backend": "unknown-backend"
    }


def test_every_backend_of_a_listing_is_held_to_it(tmp_path):
    library = imitation_openblas(tmp_path / "lib/libopenblas.so")
    scope = ["--prefix", debian("openblas-pthread"), "--prefix", tmp_path, "--shared"]
    file = tmp_path / "all.json"
    file.write_text(blasprobe("detect", "--json", *scope).stdout)
    library.unlink()
    states = [r["state"] for r in checked("--from", file, status=1)["results"]]
    assert (states[0], states[-1]) == ("passed", "failed")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_works(saved, tmp_path, encoding):
    copy = tmp_path / "backend.json"
    copy.write_text(saved.read_text(), encoding, newline="\r\n")
    checked("--from", copy, status=0)


@pytest.mark.parametrize(
    ("spoil", "code", "cause"),
    [
        (lambda text: text[: len(text) // 2], "saved-damaged", "it is not JSON"),
        (lambda text: text.replace('"lp64"', "32"), "saved-damaged", "backends[0].interface"),
        (lambda text: json.dumps({"schema": 1, "backends": []}), "saved-damaged", "no library"),
        (lambda text: text.replace('"schema": 1', '"schema": 99'), "saved-newer", "upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_an_error(saved, tmp_path, spoil, code, cause):
    copy = tmp_path / "backend.json"
    copy.write_text(spoil(saved.read_text()))
    done = blasprobe("check", "--from", copy, status=3)
    assert f"[{code}]" in done.stderr
    assert cause in done.stderr
    assert not done.stdout
