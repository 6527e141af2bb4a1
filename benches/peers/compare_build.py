"""Run `spt build` beside TensorStore's pyramid, and print speeds, sizes and their ratios.

Both are lossless, read a .npy file that has been dropped from the page cache, and sync their
output inside the timing. TensorStore writes four levels of Zarr v3 in chunks of 64 x 64 x 64,
with Blosc (zstd, level 1, byte shuffle). Its time leaves out starting Python; the time of
`spt` is that of the whole process. The two take turns, and times are medians.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorstore

LEVELS = 4


def pyramid(npy: Path, out: Path) -> None:
    mapped = np.load(npy, mmap_mode="r")
    shape, dtype, offset = (1, *mapped.shape)[-4:], mapped.dtype, mapped.offset
    del mapped

    def create(level: int) -> Any:
        blosc = {"cname": "zstd", "clevel": 1, "shuffle": "shuffle"}
        metadata = {
            "shape": [shape[0], *(-(-n >> level) for n in shape[1:])],
            "data_type": dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1, 64, 64, 64]}},
            "codecs": [{"name": "bytes"}, {"name": "blosc", "configuration": blosc}],
        }
        store = {"driver": "file", "path": str(out.resolve() / str(level))}
        spec = {"driver": "zarr3", "kvstore": store, "metadata": metadata}
        return tensorstore.open(spec | {"context": {"file_io_sync": False}}, create=True).result()

    stores, voxels = [create(level) for level in range(LEVELS)], int(np.prod(shape[1:]))
    in_flight: list[Any] = []
    for step in range(shape[0]):
        start = offset + step * voxels * dtype.itemsize
        data: Any = np.fromfile(npy, dtype, voxels, offset=start).reshape(1, *shape[1:])
        writes = []
        for level, store in enumerate(stores):
            if level > 0:
                finer = tensorstore.array(data, copy=False)
                data = tensorstore.downsample(finer, [1, 2, 2, 2], "mean").read().result()
            target = store[step : step + 1]
            writes.append(target.write(data, can_reference_source_data_indefinitely=True))
        for write in in_flight:
            write.result()
        in_flight = writes
    for write in in_flight:
        write.result()


def cold_run(build: Callable[[Path, Path], None], npy: Path, out: Path) -> tuple[float, int]:
    """Return the seconds that a build takes, and the bytes that it writes into `out`."""
    out.mkdir()
    os.sync()
    with npy.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    started = time.perf_counter()
    build(npy, out)
    os.sync()
    seconds = time.perf_counter() - started
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    shutil.rmtree(out)
    return seconds, size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npy", nargs="+", type=Path, help="(t, z, y, x) or (z, y, x) arrays")
    parser.add_argument("--spt", type=Path, default=Path("target/release/spt"))
    parser.add_argument("--runs", type=int, default=5)
    given = parser.parse_args()

    def store(npy: Path, out: Path) -> None:
        command = [given.spt.resolve(), "build", npy, "-o", out / "out.spt"]
        subprocess.run(command, check=True, capture_output=True)

    print("| Data | spt, MB/s | TensorStore, MB/s | Ratio | spt, size | TensorStore, size |")
    print("|" + " --- |" * 6)
    for npy in given.npy:
        with tempfile.TemporaryDirectory(dir=npy.parent) as folder:
            out, size = Path(folder) / "out", npy.stat().st_size
            runs = [[cold_run(f, npy, out) for f in (store, pyramid)] for _ in range(given.runs)]
        ours, peer = (size / 1e6 / statistics.median(run[i][0] for run in runs) for i in (0, 1))
        sizes = " | ".join(f"{written / size:.2f}" for _, written in runs[0])
        print(f"| {npy.stem} | {ours:.0f} | {peer:.0f} | {ours / peer:.2f} | {sizes} |", flush=True)


if __name__ == "__main__":
    main()
