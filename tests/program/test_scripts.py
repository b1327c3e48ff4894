"""What a shell script starts, from its text alone."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from blasprobe.program import scripts

PIECES = [
    *"\"'`$(){};|&#=\\ \n\0/",
    "exec ",
    "cd ",
    "dirname ",
    "$0",
    "${a%/*}",
    "a",
    "a=$a$a",
    "job",
]


@pytest.mark.parametrize(
    "text",
    [
        'exec "$(dirname "$0")/solver" "$@"',
        'here=$(cd "$(dirname "$0")" && pwd)\n"$here/solver"',
        "here=`dirname $0`; OMP_NUM_THREADS=2 nice ${here}/solver > log",
        'cd "${0%/*}" && \\\n  ./solver',
    ],
)
def test_the_usual_ways_to_name_a_program_beside_the_script(tmp_path, text):
    (tmp_path / "solver").touch(0o755)
    (tmp_path / "job").write_text(f"#!/bin/sh\n{text}\n")
    assert tmp_path / "solver" in [each.program for each in scripts.started_by(tmp_path / "job")]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_only_programs_that_exist(tmp_path, text):
    (tmp_path / "job").write_text(f"#!/bin/sh\n{text}")
    assert all(each.program.is_file() for each in scripts.started_by(tmp_path / "job"))
