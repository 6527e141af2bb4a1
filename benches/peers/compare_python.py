"""Run the Python package beside TensorStore, zarr-python and ngff-zarr, and print times and their ratios.

The peers read a Zarr v3 array of the same data, in chunks of 64 x 64 x 64 with Blosc (zstd, level 1, byte
shuffle). Every side uses all cores, reads from the page cache, and keeps no decoded voxels. The sides take
turns on the same seeded places, and times are medians. Every result is checked against the data.

Pyramids are built from a dask array in those chunks, and synced inside the timing. ngff-zarr's has four levels
of means, with the same codec.
"""

import argparse
import logging
import os
import shutil
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array
import ngff_zarr
import numpy as np
import spt_volume as sv
import tensorstore
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

CHUNK = (1, 64, 64, 64)
BOX = 16
BLOSC = BloscCodec(cname="zstd", clevel=1, shuffle="shuffle")

Key = tuple[int | slice, ...]
Reader = Callable[[Key], Any]


def keys(kind: str, shape: tuple[int, ...], count: int) -> list[Key]:
    """Seeded places for one kind of read."""
    random = np.random.default_rng(7)
    result: list[Key] = []
    for _ in range(count):
        t, z, y, x = (
            int(random.integers(length - margin)) for length, margin in zip(shape, (0, BOX, BOX, BOX))
        )
        box = (t, slice(z, z + BOX), slice(y, y + BOX), slice(x, x + BOX))
        of_kind: dict[str, Key] = {
            "step": (t,),
            "slice": (t, z),
            "box": box,
            "series": (slice(None), z, y, x),
        }
        result.append(of_kind[kind])
    return result


def time_reads(readers: list[Reader], places: list[Key], data: NDArray[Any], bound: float) -> list[float]:
    """The median milliseconds of each reader. The first is held to `bound`, and the others are exact."""
    times: list[list[float]] = [[] for _ in readers]
    for turn, key in enumerate(places):
        for side in np.roll(np.arange(len(readers)), turn):
            started = time.perf_counter()
            values = readers[side](key)
            times[side].append(1e3 * (time.perf_counter() - started))
            error = np.abs(np.subtract(values, data[key], dtype=np.float32)).max()
            assert error <= (bound if side == 0 else 0)
    return [statistics.median(side) for side in times]


def compare_reads(name: str, data: NDArray[Any], folder: Path) -> None:
    sv.build(data, folder / "read.spt", progress=False)
    array = zarr.create_array(folder / "read.zarr", data=data, chunks=CHUNK, compressors=BLOSC)
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(folder / "read.zarr")}}
    store = tensorstore.open(spec).result()
    os.sync()
    exact = sv.open(folder / "read.spt")
    rough = sv.open(folder / "read.spt", tolerance="1%")
    trials = [
        ("A whole step", exact, "step", 9),
        ("A step within 1%", rough, "step", 9),
        ("A slice", exact, "slice", 31),
        (f"A box of {BOX}³", exact, "box", 201),
        ("A point's time series", exact, "series", 31),
    ]
    for label, volume, kind, count in trials:
        readers: list[Reader] = [
            volume.__getitem__,
            lambda key: store[key].read().result(),
            array.__getitem__,
        ]
        ours, *peers = time_reads(readers, keys(kind, data.shape, count), data, volume.channels[0].max_error)
        times = " | ".join(f"{ms:.3g}" for ms in (ours, *peers))
        print(f"| `{name}` | {label} | {times} | {min(peers) / ours:.2f} |", flush=True)


def pyramid(lazy: Any, out: Path) -> None:
    image = ngff_zarr.to_ngff_image(lazy, dims=["t", "z", "y", "x"])
    method = ngff_zarr.Methods.DASK_BIN_SHRINK
    levels = ngff_zarr.to_multiscales(image, [2, 4, 8], method=method, chunks=CHUNK, cache=False)
    ngff_zarr.to_ngff_zarr(str(out / "out.ome.zarr"), levels, version="0.5", compressors=BLOSC)


def store(lazy: Any, out: Path) -> None:
    sv.build(lazy, out / "out.spt", progress=False)


def compare_builds(name: str, data: NDArray[Any], folder: Path, runs: int) -> str:
    lazy = dask.array.from_array(data, chunks=CHUNK, name=False)  # type: ignore[no-untyped-call]
    seconds: dict[object, list[float]] = {store: [], pyramid: []}
    shares = {}
    out = folder / "built"
    for build in [store, pyramid] * runs:
        out.mkdir()
        os.sync()
        started = time.perf_counter()
        build(lazy, out)
        os.sync()
        seconds[build].append(time.perf_counter() - started)
        shares[build] = sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) / data.nbytes
        shutil.rmtree(out)
    ours, peer = (data.nbytes / 1e6 / statistics.median(times) for times in seconds.values())
    return f"| `{name}` | {ours:.0f} | {peer:.0f} | {ours / peer:.2f} | {shares[store]:.2f} | {shares[pyramid]:.2f} |"


def call_cost(folder: Path) -> float:
    """Microseconds to read a voxel that needs no decoding. That is the package's cost and the library's."""
    sv.build(np.zeros((1, 2, 2, 2), np.float32), folder / "constant.spt")
    volume = sv.open(folder / "constant.spt")
    return 1e3 * statistics.median(timeit.repeat(lambda: volume[0, 1, 1, 1], number=1000, repeat=9))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npy", nargs="+", type=Path, help="(t, z, y, x) arrays")
    parser.add_argument("--steps", type=int, default=8, help="how many of their steps to take")
    parser.add_argument("--builds", type=int, default=3, help="how many times to build each pyramid")
    given = parser.parse_args()
    logging.getLogger("spt_volume").setLevel(logging.ERROR)

    print("| Data | Read | spt, ms | TensorStore | zarr-python | Ratio to the faster |")
    print("|" + " --- |" * 6)
    builds = []
    for npy in given.npy:
        data = np.array(np.load(npy, mmap_mode="r")[: given.steps])
        with tempfile.TemporaryDirectory(dir=npy.parent) as folder:
            compare_reads(npy.stem, data, Path(folder))
            builds.append(compare_builds(npy.stem, data, Path(folder), given.builds))
    print("\n| Data | spt, MB/s | ngff-zarr, MB/s | Ratio | spt, size | ngff-zarr, size |")
    print("|" + " --- |" * 6)
    print("\n".join(builds))
    with tempfile.TemporaryDirectory() as folder:
        print(f"\nA call that decodes nothing takes {call_cost(Path(folder)):.1f} µs.")


if __name__ == "__main__":
    main()
