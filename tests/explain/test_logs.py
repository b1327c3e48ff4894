"""Logs as they come: from other machines, through CI, damaged, large or hostile."""

import gzip
import io
import random
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blasprobe.explain import logs, subjects
from blasprobe.explain.logs import patterns
from blasprobe.platforms import link_command
from tests.support import real
from tests.support.explanations import GEMM, explained, failing, lines_of, of_text
from tests.support.shell import blasprobe

END = "collect2: error: ld returned 1 exit status\nmake: *** [Makefile:2: p] Error 1\n"
NO_MATHS = f"""gcc -o p main.o /opt/site/lib/libarmpl_lp64.a
/usr/bin/ld: /opt/site/lib/libarmpl_lp64.a(cheev.o): in function `cheev_':
cheev.f:(.text+0x1c): undefined reference to `sqrtf'
{END}"""


def link(command, *messages):
    return "\n".join([command, *(f"/usr/bin/ld: {message}" for message in messages), END])


FROM_ELSEWHERE = {
    "maths": (NO_MATHS, "support-unlinked", "-lm"),
    "fortran": (
        link(
            "cc m.o /o/liblapack.a", "/o/liblapack.a(x.o): undefined reference to `for_write_seq'"
        ),
        "support-unlinked",
        "-lifcore",
    ),
    "order": (
        link("g++ -L/o -lessl m.o -o m", "m.o: undefined reference to `dgemm_'"),
        "link-order",
        "-lessl",
    ),
    "no lapack": (
        link("cc m.o /o/libblas.a -o m", "m.o: undefined reference to `dgesv_'"),
        "library-unlinked",
        "-llapack",
    ),
    "group": (
        link("", "/o/libmkl_core.a(a.o): undefined reference to `mkl_blas_dgemv'"),
        "archives-ungrouped",
        None,
    ),
    "pic": (
        link("", "o/blas.a(dger.o): relocation R_X86_64_32 can not be used when making a PIE"),
        "not-position-independent",
        None,
    ),
    "no library": (
        link("cc m.c -o m", "m.o: undefined reference to `dgemm_'"),
        "library-unlinked",
        "-lblas",
    ),
    "deprecated": (link("", "libx.so: undefined reference to `dggsvd_'"), "library-unlinked", None),
    "internal": (
        link("", "/o/liblapack.so.3: undefined reference to `dpotrf_U_single'"),
        "mixed-vendors",
        None,
    ),
    "older": ("ImportError: /o/liblapacke.so.3: undefined symbol: cgesvdq_", "mixed-vendors", None),
    "intel": (
        "m: /o/libmkl_intel_thread.so: undefined symbol: omp_get_num_procs",
        "support-unlinked",
        "-liomp5",
    ),
    "French": ("/usr/bin/ld : cannot find -llapack", "library-not-found", None),
    "glibc": (
        link("", "/o/libopenblas.so: undefined reference to `pthread_create@GLIBC_2.34'"),
        "dependency-version",
        None,
    ),
    "import": (
        "ImportError: libessl.so.1: cannot open shared object file",
        "dependency-missing",
        None,
    ),
    "module": (
        "ImportError: /o/m.so: undefined symbol: cblas_sgemm",
        "library-unlinked",
        "-lopenblas",
    ),
    "kernel": (
        "Intel MKL FATAL ERROR: Cannot load libmkl_avx9.so or libmkl_def.so.",
        "plugin-fails-privately",
        None,
    ),
    "argument": (
        "Intel oneMKL ERROR: Parameter 8 was incorrect on entry to DGEMM .",
        "argument-refused",
        None,
    ),
}


@pytest.mark.parametrize("name", FROM_ELSEWHERE)
def test_a_log_from_another_machine_gets_what_its_text_shows(tmp_path, name):
    text, code, flag = FROM_ELSEWHERE[name]
    answer = of_text(tmp_path, text)
    assert answer["cause"]["code"] == code
    assert flag in lines_of(answer)[0].split() if flag else not answer["lines"]


