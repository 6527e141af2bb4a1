"""Build one input on one and on several single-threaded MPI ranks, and print the gain and the serial share.

The input is in the page cache, so the build is bound by the CPU. Times are medians of whole
`mpirun` commands, which take turns. The serial part is the merge, as `spt` reports it.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("--spt", type=Path, default=Path("target/release/spt"))
    parser.add_argument("--output", default="out.spt", help="a name whose ending gives the kind of store")
    parser.add_argument("--flags", default="", help="more flags for spt build")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()

    def build(ranks: int) -> tuple[float, float]:
        """Return the seconds of the whole command, and of its merge."""
        with tempfile.TemporaryDirectory(dir=given.input.parent) as folder:
            launch = ["mpirun", "--allow-run-as-root", "--mca", "btl", "self,vader", "-n", str(ranks)]
            command = [given.spt, "build", given.input, "-o", Path(folder) / given.output, "--threads", "1"]
            started = time.perf_counter()
            done = subprocess.run([*launch, *command, *given.flags.split()], check=True, capture_output=True)
            seconds = time.perf_counter() - started
        last = re.findall(rb"in ([0-9.]+) s; the store", done.stderr)[-1]
        return seconds, float(last) if ranks > 1 else 0.0

    runs = [(build(1), build(given.ranks)) for _ in range(given.runs)]
    one, several = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
    merge = statistics.median(run[1][1] for run in runs)
    print(f"1 rank: {one:.2f} s; {given.ranks} ranks: {several:.2f} s; {one / several:.2f} times as fast")
    print(f"The merge takes {merge:.2f} s, {100 * merge / one:.1f}% of one rank's time")


if __name__ == "__main__":
    main()
