"""Python's first gradient, with an empty cache and with a full one, beside importing NumPy.

    python benchmarks/first_use.py

The later processes each have a variable of their own, as the jobs of a cluster do.
"""

import os
import subprocess
import sys
import tempfile

PROGRAM = """
import time
start = time.perf_counter()
import numpy
imported = time.perf_counter()
from blasprobe import ad
ad.grad(numpy.linalg.det)(numpy.eye(3))
print(time.perf_counter() - imported, imported - start)
"""


def seconds(cache, job):
    env = os.environ | {"XDG_CACHE_HOME": cache, "BLASPROBE_AD": "", "JOB": str(job)}
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], env=env)
    return tuple(map(float, said.split()))


def main():
    with tempfile.TemporaryDirectory() as cache:
        cold, *later = (seconds(cache, job) for job in range(8))
    print("| Process | First gradient | Ratio to `import numpy` |\n| --- | ---: | ---: |")
    numpy = min(peer for _, peer in later)
    for name, ours in (("The first", cold[0]), ("A later one", min(later)[0])):
        print(f"| {name} | {ours:.2f} s | {ours / numpy:.1f} |")


if __name__ == "__main__":
    main()