@pytest.mark.parametrize(
    "text",
    [
        link("nvcc m.o -lcublas -o m", "cannot find -lcublas: No such file or directory"),
        link("cc m.o -lscalapack -lblas -o m", "m.o: undefined reference to `pdgesv_'"),
        "CMake Error at /src/openblas-glue/CMakeLists.txt:4 (message):\n  Could not establish it\n",
        "-- Found BLAS: /o/libblas.so\nm.c:3:1: error: 'dgemm_' undeclared\n",
        " ** On entry to DLASCL parameter number  4 had an illegal value\n",
        "all 12 BLAS tests passed\n",
    ],
)
def test_blas_is_not_blamed_for_being_mentioned(tmp_path, text):
    of_text(tmp_path, text, status=1)


def test_the_fix_is_for_the_tool_that_gave_up(tmp_path):
    text = "configure: error: BLAS is required\nmake: *** [CMakeFiles/x.dir/all] Error 2\n"
    answer = explained(tmp_path, "-", "--prefix", real.prefix("plain-openblas"), stdin=text)
    assert (answer["system"], answer["is_verified"]) == ("autoconf", False)
    assert answer["cause"]["message"] == "the build did not find BLAS"


DRESSINGS = {
    "CRLF and a BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "a web page": lambda text: text.replace("undefined ", "undefined\xa0"),
    "colour": lambda text: text.replace("undefined", "\x1b[1;31m\x1b[Kundefined\x1b[0m"),
    **{
        name: lambda text, start=start: "".join(start + line for line in text.splitlines(True))
        for name, start in {
            "pip": "      ",
            "GitHub": "2026-03-01T10:00:00.1234567Z ",
            "gh run view": "build\tRun make\t2026-03-01T10:00:00.1234567Z ",
            "GitLab": "2026-03-01T10:00:00.123456Z 01O ",
            "Jenkins": "[2026-03-01T10:00:00.123Z] ",
            "Docker": "#12 3.456 ",
            "Docker and pip": "#12 3.456       ",
        }.items()
    },
}


def record_of(text):
    record = logs.read_stream(io.BytesIO(text.encode()))
    steps = [*record.failures, *(check.failure for check in record.checks if check.failure)]
    clues = [[(clue.kind, dict(clue.fields)) for clue in step.clues] for step in steps]
    inputs = [[item.word for item in step.command.inputs] for step in steps if step.command]
    return clues, inputs, [(check.subject, check.passed) for check in record.checks]


@pytest.fixture(scope="module")
def structured_logs(tmp_path_factory):
    """What CMake and Meson write of one failed check."""
    folder = tmp_path_factory.mktemp("logs")
    check = (
        "include(CheckFunctionExists)\ncheck_function_exists(dgemm_ HAS)\nmessage(FATAL_ERROR no)"
    )
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\nproject(p C)\n{check}"
    )
    failing(folder, "cmake", "-G", "Ninja", "-B", "c")
    check = "assert(meson.get_compiler('c').has_function('dgemm_'))"
    (folder / "meson.build").write_text(f"project('p', 'c')\n{check}")
    failing(folder, "meson", "setup", "m")
    names = ("c/CMakeFiles/CMakeConfigureLog.yaml", "m/meson-logs/meson-log.txt")
    return [(folder / name).read_text() for name in names]


@pytest.mark.parametrize("name", DRESSINGS)
def test_a_dressed_log_reads_as_the_clean_one(structured_logs, name):
    for text in (NO_MATHS, *structured_logs):
        clean = record_of(text)
        assert any(kind == "undefined" for step in clean[0] for kind, _ in step) and clean[1]
        assert record_of(DRESSINGS[name](text)) == clean


