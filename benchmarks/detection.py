"""Detection, generation and inspection beside the tools that people use today.

Needs Debian's BLAS packages, a C compiler and nm. Prints the table in docs/speed.md.
Usage: python benchmarks/detection.py PATH/TO/libmkl_core.a
"""

import compileall
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ninja import BIN_DIR

import blasprobe
from cmake import CMAKE_BIN_DIR

ROUNDS = 15
SYSTEM = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
BLASPROBE = [str(Path(sys.executable).with_name("blasprobe"))]
PROJECT = "cmake_minimum_required(VERSION 3.22)\nproject(p C)\nfind_package(LAPACK REQUIRED)\n"
HEAP = """import sys, tracemalloc
tracemalloc.start()
from blasprobe.cli import group
group(sys.argv[1:], standalone_mode=False)
print(tracemalloc.get_traced_memory()[1], file=sys.stderr)"""


def seconds(command: list[str], output: Path, cache: Path | None) -> float:
    """The time of one run, with this cache or else with an empty one."""
    shutil.rmtree(output, ignore_errors=True)
    shutil.rmtree(empty := output.with_name("empty-cache"), ignore_errors=True)
    os.environ["XDG_CACHE_HOME"] = str(cache or empty)
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def crowded_prefix(folder: Path, copies: int) -> str:
    """Netlib and OpenBLAS among 50 other real libraries, all of it `copies` times over."""
    others = sorted(p for p in SYSTEM.glob("lib*.so.*") if not p.is_symlink())
    others = [path for path in others if path.stat().st_size < 1 << 20][:50]
    names = ("blas/libblas.so.3", "lapack/liblapack.so.3", "openblas-openmp/libopenblas.so.0")
    for number in range(copies):
        (lib := folder / f"copy{number}/lib").mkdir(parents=True)
        for path in (*others, *(SYSTEM / name for name in names)):
            shutil.copy(path, lib)
    return str(folder)


def main(archive: str) -> None:
    compileall.compile_dir(os.path.dirname(blasprobe.__file__), quiet=1)  # as pip does
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        out = scratch / "out"
        (scratch / "CMakeLists.txt").write_text(PROJECT)
        ninja = f"-DCMAKE_MAKE_PROGRAM={BIN_DIR}/ninja"
        stock = [f"{CMAKE_BIN_DIR}/cmake", "-GNinja", ninja, "-S", name, "-B", str(out)]
        static = ["--vendor", "openblas", "--static", "-o", str(out)]
        nm = ["nm", "--target=elf64-x86-64", archive]
        detect = [*BLASPROBE, "detect", "--prefix"]
        cases = {
            "`detect`, everything installed | a stock CMake configure": (
                [*BLASPROBE, "detect"],
                stock,
            ),
            "`detect --prefix /usr` | the same": ([*detect, "/usr"], stock),
            "`gen-cmake`, static OpenBLAS | the same": ([*BLASPROBE, "gen-cmake", *static], stock),
            "`gen-env` | the same": ([*BLASPROBE, "gen-env", "-o", str(out)], stock),
            "`flags`, repeated | the same": ([*BLASPROBE, "flags"], stock),
            "`detect`, repeated | the same": ([*BLASPROBE, "detect"], stock),
            "`inspect libmkl_core.a` | `nm`": ([*BLASPROBE, "inspect", archive], nm),
            "`detect`, a prefix with ten times the files | the usual one": (
                [*detect, crowded_prefix(scratch / "ten", 10)],
                [*detect, crowded_prefix(scratch / "one", 1)],
            ),
        }
        print("| Work | Against | Ours | Theirs | Ratio |\n| --- | --- | --- | --- | --- |")
        for title, pair in cases.items():
            cache = scratch / "cache" if ", repeated" in title else None
            rounds = [[seconds(c, out, cache) for c in pair] for _ in range(ROUNDS + 1)][1:]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            print(
                f"| {title} | {ours * 1e3:.0f} ms | {theirs * 1e3:.0f} ms | {ours / theirs:.2f} |"
            )
    heap = subprocess.run(
        [sys.executable, "-c", HEAP, "inspect", archive], capture_output=True, check=True
    )
    print(f"\nPeak heap of `inspect`: {int(heap.stderr) / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:2] or sys.exit(__doc__))
