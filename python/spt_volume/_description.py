"""What a volume is, apart from its voxels."""

import json
import math
import sys
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Axis:
    """Time, or one axis of space."""

    name: str
    """Its name in the input, or else `time`, `z`, `y` or `x`."""
    units: str
    """Such as `mm` or `hours since 2020-01-01`, or empty."""
    positions: NDArray[np.float64] | None
    """Where each sample lies, if the input says."""
    points_down: bool = False
    """Whether larger positions are lower, as with depth and pressure."""
    calendar: str = ""
    """The CF calendar of time, or empty."""


@dataclass(frozen=True)
class Segment:
    """What the input says of one label ID."""

    name: str
    """Its name, or empty."""
    colour: tuple[float, ...] | None
    """Its red, green and blue, from 0 to 1."""


@dataclass(frozen=True)
class Channel:
    """One field of a volume, one component of its colour, or its segments."""

    name: str
    """Its name in the input, or else `data` or `channel_0`, `channel_1` and so on."""
    units: str
    max_error: float
    """The most that a voxel differs from the original's, at full resolution. It is infinite if nobody knows."""
    dtype: np.dtype[Any]
    """The type of its values when it is read alone."""
    colour: tuple[float, ...] | None
    """The red, green and blue that the input asks for, from 0 to 1."""
    window: tuple[float, ...] | None
    """The two values that the input asks to be shown between."""
    segments: dict[int, Segment] | None = field(default=None, hash=False)
    """None unless it holds label IDs. Then those that the input names or colours, which may be none."""


@dataclass(frozen=True, eq=False)
class Description:
    shape: tuple[int, ...]
    """Along t, z, y and x."""
    dtype: np.dtype[Any]
    axes: tuple[Axis, ...]
    channels: tuple[Channel, ...]
    is_colour: bool
    affine: NDArray[np.float64]
    attributes: dict[str, str]

    @classmethod
    def parse(cls, text: str, steps: int) -> Self:
        """The first `steps` of the library's `VolumeInfo`, in JSON. Axes and channels get distinct names."""
        info = json.loads(text)
        shape = (steps, *info["shape"])
        taken: set[str] = set()

        def free(name: str) -> str:
            while name in taken:
                name += "_"
            taken.add(name)
            return name

        axes = tuple(
            Axis(
                name=free(axis.get("name") or usual),
                units=axis["units"],
                positions=_positions(axis["coordinates"], length),
                points_down=axis.get("points_down", False),
                calendar=axis.get("calendar", ""),
            )
            for axis, usual, length in zip(
                [info["time"], *info["axes"]], ["time", *"zyx"], shape, strict=True
            )
        )
        is_colour = info["channel_kind"] == "colour"
        count = len(info["channels"])
        numbered = ["data"] if count == 1 else [f"channel_{index}" for index in range(count)]
        usual_names = ["red", "green", "blue", "alpha"] if is_colour else numbered
        channels = tuple(
            Channel(
                name=free(channel["name"] or usual),
                units=channel["units"],
                max_error=channel["max_error"] if channel["max_error"] < sys.float_info.max else math.inf,
                dtype=np.dtype(channel.get("sample_type", info["sample_type"])),
                colour=channel["colour"] and tuple(channel["colour"]),
                window=channel["window"] and tuple(channel["window"]),
                segments=_segments(channel.get("role")),
            )
            for channel, usual in zip(info["channels"], usual_names, strict=False)
        )
        return cls(
            shape=shape,
            dtype=np.dtype(info["sample_type"]),
            axes=axes,
            channels=channels,
            is_colour=is_colour,
            affine=np.array([*info["affine"], [0, 0, 0, 1]], np.float64),
            attributes=info["attributes"],
        )


def _segments(role: Any) -> dict[int, Segment] | None:
    match role:
        case {"segments": {"listed": listed}}:
            return {
                int(label): Segment(own["name"], own["colour"] and tuple(own["colour"]))
                for label, own in listed.items()
            }
        case _:
            return None


def _positions(coordinates: Any, length: int) -> NDArray[np.float64] | None:
    match coordinates:
        case {"even": {"origin": origin, "step": step}}:
            return np.asarray(origin + step * np.arange(length), np.float64)
        case {"listed": positions}:
            return np.array(positions[:length], np.float64)
        case _:
            return None
