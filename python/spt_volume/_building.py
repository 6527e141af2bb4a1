"""Building stores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _flags, _running
from ._progress import Progress

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class BuildReport:
    """What a build or an append did."""

    added: int
    """Steps that were added. Of a `.wvt`, which has one step, slices are counted."""
    already_held: int
    """Steps of the input that the store already held."""
    store_bytes: int
    psnr: float | None
    """The peak signal-to-noise ratio that a `.wvt` came to, in decibels."""


def build(
    source: _running.Source,
    output: _flags.Path,
    *,
    max_error: float | str | Mapping[str, float | str] | None = None,
    memory: int | str | None = None,
    force: bool = False,
    client: "Client | None" = None,
    progress: Progress = True,
    **flags: Any,
) -> BuildReport:
    """Builds a store, a box at a time. If it fails or is interrupted, what `output` held is as it was.

    Args:
        source: Files or URLs, a `Volume`, or whatever has a shape, a dtype and slices: NumPy, dask, Zarr, h5py
            and xarray among others. An xarray keeps its coordinates, times, units and attributes, and a data set
            gives the variables on its main grid unless `var` or `derive` chooses. Slices are taken on the calling
            thread, and an exception in one is raised as it is.
        output: `.spt` to explore, `.tvp` to play in order, or `.wvt` for colour.
        max_error: The most that any voxel may change, such as `0.05`, `"1%"` or `{"T": 0.05, "cloud": "1%"}`.
            `"noise"` is half of each channel's measured noise, and `"noise:0.25"` a quarter.
            By default nothing is lost.
        memory: The most for the build to hold, such as `"2G"`, beside what the source holds itself.
        force: Whether to replace an existing output, once the new store is whole.
        client: A dask.distributed client. Its workers, which must share a file system, each build a part.
        progress: Whether to show a bar, or a function of the work that is done and the work in all.
        **flags: Any other flag of `spt build`, such as `axes="zyx"`, `spacing=(1, 1, 2)` or `append=True`.

    Raises:
        FileExistsError: If `output` exists and `force` is off.
        OSError: If reading or writing fails.
        ValueError: If an option does not fit.
        MemoryError: If `memory` is too little. The message says what is enough.
    """
    flags = {
        "output": _flags.location(output),
        "max_error": max_error,
        "memory": memory,
        "force": force,
        **flags,
    }
    if hasattr(source, "data_vars") and flags.get("var") is None and flags.get("derive") is None:
        flags["var"] = "all"
    if client is not None:
        from ._cluster import build_in_parts

        return build_in_parts(client, source, flags, progress)
    return BuildReport(*_running.run("build", source, flags, progress).built)