def test_a_log_that_was_cut_or_shuffled_is_still_read(structured_logs):
    chance = random.Random(1)
    for text in structured_logs:
        lines = text.splitlines(True)
        assert record_of(text + text[: len(text) // 3])[2][:1] == record_of(text)[2][:1]
        for _ in range(20):
            kept = [
                line[: chance.choice([None] * 9 + [9])] for line in lines if chance.random() > 0.1
            ]
            checks = record_of("".join(kept))[2]
            assert not any(passed for name, passed in checks if "dgemm" in name)


def test_a_large_log_takes_little_memory_and_keeps_a_failure_in_its_middle():
    noise = ("cc -c a.c -o a.o\n" * 5000 + "a.c:1:1: error: no\n").encode() * 300
    stream = io.BytesIO(noise + NO_MATHS.encode() + noise)
    tracemalloc.start()
    record = logs.read_stream(stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (failure,) = (step for step in record.failures if step.all("undefined"))
    assert failure.command.output == "p"
    assert peak < len(noise)


def test_nothing_that_a_log_names_is_run_or_written(tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("gcc", "ld", "ld.gold", "cc1", "collect2"):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "options").write_text("-Bbin")
    (tmp_path / "libblas.so").write_text(f"OUTPUT({tmp_path}/ran) INPUT({real.plain_openblas()})")
    (tmp_path / "p.c").write_text(GEMM)
    words = "-Bbin -B bin @options -wrapper bin/gcc -specs=options -Wl,-Map,ran,-plugin,bin/ld "
    words += "-fuse-ld=bin/ld --ld-path=bin/ld -Wl,--as-needed -L. -lblas p.c -o ran $(touch ran)"
    before = set(tmp_path.rglob("*"))
    text = link(f"bin/gcc {words}", "p.o: undefined reference to `dgemm_'")
    answer = explained(tmp_path, "-", stdin=text)
    assert (answer["cause"]["code"], answer["is_verified"]) == ("link-order", True)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is empty"),
        (gzip.compress(b"log", mtime=0), "not text"),
        ("log".encode("utf-32-be"), "UTF-8"),
    ],
)
def test_a_file_that_is_no_log(tmp_path, content, said):
    (tmp_path / "log").write_bytes(content)
    assert said in blasprobe("explain", tmp_path / "log", status=3).stderr


def test_a_path_that_holds_no_log(tmp_path):
    assert "not-a-log" in blasprobe("explain", tmp_path, status=3).stderr
    assert "does not exist" in blasprobe("explain", tmp_path / "none", status=3).stderr
    assert "blasprobe inspect" in blasprobe("explain", real.plain_openblas(), status=3).stderr


def test_inspect_points_to_explain_for_a_log(tmp_path):
    (tmp_path / "log").write_text(NO_MATHS)
    assert "blasprobe explain" in blasprobe("inspect", tmp_path / "log", status=3).stderr


def test_the_text_says_what_was_not_verified(tmp_path):
    shown = blasprobe("explain", "-", stdin=NO_MATHS.replace("sqrtf", "sqrtf\x07")).stdout
    assert "not verified" in shown and "\x07" not in shown


WORDS = """-lblas -l -L -Lx -o -Wl,-rpath -Wl,, -Xlinker -static -Wl,-Bstatic -z defs a.o b.a
libc.so.6 -T -plugin -fuse-ld=gold -fuse-ld=x @f -Wl,-( --start-group -B ' " ; -l:x.a"""


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=6), max_size=12))
def test_a_trial_takes_only_known_options_from_any_command(words):
    command = link_command.from_words(words)
    for word in command.spelled({}, None):
        assert word.startswith(
            ("-Wl,-rpath,", "-rpath=", "-Wl,--", "-Wl,-B", "-Xlinker", "-fuse-ld=")
        ) or word in ("-static", "-shared", "-no-pie", "-pthread", "-fopenmp")
    link_command.parse(" ".join(["cc", *words]))


@given(st.lists(st.sampled_from([m.hint for m in patterns.messages()]) | st.text(max_size=9)))
def test_any_text_gives_clues_in_order(pieces):
    text = " ".join(pieces)
    places = [clue.at for clue in patterns.clues_in(text)]
    assert places == sorted(places)
    assert subjects.subject_of(text) is None or subjects.is_mentioned(text)


def test_each_kind_of_message_is_documented():
    readme = (Path(patterns.__file__).with_name("tools") / "README.md").read_text()
    assert [m.kind for m in patterns.messages() if f"`{m.kind}`" not in readme] == []
