"""Run tvpredict beside SZ3 on float32 series, and print sizes, speeds and their ratios.

SZ3 codes each step alone at the same bound, a percentage of the whole series' range. Our size is
that of the whole .tvp file, with its key frames and index. Speeds are of float32 on one thread,
from arrays in memory to bytes in memory and back. The two take turns, and times are medians.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import numpy.typing as npt

os.environ["OMP_NUM_THREADS"] = "1"

import pysz  # type: ignore[import-untyped]


def sz3(series: npt.NDArray[np.float32], bound: float) -> dict[str, float]:
    config = pysz.szConfig()
    config.errorBoundMode, config.absErrorBound = pysz.szErrorBoundMode.ABS, bound
    started = time.perf_counter()
    blobs = [pysz.sz.compress(step, config)[0].copy() for step in series]
    encoded = time.perf_counter()
    for blob in blobs:
        pysz.sz.decompress(blob, np.float32, series.shape[1:])
    decoded = time.perf_counter()
    return {"bytes": sum(map(len, blobs)), "encode": encoded - started, "decode": decoded - encoded}


def compare(program: Path, npy: Path, percent: float, runs: int) -> str:
    series = np.load(npy)
    ours: list[dict[str, float]] = []
    theirs = []
    for _ in range(runs):
        ours.append(json.loads(subprocess.check_output([program, "codec", npy, str(percent)])))
        theirs.append(sz3(series, ours[-1]["bound"]))
    own, peer = (
        {key: statistics.median(run[key] for run in side) for key in side[0]} for side in (ours, theirs)
    )
    if own["error"] > own["bound"]:
        raise SystemExit(f"{npy}: an error of {own['error']} is over the bound of {own['bound']}")

    def beside(key: str, peer_value: float, unit: float, digits: int) -> str:
        rates = [series.nbytes / value / unit for value in (own[key], peer_value)]
        return f"{rates[0]:.{digits}f} / {rates[1]:.{digits}f} = {rates[0] / rates[1]:.2f}x"

    cells = [
        f"`{npy.stem}`, {percent:g}%",
        beside("bytes", peer["bytes"], 1, 1),
        beside("bytes", own["paper_bytes"], 1, 1),
        beside("encode", peer["encode"], 1e6, 0),
        beside("decode", peer["decode"], 1e6, 0),
        f"{series.nbytes / own['write'] / 1e6:.0f}, {series.nbytes / own['read'] / 1e6:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npy", nargs="+", type=Path)
    parser.add_argument("--program", type=Path, default=Path("target/release/stream"))
    parser.add_argument("--percent", nargs="+", type=float, default=[1, 0.1])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Input | Size ratio / SZ3's | / paper mode's | Encoding, MB/s | Decoding | File written, read |")
    print("| --- " * 6 + "|")
    for npy in arguments.npy:
        for percent in arguments.percent:
            print(compare(arguments.program.resolve(), npy, percent, arguments.runs), flush=True)


if __name__ == "__main__":
    main()
