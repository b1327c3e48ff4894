"""What a swap costs: for each call, and for each child process that never calls BLAS.

Run as `python benchmarks/preload.py [OPTION]...`, with the options of a blasprobe command that
choose a backend (default: --vendor openblas). Needs a C compiler, and NumPy and SciPy from pip.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


def main(choice, folder):
    def wrapper(name, *options):
        output(*BLASPROBE, "gen-preload", *choice, *options, "-o", folder / name)
        return folder / name

    output(*BLASPROBE, "gen-cmake", *choice, "--shared", "--native-names", "-o", folder)
    (backend,) = json.loads((folder / "backend.json").read_text())["backends"]
    for_python = wrapper("python", "--for", sys.executable)
    print(f"Backend: {backend['id']} {backend['version']}\n")
    print("| Case | Swapped | Not swapped | Ratio |\n| --- | --- | --- | --- |")

    # SciPy's name for ddot goes through the forwarding library, and the backend's own does not.
    old = next(Path(scipy.__file__).parent.with_name("scipy.libs").glob("libscipy_openblas*"))
    alone = [f"-Wl,-rpath,{old.parent}", f"-Wl,-rpath-link,{old.parent}", old]
    own = mangle("ddot", Mangling(**backend["spelling"]))
    names = [f"-Ddirect={own}", "-Dforwarded=scipy_ddot_"]
    ddot = folder / "ddot"
    output("cc", "-O2", *names, HERE / "ddot.c", *backend["link_flags"], *alone, "-o", ddot)
    # Made for a program that has only SciPy's name, it leaves the other alone.
    names[0] = "-Ddirect=scipy_ddot_"
    output("cc", *names, HERE / "ddot.c", *alone, "-o", folder / "caller")
    script = wrapper("ddot-wrapper", "--for", folder / "caller")
    runs = [list(map(float, output(script, ddot).split())) for _ in range(5)]
    direct, forwarded = map(min, zip(*runs, strict=True))
    row("`ddot` of length 4, forwarded", forwarded, direct, "ns", 2)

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

    numpy = (sys.executable, "-c", "import numpy")
    cached = (*BLASPROBE, "run", *choice, *numpy)
    output(*cached)
    swapped, plain = map(
        min, zip(*((seconds(*cached), seconds(*numpy)) for _ in range(5)), strict=True)
    )
    row("`blasprobe run -- python -c 'import numpy'`, cached", 1e3 * swapped, 1e3 * plain, "ms", 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or ["--vendor", "openblas"], Path(scratch))
