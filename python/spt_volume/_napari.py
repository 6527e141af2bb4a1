"""The reader behind napari's File > Open. It imports nothing of napari."""

import json
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._description import Axis, Segment
from ._volume import Volume, open

Layer: TypeAlias = tuple[Any, dict[str, Any], str]

# napari's 3D view loads the last level whole, so that is the first with no more voxels than this.
_VOXELS_IN_3D = 320**3


def get_reader(path: str | list[str]) -> Callable[[str], list[Layer]] | None:
    return layers if isinstance(path, str) else None


def layers(path: str) -> list[Layer]:
    """A layer for each channel, since napari's `channel_axis` would read them whole; or one for colour."""
    volume = open(path)
    placement = _placement(volume)
    if volume._description.is_colour:
        return [_layer(volume, {"rgb": True, "contrast_limits": _limits_of_colour(volume), **placement})]
    result = []
    images = sum(channel.segments is None for channel in volume.channels)
    for channel, look in zip(volume.channels, json.loads(volume._native().looks()), strict=True):
        if channel.segments is not None:
            result.append(_labels(volume.channel(channel.name), channel.segments, placement))
            continue
        style: dict[str, Any] = {"name": channel.name, "rgb": False, **placement}
        first = look["transfer"][0]
        last = look["transfer"][-1]
        if first["value"] < last["value"]:
            style["contrast_limits"] = [first["value"], last["value"]]
        if colour := channel.colour or (images > 1 and last["rgb"]):
            name = "#" + "".join(f"{round(255 * part):02x}" for part in colour)
            style["colormap"] = {"name": name, "colors": [[0, 0, 0, 1], [*colour, 1]]}
        if images > 1:
            style["blending"] = "additive"
        result.append(_layer(volume.channel(channel.name), style))
    return result


def _labels(volume: Volume, segments: dict[int, Segment], placement: dict[str, Any]) -> Layer:
    """A layer of labels, whose names show in the status bar."""
    style = {"name": volume.channels[0].name, **placement}
    if names := {label: segment.name for label, segment in segments.items() if segment.name}:
        style["features"] = {"index": list(names), "name": list(names.values())}
    if colours := {label: [*segment.colour, 1] for label, segment in segments.items() if segment.colour}:
        style["colormap"] = {**colours, 0: "transparent", None: "grey"}
    # napari takes no floats for labels.
    levels = [Integers(level) if level.dtype.kind == "f" else level for level in _levels(volume)]
    return levels if len(levels) > 1 else levels[0], {"multiscale": len(levels) > 1, **style}, "labels"


def _limits_of_colour(volume: Volume) -> list[float]:
    """Wider types seldom use their whole range, so a coarse view of the middle slice sets theirs."""
    if volume.dtype == np.uint8:
        return [0, 255]
    coarsest = volume.levels[-1]
    return [0, float(np.nan_to_num(coarsest[0, coarsest.shape[1] // 2]).max()) or 1]


def _levels(volume: Volume) -> list["Volume | CentredLevel"]:
    levels: list[Volume | CentredLevel] = [volume]
    for level in volume.levels[1:]:
        if np.prod(levels[-1].shape[1:4]) > _VOXELS_IN_3D:
            levels.append(CentredLevel(level, volume))
    return levels


def _layer(volume: Volume, style: dict[str, Any]) -> Layer:
    levels = _levels(volume)
    return levels if len(levels) > 1 else volume, {"multiscale": len(levels) > 1, **style}, "image"


def _placement(volume: Volume) -> dict[str, Any]:
    """Scales and origins. napari's axes are even and ascend, so others get their mean spacing, unsigned."""
    lengths = np.linalg.norm(volume.affine[:3, :3], axis=0)[::-1]
    scale = [1.0]
    translate = [0.0]
    for axis, length, count in zip(volume.axes[1:], lengths, volume.shape[1:4], strict=True):
        positions = _positions(axis, count) * length
        spacing = (positions[-1] - positions[0]) / (count - 1) if count > 1 else 1.0
        scale.append(abs(spacing))
        translate.append(positions[0] * np.sign(spacing))
    return {"scale": scale, "translate": translate, "axis_labels": [axis.name for axis in volume.axes]}


def _positions(axis: Axis, count: int) -> NDArray[np.float64]:
    return np.arange(count, dtype=np.float64) if axis.positions is None else axis.positions


class CentredLevel:
    """A coarse level as napari takes it: with each sample in the middle of the voxels that it stands for.

    A store's coarse samples lie on the first of those voxels, so they are interpolated; of segments the nearest is taken.
    """

    def __init__(self, level: Volume, finest: Volume) -> None:
        self._level = level
        self._places = [np.arange(length, dtype=np.float64) for length in level.shape]
        """For each axis, where napari's samples lie among the level's."""
        for axis in (1, 2, 3):
            voxels = finest.shape[axis]
            if level.shape[axis] == voxels:
                continue
            fine = _positions(finest.axes[axis], voxels)
            coarse = _positions(level.axes[axis], level.shape[axis])
            direction = np.sign(fine[-1] - fine[0])
            sample_voxels = np.interp(coarse * direction, fine * direction, np.arange(voxels))
            count = -(-voxels // round(sample_voxels[1] - sample_voxels[0]))
            centres = (np.arange(count) + 0.5) * voxels / count - 0.5
            self._places[axis] = np.interp(centres, sample_voxels, self._places[axis])
        if level.channels[0].segments is not None:
            self._places = [np.rint(places) for places in self._places]
        self.shape = tuple(map(len, self._places))
        self.dtype = level.dtype
        self.ndim = level.ndim
        self.size = int(np.prod(self.shape))

    def __getitem__(self, key: Any) -> NDArray[Any]:
        terms = key if isinstance(key, tuple) else (key,)
        terms += (slice(None),) * (self.ndim - len(terms))
        wanted = [np.atleast_1d(places[term]) for places, term in zip(self._places, terms, strict=True)]
        distinct = [np.union1d(np.floor(places), np.ceil(places)).astype(np.intp) for places in wanted]
        block = self._level.oindex[tuple(distinct)]
        for axis, places in enumerate(wanted):
            below = block.take(np.searchsorted(distinct[axis], np.floor(places)), axis)
            weights = (places % 1).astype(np.float32).reshape(-1, *[1] * (self.ndim - 1 - axis))
            if weights.any():
                above = block.take(np.searchsorted(distinct[axis], np.ceil(places)), axis)
                below = below * (1 - weights) + above * weights
            block = below
        block = np.rint(block) if block.dtype.kind == "f" != self.dtype.kind else block
        kept = tuple(slice(None) if isinstance(term, slice) else 0 for term in terms)
        return np.asarray(block[kept], self.dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[()], dtype)


class Integers:
    """Label IDs that are kept as floats, as integers. What is missing is the background."""

    def __init__(self, floats: Volume | CentredLevel) -> None:
        self._floats = floats
        self.shape = floats.shape
        self.dtype = np.dtype(np.int64)
        self.ndim = floats.ndim
        self.size = floats.size

    def __getitem__(self, key: Any) -> NDArray[np.int64]:
        return np.asarray(np.rint(np.nan_to_num(self._floats[key])), np.int64)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[()], dtype)
