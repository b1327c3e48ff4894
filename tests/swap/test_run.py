"""blasprobe run: its cache, its report, and how it treats the command."""

import shutil
import signal
import subprocess
import sys

import pytest

from fixtures import programs
from fixtures.imitations import shared_library
from fixtures.programs import RIGHT, blas_library, blis, netlib, openblas
from tests.support.real import MULTIARCH, any_blas, debian, prefix
from tests.support.shell import blasprobe
from tests.support.wrappers import served_by, traced

REPORTING = pytest.mark.parametrize("report", [(), ("--report",)], ids=["quiet", "report"])


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return programs.caller(
        tmp_path_factory.mktemp("run") / "program", any_blas("blas/libblas.so.3")
    )


def on_another(*words):
    """BLIS, or where that is absent an OpenBLAS from pip that is not the program's."""
    if (MULTIARCH / "blis-pthread").exists():
        return ["run", "--lib", blis(), *words]
    return ["run", "--prefix", prefix("scipy-openblas32"), *words]


def test_the_report_agrees_with_the_loaders_log(program, tmp_path):
    command = [sys.executable, "-m", "blasprobe", *on_another("--", program)]
    done, bound = traced(*command, folder=tmp_path)
    assert (done.stdout, done.stderr) == (RIGHT, "")
    assert blis().resolve() in served_by(bound, "dgemm_")
    done = blasprobe(*on_another("--report", program))
    assert done.stdout == RIGHT
    assert f"{blis().resolve()} (blis" in done.stderr
    assert "6 called: cblas_dscal, cdotu, ddot, dgemm, sdot and zdotc" in done.stderr
    assert "not the backend" not in done.stderr


def test_the_report_shows_a_swap_that_the_command_undid(program):
    done = blasprobe(*on_another("--report", "--", "env", "-u", "LD_PRELOAD", program))
    assert f"{netlib().resolve()} (not the backend)" in done.stderr
    assert "[nothing-moved]" in done.stderr


@REPORTING
def test_arguments_input_and_status_pass_through(program, report):
    shell = ["sh", "-c", 'cat; echo "$1"; yes | head -1; exit 7', "sh", "--lib"]
    done = blasprobe(*on_another("--for", program, *report, *shell), stdin="in\n", status=7)
    assert done.stdout == "in\n--lib\ny\n"
    assert "Broken pipe" not in done.stderr  # Python ignores SIGPIPE, and must not pass that on


def test_pythons_own_locale_does_not_reach_the_command(program):
    env = {"LANG": None, "LC_ALL": None, "LC_CTYPE": None}
    assert "LC_CTYPE" not in blasprobe(*on_another("--for", program, "env"), env=env).stdout


@REPORTING
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command_and_ends_both(program, report, number):
    words = on_another("--for", program, *report, "sh", "-c", "echo up; exec sleep 60")
    with subprocess.Popen(
        [sys.executable, "-m", "blasprobe", *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as child:
        assert child.stdout.readline() == b"up\n"
        child.send_signal(number)
        assert child.stdout.read() == b""
    assert child.returncode == -number


def test_the_program_behind_a_launcher_is_checked(program):
    wide = debian("openblas64-pthread/libopenblas64.so.0")
    for launcher in (["timeout", "60", program], ["sh", "-c", f"exec {program}"]):
        assert "[width-mismatch]" in blasprobe("run", "--lib", wide, *launcher, status=1).stderr


def test_a_launcher_of_unknown_programs_is_warned_of_every_time(program):
    for _ in range(2):
        done = blasprobe(*on_another("sh", "-c", '"$HIDDEN"'), env={"HIDDEN": program})
        assert done.stdout == RIGHT
        assert "[program-unchecked]" in done.stderr


def test_the_cache_is_used_until_a_file_changes(tmp_path):
    marking = programs.creating_when_loaded(tmp_path / "probed")
    program = programs.caller(tmp_path / "program", netlib())
    library = blas_library(tmp_path / "libmarking.so", marking)
    env = {"XDG_CACHE_HOME": tmp_path / "cache"}

    def probes(status=0):
        """Whether blasprobe itself loads the backend. The command is static, and does not."""
        (tmp_path / "probed").unlink(missing_ok=True)
        blasprobe(
            "run",
            "--lib",
            library,
            "--for",
            program,
            "/sbin/ldconfig",
            "-V",
            env=env,
            status=status,
        )
        return (tmp_path / "probed").exists()

    assert [probes(), probes()] == [True, False]
    library.touch()
    assert [probes(), probes()] == [True, False]
    for name in ("swap.json", "run"):
        (damaged := next((tmp_path / "cache").glob(f"blasprobe/run/*/{name}"))).write_text("")
        probes()
        assert damaged.read_text()
    programs.caller(program, netlib("64"), flags=["-DINT=long"])
    assert probes(status=1)


def test_a_library_that_appears_earlier_in_the_search_is_noticed(tmp_path):
    (tmp_path / "first").mkdir()
    flags = ["-Wl,-rpath,$ORIGIN/first"]
    program = programs.caller(tmp_path / "program", netlib(), flags=flags)
    assert blasprobe("run", "--lib", openblas(), program).stdout == RIGHT
    shutil.copy(netlib("64"), tmp_path / "first/libblas.so.3")
    assert "[width-mismatch]" in blasprobe("run", "--lib", openblas(), program, status=1).stderr


def test_an_unusable_cache_is_an_error_that_names_its_variable(program, tmp_path):
    (tmp_path / "file").touch()
    done = blasprobe(*on_another(program), env={"XDG_CACHE_HOME": tmp_path / "file"}, status=3)
    assert "set XDG_CACHE_HOME" in done.stderr


def test_a_command_that_cannot_run_is_an_error(tmp_path):
    (tmp_path / "text").write_text("echo\n")
    assert "not executable" in blasprobe(*on_another(tmp_path / "text"), status=3).stderr
    assert "[file-unreadable]" in blasprobe(*on_another(tmp_path / "absent"), status=3).stderr
    assert "[file-unreadable]" in blasprobe(*on_another(tmp_path), status=3).stderr
    blasprobe(*on_another(""), status=2)
    blasprobe("run", status=2)


def imitation_flexiblas(folder):
    """Like the real one, it opens a plug-in as it starts, and looks routines up in that."""
    behind = ["-Wl,--no-as-needed", openblas()]
    plugin = shared_library(folder / "flexiblas/libflexiblas_openblas.so", inputs=behind)
    source = f"""#include <dlfcn.h>
    void flexiblas_get_version(int *a, int *b, int *c) {{ *a = 3, *b = 4, *c = 5; }}
    static double (*dot)();
    __attribute__((constructor)) static void start(void) {{
      dot = dlsym(dlopen("{plugin}", RTLD_NOW), "ddot_");
    }}
    double ddot_(void *n, void *x, void *i, void *y, void *j) {{ return dot(n, x, i, y, j); }}"""
    return blas_library(folder / "libflexiblas.so.3", source)


def test_the_report_counts_a_plugin_as_part_of_flexiblas(program, tmp_path):
    flexiblas = imitation_flexiblas(tmp_path)
    to = blasprobe("run", "--lib", flexiblas, "--report", program)
    away = blasprobe(*on_another("--report", programs.caller(tmp_path / "a", flexiblas)))
    assert (to.stdout, away.stdout) == (RIGHT, RIGHT)
    assert f"{openblas().resolve()} (flexiblas)" in to.stderr
    assert "not the backend" not in to.stderr + away.stderr
