"""What a call through gen-env's library costs, beside a direct call.

Run as `python benchmarks/environment.py [OPTION]...`, with the options that choose a shared LP64
backend. Needs a C compiler.
"""

import json
import sys
import tempfile
from pathlib import Path

from preload import BLASPROBE, HERE, output, row

from blasprobe.catalog import mangle
from blasprobe.model import Mangling


def main(choice, folder):
    output(*BLASPROBE, "gen-env", *choice, "--shared", "--interface", "lp64", "-o", folder / "env")
    (backend,) = json.loads((folder / "env/backend.json").read_text())["backends"]
    # Two programs that differ only in what they link, since the two names may be the same.
    own = mangle("ddot", Mangling(**backend["spelling"]))
    programs = [("ddot_", [folder / "env/lib/libblas.so"]), (own, backend["link_flags"])]
    for at, (name, flags) in enumerate(programs):
        names = [f"-D{word}={name}" for word in ("direct", "forwarded")]
        output("cc", "-O2", *names, HERE / "ddot.c", *flags, "-o", folder / str(at))
    runs = [[min(map(float, output(folder / n).split())) for n in "01"] for _ in range(9)]
    print("| Backend | Through the library | Direct | Ratio |\n| --- | --- | --- | --- |")
    row(f"{backend['id']} {backend['version']}", *map(min, zip(*runs, strict=True)), "ns", 2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
