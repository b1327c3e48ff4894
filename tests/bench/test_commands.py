"""bench -- COMMAND. No test here depends on which backend is the faster."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blasprobe.bench.outputs import first_difference
from fixtures.programs import blas_library, blis, build, caller, linked_to, netlib
from tests.support.shell import blasprobe, run

# An IMITATION that is slow only in its dasum, which detection does not call.
SLEEPY = "double dasum_(void) { usleep(400000); return 3; }"
SUMS = """double dasum_();
int main(void) {
  int n = 2, one = 1;
  double x[] = {1, 2};
  printf("process %d has %f\\n", getpid(), dasum_(&n, x, &one));
}"""


def test_backends_that_fail_or_print_something_else_are_marked(tmp_path):
    bodies = {"wrong": "return 4", "crashing": "abort()", "rounded": "return 3.000001"}
    words = ["--lib", blis(), "--lib", netlib("64")]
    for name, body in bodies.items():
        source = f"double dasum_(void) {{ {body}; }}"
        words += ["--lib", blas_library(tmp_path / name / f"lib{name}.so", source)]
    program = build(tmp_path / "a", SUMS, *linked_to(netlib()))
    done = blasprobe("bench", *words, "--runs", 2, "--json", "--", program)
    assert "will run up to 10 times" in done.stderr
    report = json.loads(done.stdout)
    failures = {row["backend"].split("-")[-1]: row["failure"] for row in report["results"]}
    assert sorted(filter(None, failures.values())) == [
        "command-failed",
        "output-differs",
        "width-mismatch",
    ]
    assert (failures["wrong"], failures["rounded"]) == ("output-differs", None)
    sound = {row["backend"] for row in report["results"] if not row["failure"]}
    assert "unswapped" in sound
    assert report["fastest"] and set(report["fastest"]) <= sound


def test_the_last_line_makes_the_winners_script(tmp_path):
    sleepy = blas_library(tmp_path / "libsleepy.so", SLEEPY)
    program = build(tmp_path / "it's", SUMS, *linked_to(sleepy))
    widths = ("--interface", "lp64", "--program-interface", "lp64")
    shown = blasprobe("bench", "--lib", blis(), *widths, "--runs", 3, program).stdout
    assert " --interface lp64 " in shown.splitlines()[-1]
    assert " --program-interface lp64 " in shown.splitlines()[-1]
    name, *words = shlex.split(shown.splitlines()[-1])
    assert (name, words[0]) == ("blasprobe", "gen-preload")
    blasprobe(*words, cwd=tmp_path)
    assert "has 3.0" in run(tmp_path / words[-1], program).stdout


def test_a_command_that_fails_by_itself_is_run_once(tmp_path):
    program = caller(tmp_path / "a", netlib())
    script = "echo >> count; exit 4"
    words = ("--lib", blis(), "--for", program, "--", "sh", "-c", script)
    assert "with no swap" in blasprobe("bench", *words, cwd=tmp_path, status=1).stderr
    assert (tmp_path / "count").read_text() == "\n"


@pytest.mark.parametrize("words", [["--size", "4", "--", "true"], ["--runs", "3"]])
def test_options_of_the_other_form_are_refused(words):
    assert "[conflicting-options]" in blasprobe("bench", *words, status=2).stderr


@given(st.lists(st.floats(1e-3, 1e9), min_size=1, max_size=5), st.text("ab \n", max_size=9))
def test_rounding_and_what_varies_anyway_are_no_difference(numbers, text):
    def printed(factor, seconds):
        return text + " ".join(f"{x * factor:.12e}" for x in numbers) + f" in {seconds} s"

    usual = [printed(1, 0.5), printed(1, 0.7)]
    assert first_difference(usual, printed(1 + 1e-9, 12)) is None
    assert first_difference(usual, printed(1.001, 0.5))
    assert first_difference(usual, printed(float("nan"), 0.5))
    assert first_difference(usual, usual[0] + "\nmore")
