"""What a swap and a profile cost: for each call, and for each child process that never calls BLAS.

Run as `python benchmarks/preload.py [OPTION]...`, with the options of a blasprobe command that
choose a backend (default: --vendor openblas). Needs a C compiler, and NumPy and SciPy from pip.
They must leave a backend of each integer width.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
import scipy

from blasprobe.catalog import mangle
from blasprobe.model import Mangling

HERE = Path(__file__).parent
BLASPROBE = (sys.executable, "-m", "blasprobe")


def output(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def seconds(*command):
    start = time.perf_counter()
    output(*command)
    return time.perf_counter() - start


def row(case, swapped, plain, unit, digits):
    figures = f"{swapped:.{digits}f} {unit} | {plain:.{digits}f} {unit}"
    print(f"| {case} | {figures} | {swapped / plain:.2f} |", flush=True)


def least(*commands):
    """Of each figure that each command prints, in interleaved runs."""
    runs = [[list(map(float, output(*command).split())) for command in commands] for _ in range(5)]
    return [list(map(min, zip(*each, strict=True))) for each in zip(*runs, strict=True)]


def chosen(choice, folder):
    output(*BLASPROBE, "gen-cmake", *choice, "--shared", "--native-names", "-o", folder)
    return json.loads((folder / "backend.json").read_text())["backends"][0]


def swapped_ddot(choice, folder, package, symbol, *options, setter=None):
    """A script, and a program that calls the backend's ddot and, through it, the package's."""
    backend = chosen(choice, folder)
    libraries = Path(package.__file__).parent.with_name(f"{package.__name__}.libs")
    old = next(libraries.glob("libscipy_openblas*"))
    alone = [f"-Wl,-rpath,{libraries}", f"-Wl,-rpath-link,{libraries}", old]
    own = mangle("ddot", Mangling(**backend["spelling"]))
    source = (HERE / "ddot.c", f"-Dforwarded={symbol}")
    ddot, caller, script = folder / "ddot", folder / "caller", folder / "swap"
    output("cc", "-O2", *source, f"-Ddirect={own}", *backend["link_flags"], *alone, "-o", ddot)
    # Made for a program that has only the package's name, the script leaves the other alone.
    (folder / "limit.c").write_text(f"void {setter}(int); void limit(void) {{ {setter}(1); }}")
    limiting = [folder / "limit.c"] if setter else []
    output("cc", *source, *limiting, f"-Ddirect={symbol}", *alone, "-o", caller)
    output(*BLASPROBE, "gen-preload", *choice, *options, "--for", caller, "-o", script)
    return script, ddot


def each_call(choice, folder):
    narrow, wide = ([*choice, "--interface", width] for width in ("lp64", "ilp64"))
    of_scipy, of_numpy = (scipy, "scipy_ddot_"), (numpy, "scipy_ddot_64_", "--adapt-width")
    cases = {
        "`ddot` of length 4, forwarded": swapped_ddot(narrow, folder / "same", *of_scipy),
        "The same, from 32 to 64 bits": swapped_ddot(
            wide, folder / "widened", *of_scipy, "--adapt-width"
        ),
        "The same, from 64 to 32 bits": swapped_ddot(narrow, folder / "narrowed", *of_numpy),
        "The same, from 64 to 32 bits and following thread limits": swapped_ddot(
            narrow, folder / "limited", *of_numpy, setter="scipy_openblas_set_num_threads64_"
        ),
    }
    for case, (direct, forwarded, _) in zip(cases, least(*cases.values()), strict=True):
        row(case, forwarded, direct, "ns", 2)

    ddot = folder / "same/ddot"
    profiled = (*BLASPROBE, "run", "--profile", ddot)
    plain, few, many = least((ddot, 50), (*profiled, 1), (*profiled, 50))
    row("`ddot` of length 4, profiled", many[0], plain[0], "ns", 2)
    row("Peak memory, profiled: 20 million calls, and 400,000", many[2], few[2], "KB", 0)


def main(choice, folder):
    def wrapper(name, *options):
        output(*BLASPROBE, "gen-preload", *choice, *options, "-o", folder / name)
        return folder / name

    backend = chosen(choice, folder)
    for_python = wrapper("python", "--for", sys.executable)
    print(f"Backend: {backend['id']} {backend['version']}\n")
    print("| Case | Swapped | Not swapped | Ratio |\n| --- | --- | --- | --- |")
    each_call(choice, folder)

    cases = {
        "Starting `true` under the wrapper for NumPy and SciPy": for_python,
        "Starting `true` under `--lazy`": wrapper("lazy", "--lazy"),
        "Starting `true` without `--lazy` (a plain preload, if that is enough)": wrapper("default"),
    }
    preloads = [output(script, "printenv", "LD_PRELOAD").strip() for script in cases.values()]
    output("cc", "-O2", HERE / "preload_start.c", "-o", folder / "start")
    plain, *times = map(
        float, output(folder / "start", shutil.which("true"), "", *preloads).split()
    )
    for case, swapped in zip(cases, times, strict=True):
        row(case, swapped, plain, "µs", 0)

    importing = (sys.executable, "-c", "import numpy")
    cached = (*BLASPROBE, "run", *choice, *importing)
    output(*cached)
    swapped, plain = map(
        min, zip(*((seconds(*cached), seconds(*importing)) for _ in range(5)), strict=True)
    )
    row("`blasprobe run -- python -c 'import numpy'`, cached", 1e3 * swapped, 1e3 * plain, "ms", 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or ["--vendor", "openblas"], Path(scratch))
