"""Derive the speed and the vorticity of a flow with `spt export` and with xarray on dask, and print the ratio of times.

Both read three float32 fields from one NetCDF file in the page cache, use all cores, and write two fields to NetCDF.
xarray is timed with several shapes of chunks, of which the fastest counts, and with no limit on its memory. Its time
leaves out starting Python; that of `spt` is the whole process's, with its output synced. Times are medians.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr


def write_flow(path: Path, side: int) -> None:
    positions = np.linspace(0, 2 * np.pi, side, dtype=np.float32)
    z, y, x = np.meshgrid(positions, positions, positions, indexing="ij", sparse=True)
    fields = {
        "u": np.sin(3 * x) * np.cos(2 * y) * np.cos(z),
        "v": np.cos(x) * np.sin(4 * y) * np.cos(2 * z),
        "w": np.cos(2 * x) * np.cos(y) * np.sin(5 * z),
    }
    variables = {name: (tuple("zyx"), values) for name, values in fields.items()}
    xr.Dataset(variables, dict.fromkeys("zyx", positions)).to_netcdf(path)


def with_xarray(source: Path, out: Path, slices: int) -> None:
    with xr.open_dataset(source, chunks={"z": slices}) as flow:
        u, v, w = flow.u, flow.v, flow.w
        curl = [
            w.differentiate("y") - v.differentiate("z"),
            u.differentiate("z") - w.differentiate("x"),
            v.differentiate("x") - u.differentiate("y"),
        ]
        fields = {
            "speed": np.sqrt(u**2 + v**2 + w**2),
            "spin": np.sqrt(curl[0] ** 2 + curl[1] ** 2 + curl[2] ** 2),
        }
        xr.Dataset(fields).to_netcdf(out)


def with_spt(program: Path, source: Path, out: Path) -> None:
    fields = ["--derive", "speed=mag(u,v,w)", "--derive", "spin=vorticity(u,v,w)"]
    subprocess.run(
        [program, "export", source, *fields, "--memory", "256M", "-o", out], check=True, capture_output=True
    )


def seconds(work: Callable[[], None], out: Path, repeats: int, is_synced: bool) -> float:
    def once() -> float:
        out.unlink(missing_ok=True)
        os.sync()
        started = time.perf_counter()
        work()
        if is_synced:
            os.sync()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spt", type=Path, default=Path("target/release/spt"))
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="where the files go; /dev/shm leaves the disk out")
    parser.add_argument("--sync", action="store_true", help="make xarray wait for the disk too, as spt does")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        source, ours, theirs = (Path(folder, f"{name}.nc") for name in ("flow", "spt", "xarray"))
        write_flow(source, given.side)
        own = seconds(partial(with_spt, given.spt, source, ours), ours, given.repeats, given.sync)
        peers = {
            slices: seconds(partial(with_xarray, source, theirs, slices), theirs, given.repeats, given.sync)
            for slices in (8, 32, 128)
        }
        with xr.open_dataset(ours) as found, xr.open_dataset(theirs) as expected:
            for name in ("speed", "spin"):
                np.testing.assert_allclose(found[name].squeeze(), expected[name], atol=1e-3)
    for slices, peer in peers.items():
        print(f"xarray, in chunks of {slices} slices: {peer:.3f} s")
    print(f"spt, inside --memory 256M: {own:.3f} s, {min(peers.values()) / own:.1f} times as fast")


if __name__ == "__main__":
    main()
