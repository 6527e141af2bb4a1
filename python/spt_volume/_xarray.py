"""The back end behind `xarray.open_dataset`."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from ._description import Axis
from ._volume import Volume, open


class _Array(BackendArray):
    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        self.shape = volume.shape
        self.dtype = volume.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        # As an outer index, a track of points would read every combination of their positions.
        if isinstance(key, indexing.VectorizedIndexer) and not any(type(term) is slice for term in key.tuple):
            return self.volume[key.tuple]
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        return np.asarray(self.volume.oindex[key])


class Backend(BackendEntrypoint):
    """Opens `.spt`, `.tvp` and `.wvt` stores, and with `engine="spt"` anything else that `spt` reads."""

    description = "Open .spt, .tvp and .wvt stores, and the formats that spt reads"
    open_dataset_parameters = ("filename_or_obj", "drop_variables", "decode_times")

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        if isinstance(filename_or_obj, str | os.PathLike):
            return os.fsdecode(filename_or_obj).split("?")[0].lower().endswith((".spt", ".tvp", ".wvt"))
        return isinstance(filename_or_obj, Volume)

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        level: int = 0,
        **options: Any,
    ) -> xarray.Dataset:
        """`options` are xarray's for decoding, and those of `spt_volume.open`."""
        decoders = {name: options.pop(name) for name in _DECODERS if name in options}
        if isinstance(filename_or_obj, Volume) and options:
            raise TypeError(f"the volume is open already, so it takes no {', '.join(options)}")
        volume = filename_or_obj if isinstance(filename_or_obj, Volume) else open(filename_or_obj, **options)
        volume = volume.levels[level] if level else volume

        coordinates = {
            axis.name: _coordinate(axis, letter)
            for axis, letter in zip(volume.axes, "TZYX", strict=True)
            if axis.positions is not None
        }
        # Only the coordinates are decoded: the values are physical already, and `units="s"` makes them no times.
        dataset = xarray.decode_cf(xarray.Dataset(coords=coordinates), **decoders)
        for channel in volume.channels:
            dataset[channel.name] = _variable(volume.channel(channel.name))
        return dataset.drop_vars(drop_variables or (), errors="ignore")


_DECODERS = (
    "mask_and_scale",
    "decode_times",
    "decode_timedelta",
    "use_cftime",
    "concat_characters",
    "decode_coords",
)


def _coordinate(axis: Axis, letter: str) -> xarray.Variable:
    positive = "down" if axis.points_down else "up" if letter == "Z" else ""
    attributes = {"axis": letter, "units": axis.units, "calendar": axis.calendar, "positive": positive}
    return xarray.Variable(
        axis.name, axis.positions, {name: text for name, text in attributes.items() if text}
    )


def _variable(volume: Volume) -> xarray.Variable:
    dimensions = [axis.name for axis in volume.axes]
    attributes: dict[str, Any] = volume.attrs
    # A data set says so by itself.
    attributes.pop("channels_are_variables", None)
    if units := volume.channels[0].units:
        attributes["units"] = units
    if not np.array_equal(volume.affine, np.identity(4)):
        attributes["affine_transform"] = volume.affine[:3].ravel()
    encoding = {"preferred_chunks": dict(zip(dimensions, volume.chunks, strict=True))}
    return xarray.Variable(dimensions, indexing.LazilyIndexedArray(_Array(volume)), attributes, encoding)
