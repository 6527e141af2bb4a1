"""Run the brick codec beside SZ3 and Blosc2 on float32 series, and print sizes, speeds and their ratios.

Each codes the middle 16 steps in chunks of 32 x 32 x 32 on one thread, from memory to memory. A bound
is a percentage of those steps' range. Blosc2 has zstd at level 5 and byte shuffling. A chunk that one
constant can stand for costs a peer 4 bytes and no time. Times are medians of five.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

os.environ["OMP_NUM_THREADS"] = "1"

import blosc2
import pysz  # type: ignore[import-untyped]

STEPS, EDGE = 16, 32
Floats = NDArray[np.float32]


def median_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def peer(window: Floats, bound: float) -> dict[str, float]:
    """Return the bytes and seconds of SZ3, or with no bound of Blosc2."""
    config = pysz.szConfig()
    config.errorBoundMode, config.absErrorBound = pysz.szErrorBoundMode.ABS, bound

    def encode(chunk: Floats) -> Any:
        if bound:
            return pysz.sz.compress(chunk, config)[0].copy()
        return blosc2.compress2(chunk, codec=blosc2.Codec.ZSTD, clevel=5, typesize=4, nthreads=1)

    def decode(blob: Any, chunk: Floats) -> object:
        if bound:
            return pysz.sz.decompress(blob, np.float32, chunk.shape)
        return blosc2.decompress2(blob, nthreads=1)

    corners = list(itertools.product(*(range(0, n, EDGE) for n in window.shape[1:])))
    every = [step[z : z + EDGE, y : y + EDGE, x : x + EDGE] for step in window for z, y, x in corners]
    chunks = [np.ascontiguousarray(chunk) for chunk in every if np.ptp(chunk) > 2 * bound]
    blobs = [encode(chunk) for chunk in chunks]
    return {
        "bytes": sum(map(len, blobs)) + 4 * (len(every) - len(chunks)),
        "encode": median_seconds(lambda: [encode(chunk) for chunk in chunks]),
        "decode": median_seconds(lambda: [decode(*pair) for pair in zip(blobs, chunks, strict=True)]),
    }


def compare(program: Path, npy: Path, percent: float) -> str:
    array = np.load(npy, mmap_mode="r")
    series = array[None] if array.ndim == 3 else array
    first = max(0, len(series) - STEPS) // 2
    window = np.array(series[first : first + STEPS])
    own = json.loads(subprocess.check_output([program, npy, str(percent)]))
    if own["error"] > own["bound"]:
        raise SystemExit(f"{npy}: an error of {own['error']} is over the bound of {own['bound']}")
    theirs = peer(window, own["bound"])

    def beside(key: str, unit: float, digits: int) -> str:
        rates = [window.nbytes / side[key] / unit for side in (own, theirs)]
        return f"{rates[0]:.{digits}f} / {rates[1]:.{digits}f} = {rates[0] / rates[1]:.2f}x"

    name = f"`{npy.stem}`, {percent:g}% | SZ3" if percent else f"`{npy.stem}`, lossless | Blosc2"
    return f"| {name} | {beside('bytes', 1, 2)} | {beside('encode', 1e6, 0)} | {beside('decode', 1e6, 0)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npy", nargs="+", type=Path)
    parser.add_argument("--program", type=Path, default=Path("target/release/bricks"))
    parser.add_argument("--percent", nargs="+", type=float, default=[1, 0.1, 0], help="0 is lossless")
    arguments = parser.parse_args()
    print("| Input | Peer | Size ratio, ours / the peer's | Encoding, MB/s | Decoding, MB/s |")
    print("| --- " * 5 + "|")
    for percent, npy in itertools.product(arguments.percent, arguments.npy):
        print(compare(arguments.program.resolve(), npy, percent), flush=True)


if __name__ == "__main__":
    main()
