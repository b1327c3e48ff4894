"""JAX or PyTorch with `install()` and without: prints the tables of docs/speed.md.

    pip install '.[jax,torch]'
    python benchmarks/frameworks.py jax|torch [--threads N] [TABLE or CASE ...]
    python benchmarks/frameworks.py torch eigh svd polar --shapes 8 500x4

Each figure is the host's time for a value and its gradient over the time after `install()`: the
median over interleaved runs. It is in brackets if the call was left to the host. The runtime is
the one that BLASPROBE_AD names, else one on the best backend.
"""

import argparse
import contextlib
import importlib
import multiprocessing
import os
import re
import statistics
import time
from pathlib import Path

TABLES = ("functions", "programs", "memory")


def ratio_of_times(sides, seconds):
    """The first call's time over the second's, each within its own context.

    They take turns. The median over pairs of turns is proof against a machine whose speed drifts.
    """
    # With threads, a turn is long enough for those of the other side to stop spinning. Without,
    # the clock leaves out the time that other programs take.
    has_threads = len(os.sched_getaffinity(0)) > 1
    turn, clock = (0.02, time.perf_counter) if has_threads else (0.001, time.process_time)

    def least(call, context):
        times = []
        with context():
            end = clock() + turn
            while (start := clock()) < end or not times:
                call()
                times.append(clock() - start)
        return min(times)

    ratios, end = [], clock() + seconds
    while len(ratios) < 5 or clock() < end:
        ratios.append(least(*sides[0]) / least(*sides[1]))
    return statistics.median(ratios)


def lead(host, function, arrays, options, seconds):
    if options.dtype != "float64":
        arrays = [x.astype(options.dtype) for x in arrays]
    theirs, _ = host.prepare(function, arrays, not options.values)
    with host.installed():
        ours, is_taken = host.prepare(function, arrays, not options.values)
    sides = (theirs, contextlib.nullcontext), (ours, host.timed_as_installed)
    figure = f"{ratio_of_times(sides, seconds):.2f}"
    return figure if is_taken else f"({figure})"


def print_functions(host, cases, names, options):
    titles = [shape.replace("x", " of ") for shape in options.shapes]
    print(f"\n| Order | {' | '.join(titles)} |\n| --- |{' ---: |' * len(titles)}")
    for name in names:
        function, cells = cases.FUNCTIONS[name], []
        if options.values:
            function = cases.value_of(name)
        for text in options.shapes:
            *stack, order = map(int, text.split("x"))
            arrays = cases.system((*stack, order, order), options.columns or order)
            if name != "lstsq" or not stack:
                cells.append(lead(host, function, arrays, options, options.seconds))
            else:
                cells.append("")
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def print_programs(host, cases, names, options):
    print("\n| Program | Lead |\n| --- | ---: |")
    for title, function, make in map(cases.PROGRAMS.get, names):
        figure = lead(host, function, make(), options, 10 * options.seconds)
        print(f"| {title} | {figure} |", flush=True)


def peak_memory(framework, is_installed):
    """How many bytes the large Gaussian process adds to the most that the process has held."""
    import frameworks_cases as cases

    def resident(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    host = importlib.import_module(f"frameworks_{framework}")
    with host.installed() if is_installed else contextlib.nullcontext():
        host.prepare(cases.gaussian_process, cases.observations(200), True)[0]()
        before = resident("VmRSS")
        host.prepare(cases.gaussian_process, cases.observations(2000), True)[0]()
    return resident("VmHWM") - before


def print_memory(framework):
    print("\n| Peak memory of the Gaussian process, n = 2000 | |\n| --- | ---: |")
    for side, is_installed in (("ours", True), ("theirs", False)):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(f"| {side} | {pool.apply(peak_memory, (framework, is_installed)) >> 20} MiB |")


def parser():
    found = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = found.add_argument
    add("framework", choices=("jax", "torch"))
    add("names", nargs="*", help=f"any of {', '.join(TABLES)}, or single functions and programs")
    add("--threads", type=int, default=1)
    add("--shapes", nargs="+", default=["4", "16", "64", "256", "2000x3"], help="[COUNTx]ORDER")
    add("--columns", type=int, default=2, help="of a right-hand side; 0 for as many as rows")
    add("--dtype", default="float64")
    add("--seconds", type=float, default=0.1, help="for each function and shape")
    add("--values", action="store_true", help="take no gradient")
    add("--everywhere", action="store_true", help="take over at every size, to find thresholds")
    return found


def main():
    options = parser().parse_intermixed_args()
    names = options.names or TABLES
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-options.threads :])
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(options.threads)
    import frameworks_cases as cases  # the libraries read those limits as they load

    known = [*TABLES, *cases.FUNCTIONS, *cases.PROGRAMS]
    if unknown := [name for name in names if name not in known]:
        parser().error(f"{unknown[0]} is none of {', '.join(known)}")
    host = importlib.import_module(f"frameworks_{options.framework}")
    functions = [x for x in cases.FUNCTIONS if {x, "functions"} & {*names} and x not in host.LACKS]
    programs = [x for x in cases.PROGRAMS if {x, "programs"} & {*names}]
    with host.everywhere() if options.everywhere else contextlib.nullcontext():
        if functions:
            print_functions(host, cases, functions, options)
        if programs:
            print_programs(host, cases, programs, options)
    if "memory" in names:
        print_memory(options.framework)


if __name__ == "__main__":
    main()
